//! A coupon's lifecycle: claimed, paused, and ended.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Coupon, CouponChange, CouponId, OfferRefusal, PartChange, Route, RunState, Segments, UsageChange,
};

use super::{CouponInUse, changed, in_use};
use crate::offers::usage::OfferUser;
use crate::offers::venues;
use crate::{Command, Context, Decision, LifecycleAction, PartitionState, Query, Refusal, Scope, Status};

impl From<LifecycleAction> for CouponChange {
    fn from(action: LifecycleAction) -> Self {
        match action {
            LifecycleAction::Pause => Self::Paused,
            LifecycleAction::Resume => Self::Resumed,
            LifecycleAction::End => Self::Ended,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetCoupon {
    pub coupon_id: CouponId,
}

impl Query for GetCoupon {
    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<CouponInUse, Refusal> {
        Ok(in_use(state, state.coupons.find(self.coupon_id, context.scope)?.clone()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetCouponState {
    pub coupon_id: CouponId,
    pub action: LifecycleAction,
}

impl Command for SetCouponState {
    const NAME: &str = "SteerCoupon";

    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        let old = state.coupons.to_change(self.coupon_id, context)?;
        let mut coupon = Coupon { state: self.action.applied_to(old.state, "coupon")?, ..old.clone() };
        let mut events = Vec::new();
        if coupon.state != old.state {
            (coupon.version, coupon.ended_at) =
                (old.version.next(), self.action.ended_at(old.window, context.now));
            events.push(changed(self.action.into(), &coupon));
            let ended_in = coupon.venue_id.filter(|_| coupon.state == RunState::Ended);
            events.extend(venues::notify_all_sellers(
                state,
                ended_in,
                PartChange::EndOffer(coupon.id.into()),
            ));
        }
        Ok(Decision::record(events, in_use(state, coupon)))
    }
}

/// Gives a buyer the coupon, by the buyer's own claim or as a grant. A coupon can be claimed before it is valid.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClaimCoupon {
    pub coupon_id: CouponId,
    pub buyer_id: BuyerId,
    pub segments: Segments,
}

impl Command for ClaimCoupon {
    const NAME: &str = "ClaimCoupon";

    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.buyer_id.as_str()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        let coupon = state.coupons.managed(self.coupon_id, context.scope)?.clone();
        // A coupon's id is no secret, as every price that it lowers shows it. Claiming by id would bypass the code.
        if matches!(context.scope, Scope::Buyer(_)) && state.coupons.goes_by_code(&coupon) {
            return Err(Refusal::forbidden(
                "This coupon goes by code, so a buyer cannot claim it. Type the code.",
            ));
        }
        if matches!(context.scope, Scope::Buyer(_)) && coupon.advertised == Some(false) {
            return Err(Refusal::forbidden("This coupon is only granted, so a buyer cannot claim it."));
        }
        let user = OfferUser { buyer_id: self.buyer_id, replacing: None };
        let is_open = match Status::at(context.now, coupon.state, coupon.window) {
            _ if !coupon.targeting.admits(&self.segments) => Err(OfferRefusal::NotInAudience),
            Status::Scheduled => Ok(()),
            status => status.check_running(),
        };
        match is_open.and_then(|()| {
            state.usage.counts_for(coupon.id.into(), Some(&user)).check_can_issue(coupon.limits)
        }) {
            Err(OfferRefusal::BuyerLimitReached) => Err(Refusal::AlreadyClaimed),
            Err(why) => Err(Refusal::CouponUnavailable { coupon: coupon.name, why }),
            Ok(()) => {
                let claimed = state.usage.event(UsageChange::Claimed, coupon.id.into(), &user.buyer_id, None);
                let mut in_use = in_use(state, coupon);
                in_use.tally.issued += 1;
                Ok(Decision::record(vec![claimed], in_use))
            }
        }
    }
}
