//! Which partitions a node projects.

use std::collections::BTreeSet;

use tillroll_events::Partition;
use tokio::sync::watch;

/// The assignment only saves work. If two nodes both project a partition, its checkpoint lets only one write.
#[derive(Clone)]
pub enum PartitionAssignment {
    All,
    Assigned(watch::Receiver<BTreeSet<Partition>>),
}

impl PartitionAssignment {
    pub(super) fn has(&self, partition: Partition) -> bool {
        match self {
            Self::All => true,
            Self::Assigned(partitions) => partitions.borrow().contains(&partition),
        }
    }
}
