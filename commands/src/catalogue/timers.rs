//! Makes sure that no stock is held for ever.

use serde::{Deserialize, Serialize};
use tillroll_events::{Holder, OrderId, ReservationId, SellerId, Timestamp};

use super::{CloseReservation, HoldOutcome};
use crate::PartitionState;
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::{FutureTimer, NoCall, Timer, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum HoldTimer {
    ExpireReservation(ReservationId),
    /// Aborts the hold's order id, unless that order exists.
    CheckOrder(OrderId, SellerId),
}

impl Timer for HoldTimer {
    type Call = NoCall;

    fn work(&self, state: &PartitionState) -> Option<Work<NoCall>> {
        match *self {
            Self::ExpireReservation(id) => {
                Some(Work::command(CloseReservation { id, outcome: HoldOutcome::Release }))
            }
            Self::CheckOrder(order_id, ref seller_id) => {
                state.inventory.open_hold(order_id.into(), seller_id)?;
                Some(Work::CheckHold(order_id, Holder::Seller(seller_id.clone())))
            }
        }
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        match self {
            Self::ExpireReservation(id) => Some(id.created_at()),
            Self::CheckOrder(..) => None,
        }
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        match self {
            Self::ExpireReservation(id) => timer.redate_deadline(id.created_at()),
            Self::CheckOrder(..) => timer.redate_call(COMMIT_TIMEOUT),
        }
    }
}
