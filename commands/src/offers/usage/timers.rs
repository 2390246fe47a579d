//! Asks whether the order that holds a use of an offer exists, once its commit decision is overdue.

use serde::{Deserialize, Serialize};
use tillroll_events::{Holder, OfferId, OrderId, Timestamp};

use crate::PartitionState;
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::{FutureTimer, NoCall, Timer, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct UseTimer(pub(super) OrderId, pub(super) OfferId);

impl Timer for UseTimer {
    type Call = NoCall;

    fn work(&self, state: &PartitionState) -> Option<Work<NoCall>> {
        let Self(order_id, offer_id) = *self;
        state
            .usage
            .is_holding(order_id, offer_id)
            .then_some(Work::CheckHold(order_id, Holder::Offer(offer_id)))
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_call(COMMIT_TIMEOUT)
    }
}
