//! Announces and makes renewals on time.

use serde::{Deserialize, Serialize};
use tillroll_events::{SubscriptionId, Timestamp};

use super::{ChargeCall, GiveNotice, Renew};
use crate::PartitionState;
use crate::core::timer::{Timer, Work};
use crate::orders::calls::OrderCall;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum SubscriptionTimer {
    GiveNotice(SubscriptionId),
    /// For the renewal or retry that was due at this time.
    Renew(SubscriptionId, Timestamp),
}

impl Timer for SubscriptionTimer {
    type Call = OrderCall;

    fn work(&self, state: &PartitionState) -> Option<Work<OrderCall>> {
        Some(match *self {
            Self::GiveNotice(id) => Work::command(GiveNotice { id }),
            Self::Renew(id, due_at) => {
                match ChargeCall::if_ordered(state, state.subscriptions.still_due(id, due_at)?) {
                    Some(charge) => Work::Call(OrderCall::Charge(charge)),
                    None => Work::command(Renew { id }),
                }
            }
        })
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        let (Self::GiveNotice(id) | Self::Renew(id, _)) = self;
        Some(id.created_at())
    }
}
