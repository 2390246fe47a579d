//! A coupon's life: claimed, paused, raised and ended.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Coupon, CouponChange, CouponId, Limits, OfferRefusal, PartChange, Route, RunState, UsageChange,
};

use super::{CouponInUse, changed, in_use};
use crate::usage::{self, Asker};
use crate::{Command, Context, Decision, Refusal, Scope, Shop, Status, Steer, venues};

impl From<Steer> for CouponChange {
    fn from(steer: Steer) -> Self {
        match steer {
            Steer::Pause => Self::Paused,
            Steer::Resume => Self::Resumed,
            Steer::End => Self::Ended,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetCoupon {
    pub coupon_id: CouponId,
}

impl Command for GetCoupon {
    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        Ok(Decision::answer(in_use(shop, shop.coupons.find(self.coupon_id, context.scope)?.clone())))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SteerCoupon {
    pub coupon_id: CouponId,
    pub steer: Steer,
}

impl Command for SteerCoupon {
    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        let old = shop.coupons.managed(self.coupon_id, context.scope)?;
        let coupon = Coupon { state: self.steer.applied_to(old.state, "coupon")?, ..old.clone() };
        let mut events = Vec::new();
        if coupon.state != old.state {
            events.push(changed(self.steer.into(), &coupon));
            let ended_in = coupon.venue_id.filter(|_| coupon.state == RunState::Ended);
            events.extend(venues::tell_all(shop, ended_in, PartChange::EndOffer(coupon.id.into())));
        }
        Ok(Decision::record(events, in_use(shop, coupon)))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaiseCoupon {
    pub coupon_id: CouponId,
    /// What is omitted stays as it is.
    pub total: Option<u64>,
    pub limit_per_buyer: Option<u64>,
}

impl Command for RaiseCoupon {
    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        let old = shop.coupons.managed(self.coupon_id, context.scope)?;
        if old.state == RunState::Ended {
            return Err(Refusal::wrong_state("coupon", old.state, "raised"));
        }
        let wanted = Limits { budget: None, total: self.total, per_buyer: self.limit_per_buyer };
        let coupon = Coupon {
            limits: usage::raised(old.limits, wanted, ["budget", "total", "limit_per_buyer"])?,
            ..old.clone()
        };
        let events = if coupon == *old { vec![] } else { vec![changed(CouponChange::Raised, &coupon)] };
        Ok(Decision::record(events, in_use(shop, coupon)))
    }
}

/// Puts one in the buyer's pocket, by their own claim or as a grant. It can be claimed before it is valid.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClaimCoupon {
    pub coupon_id: CouponId,
    pub buyer_id: BuyerId,
}

impl Command for ClaimCoupon {
    type Reply = CouponInUse;

    fn route(&self) -> Route {
        self.coupon_id.route()
    }

    fn addressee(&self, _: &Shop) -> &str {
        self.buyer_id.as_str()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<CouponInUse>, Refusal> {
        let coupon = shop.coupons.managed(self.coupon_id, context.scope)?.clone();
        // Every price that a code has lowered shows its coupon's id.
        if matches!(context.scope, Scope::Buyer(_)) && shop.coupons.goes_by_code(&coupon) {
            return Err(Refusal::forbidden(
                "This coupon goes by code, so a buyer cannot claim it. Type the code.",
            ));
        }
        let asker = Asker { buyer_id: self.buyer_id, replacing: None };
        let is_open = match Status::at(context.now, coupon.state, coupon.window) {
            Status::Scheduled => Ok(()),
            status => status.check_running(),
        };
        match is_open
            .and_then(|()| shop.usage.standing(coupon.id.into(), &asker).check_can_issue(coupon.limits))
        {
            Err(OfferRefusal::BuyerLimitReached) => Err(Refusal::AlreadyClaimed),
            Err(why) => Err(Refusal::CouponUnavailable { coupon: coupon.name, why }),
            Ok(()) => {
                let claimed = shop.usage.event(UsageChange::Claimed, coupon.id.into(), &asker.buyer_id, None);
                let mut in_use = in_use(shop, coupon);
                in_use.tally.issued += 1;
                Ok(Decision::record(vec![claimed], in_use))
            }
        }
    }
}
