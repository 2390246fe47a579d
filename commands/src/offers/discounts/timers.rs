//! Starts and ends a discount on time, and keeps its run cache up to date.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{DiscountId, Timestamp};

use super::{SetDiscountState, StartActivity, UpdateRunCache};
use crate::core::timer::{FutureTimer, NoCall, Timer, Work};
use crate::{LifecycleAction, PartitionState};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum DiscountTimer {
    Start(DiscountId),
    End(DiscountId),
    UpdateRunCache(DiscountId),
}

impl Timer for DiscountTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(match *self {
            Self::Start(discount_id) => Work::command(StartActivity { discount_id, early: false }),
            Self::End(discount_id) => {
                Work::command(SetDiscountState { discount_id, action: LifecycleAction::End })
            }
            Self::UpdateRunCache(discount_id) => Work::command(UpdateRunCache { discount_id }),
        })
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        let (Self::Start(discount_id) | Self::End(discount_id) | Self::UpdateRunCache(discount_id)) = self;
        Some(discount_id.created_at())
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_call(Duration::ZERO).filter(|_| matches!(self, Self::UpdateRunCache(_)))
    }
}
