//! Ends a coupon on time.

use serde::{Deserialize, Serialize};
use tillroll_events::{CouponId, Timestamp};

use super::SetCouponState;
use crate::core::timer::{NoCall, Timer, Work};
use crate::{LifecycleAction, PartitionState};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CouponTimer(pub(super) CouponId);

impl Timer for CouponTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(Work::command(SetCouponState { coupon_id: self.0, action: LifecycleAction::End }))
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        Some(self.0.created_at())
    }
}
