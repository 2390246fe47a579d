//! Makes the next attempt at a webhook delivery.

use serde::{Deserialize, Serialize};
use tillroll_events::{DeliveryId, EndpointId, Timestamp};

use super::deliveries::wait_after;
use super::sending::DeliveryCall;
use crate::PartitionState;
use crate::core::timer::{FutureTimer, Timer, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct DeliveryTimer {
    pub(super) id: DeliveryId,
    /// How many attempts have been made.
    pub(super) attempts: u32,
}

impl Timer for DeliveryTimer {
    type Call = DeliveryCall;

    fn work(&self, state: &PartitionState) -> Option<Work<DeliveryCall>> {
        let queued = state.webhooks.to_send(self.id, self.attempts)?.clone();
        Some(Work::Call(DeliveryCall { partitions: state.outbox.partitions(), queued }))
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_call(wait_after(self.attempts).unwrap_or_default())
    }

    fn endpoint_rank(&self, state: &PartitionState) -> Option<(EndpointId, i64)> {
        Some(state.webhooks.to_send(self.id, self.attempts)?.endpoint_rank())
    }
}
