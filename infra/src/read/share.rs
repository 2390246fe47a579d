//! Which partitions a node projects.

use std::collections::BTreeSet;

use tillroll_events::Partition;
use tokio::sync::watch;

/// It only saves work. When two nodes both take a partition, its checkpoint lets one of them write.
#[derive(Clone)]
pub enum Share {
    All,
    Assigned(watch::Receiver<BTreeSet<Partition>>),
}

impl Share {
    pub(super) fn has(&self, partition: Partition) -> bool {
        match self {
            Self::All => true,
            Self::Assigned(partitions) => partitions.borrow().contains(&partition),
        }
    }
}
