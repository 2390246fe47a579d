//! Keeps a deposed owner from answering out of stale state.
//!
//! The log fences writes, but a read or a refusal writes nothing. So an owner takes requests only within
//! a lease, which starts when it begins an append or a look at the log that finds it still in office. A
//! successor waits one lease after its claim before it serves. Only the rates of clocks need to agree.

use std::time::{Duration, Instant};

use tillroll_commands::runtime::owner::Owner;
use tillroll_events::Partition;
use tokio::time::timeout;

use super::Shared;
use super::desk::Ticket;
use crate::cluster::Post;
use crate::{StoreError, log};

pub(super) const LEASE: Duration = Duration::from_millis(400);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Lease {
    since: Option<Instant>,
    /// No other owner's claim stands before this offset.
    vetted_end: i64,
}

impl Lease {
    pub(super) fn extend(&mut self, since: Instant) {
        self.since = self.since.max(Some(since));
    }

    /// Whether the requests that have come in by now may be answered from this owner's state.
    pub(super) async fn holds(
        &mut self,
        node: &Shared,
        partition: Partition,
        owner: &mut Owner<Ticket>,
    ) -> Result<bool, StoreError> {
        if !node.has_rivals || self.since.is_some_and(|since| since.elapsed() < LEASE) {
            return Ok(true);
        }
        // A broker that is cut off with this node would go on showing the end that it last knew. The group
        // soon drops such a node, which then has to show that it can still get something written.
        if let Some(cluster) = node.cluster.as_ref().filter(|_| !node.is_assigned(partition)) {
            let post = Post { epoch: owner.confirmed().epoch, address: node.address.clone() };
            if timeout(WRITE_TIMEOUT, cluster.directory.announce(partition, post)).await.is_err() {
                return Ok(false);
            }
        }
        let (asked_at, end) = (Instant::now(), node.log.end(partition).await?);
        // If a claim hides among the offsets of the group in flight, the group fails, and answers wait for it.
        if end > owner.expected_end().max(self.vetted_end) {
            let confirmed = owner.confirmed();
            if log::cursor_at(&*node.log, partition, confirmed, end).await?.epoch != confirmed.epoch {
                return Ok(false);
            }
            self.vetted_end = end;
        }
        self.extend(asked_at);
        Ok(true)
    }
}
