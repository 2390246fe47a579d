//! The lease, which keeps a replaced owner from answering out of stale state.
//!
//! The log fences writes, but a query or a refusal writes nothing. So an owner handles requests only within a lease.
//! The lease runs from the start of an append, or of a check of the log's end, that showed it was still the owner.
//! Unless the old owner has yielded, a successor waits one lease after its claim before it serves. Clocks need only
//! agree on their rate.

use std::time::{Duration, Instant};

use tillroll_commands::runtime::owner::Owner;
use tillroll_events::Partition;
use tokio::time::timeout;

use super::NodeState;
use super::handle::ReplySender;
use crate::cluster::OwnerAddress;
use crate::{StoreError, log};

pub(super) const LEASE_DURATION: Duration = Duration::from_millis(400);
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Lease {
    renewed_at: Option<Instant>,
    /// The log has been checked up to this offset, and holds no successor's claim.
    checked_end: i64,
}

impl Lease {
    pub(super) fn extend(&mut self, renewed_at: Instant) {
        self.renewed_at = self.renewed_at.max(Some(renewed_at));
    }

    /// Renews the lease if it has expired. Returns whether the requests received so far may be answered from this
    /// owner's state.
    pub(super) async fn ensure_valid(
        &mut self,
        node: &NodeState,
        partition: Partition,
        owner: &mut Owner<ReplySender>,
    ) -> Result<bool, StoreError> {
        if !node.is_log_shared
            || self.renewed_at.is_some_and(|renewed_at| renewed_at.elapsed() < LEASE_DURATION)
        {
            return Ok(true);
        }
        // A broker that is cut off together with this node would keep reporting a stale end of the log. The consumer
        // group soon drops such a node, so an unassigned owner must first prove that it can still write to Kafka.
        if let Some(cluster) = node.cluster.as_ref().filter(|_| !node.is_assigned(partition)) {
            let own_address = OwnerAddress { epoch: owner.durable().epoch, address: node.address.clone() };
            if timeout(ANNOUNCE_TIMEOUT, cluster.directory.announce(partition, own_address)).await.is_err() {
                return Ok(false);
            }
        }
        let (checked_at, end) = (Instant::now(), node.log.end(partition).await?);
        // The offsets of the append in flight need no check. If a claim took one of them, that append will not count,
        // and no answer leaves before that is known.
        if end > owner.expected_end().max(self.checked_end) {
            let confirmed = owner.durable();
            if log::cursor_at(&*node.log, partition, confirmed, end).await?.epoch != confirmed.epoch {
                return Ok(false);
            }
            self.checked_end = end;
        }
        self.extend(checked_at);
        Ok(true)
    }
}
