//! Counts each offer's uses against its budget, its total and each buyer's limit. An offer holds a use for an order
//! just as a seller holds stock.

mod limits;
mod messages;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, CouponCode, CouponId, Event, Limits, Money, OfferId, OfferRefusal, OrderId, Route, Tally,
    Timestamp, UsageChange, UsageEvent, Use,
};

pub use self::limits::LimitsEdit;
pub(crate) use self::limits::only_raises;
pub(crate) use self::messages::{close_hold, refund_use, return_coupon};
pub(crate) use self::timers::UseTimer;
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::TimerQueue;
use crate::offers::coupons::PresentedCoupon;
use crate::{Command, Context, Decision, PartitionState, Refusal};

#[derive(Serialize, Deserialize)]
struct HeldUse {
    buyer_id: BuyerId,
    taken: Use,
    last_change: UsageChange,
    held_at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    tallies: HashMap<OfferId, Tally>,
    buyer_tallies: HashMap<OfferId, HashMap<BuyerId, Tally>>,
    /// The coupons that buyers have claimed and not yet paid an order with.
    claims: BTreeSet<(BuyerId, CouponId)>,
    uses: BTreeMap<(OrderId, OfferId), HeldUse>,
    /// The single-use codes that are held or spent, each with its order.
    codes: HashMap<CouponCode, OrderId>,
}

/// The buyer who wants to use an offer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OfferUser {
    pub(crate) buyer_id: BuyerId,
    /// An unpaid order that the new one would replace, whose use therefore does not count.
    pub(crate) replacing: Option<OrderId>,
}

/// An offer's tallies for all buyers and for one buyer.
pub(crate) struct UsageCounts {
    all: Tally,
    own: Tally,
}

impl UsageCounts {
    pub(crate) fn has_unused_claim(&self) -> bool {
        self.own.issued > self.own.in_use
    }

    pub(crate) fn check_can_issue(&self, limits: Limits) -> Result<(), OfferRefusal> {
        if limits.per_buyer.is_some_and(|limit| self.own.issued >= limit) {
            return Err(OfferRefusal::BuyerLimitReached);
        }
        if limits.total.is_some_and(|limit| self.all.issued >= limit) {
            return Err(OfferRefusal::UsedUp);
        }
        Ok(())
    }

    pub(crate) fn budget_left(&self, limits: Limits) -> Option<Money> {
        limits.budget.map(|budget| budget - self.all.spent)
    }

    fn after(self, change: UsageChange, taken: Option<&Use>) -> Self {
        let (issues, amount) =
            taken.map_or((1, Money::ZERO), |taken| (u64::from(!taken.claimed), taken.amount));
        let step = |Tally { issued, in_use, spent }| match change {
            UsageChange::Claimed => Tally { issued: issued + 1, in_use, spent },
            UsageChange::Held => Tally { issued: issued + issues, in_use: in_use + 1, spent: spent + amount },
            UsageChange::Confirmed => Tally { issued, in_use, spent },
            UsageChange::Reduced => Tally { issued, in_use, spent: spent - amount },
            UsageChange::Released | UsageChange::Returned => {
                Tally { issued: issued - issues, in_use: in_use - 1, spent: spent - amount }
            }
        };
        Self { all: step(self.all), own: step(self.own) }
    }
}

impl Usage {
    pub(crate) fn tally(&self, offer_id: OfferId) -> Tally {
        self.tallies.get(&offer_id).copied().unwrap_or_default()
    }

    pub(crate) fn claims_of(&self, buyer_id: &BuyerId) -> impl Iterator<Item = CouponId> {
        let first = (buyer_id.clone(), CouponId::first_created_at(Timestamp::default()));
        self.claims
            .range(first..)
            .take_while(move |(holder, _)| holder == buyer_id)
            .map(|(_, coupon_id)| *coupon_id)
    }

    /// Without a `user`, the counts are those of a buyer who has never had the offer.
    pub(crate) fn counts_for(&self, offer_id: OfferId, user: Option<&OfferUser>) -> UsageCounts {
        let own = user
            .and_then(|user| self.buyer_tallies.get(&offer_id)?.get(&user.buyer_id))
            .copied()
            .unwrap_or_default();
        let counts = UsageCounts { all: self.tally(offer_id), own };
        match user.and_then(|user| self.in_state(user.replacing?, offer_id, UsageChange::Held)) {
            Some(held) => counts.after(UsageChange::Released, Some(&held.taken)),
            None => counts,
        }
    }

    pub(crate) fn is_code_taken(&self, code: &CouponCode, user: Option<&OfferUser>) -> bool {
        self.codes.get(code).is_some_and(|order_id| Some(*order_id) != user.and_then(|user| user.replacing))
    }

    pub(crate) fn is_holding(&self, order_id: OrderId, offer_id: OfferId) -> bool {
        self.in_state(order_id, offer_id, UsageChange::Held).is_some()
    }

    fn in_state(&self, order_id: OrderId, offer_id: OfferId, last_change: UsageChange) -> Option<&HeldUse> {
        self.uses.get(&(order_id, offer_id)).filter(|held| held.last_change == last_change)
    }

    pub(crate) fn event(
        &self,
        change: UsageChange,
        offer_id: OfferId,
        buyer_id: &BuyerId,
        order: Option<Use>,
    ) -> Event {
        let user = OfferUser { buyer_id: buyer_id.clone(), replacing: None };
        let UsageCounts { all, own } = self.counts_for(offer_id, Some(&user)).after(change, order.as_ref());
        let (buyer_id, reduced_by) = (user.buyer_id, Money::ZERO);
        UsageEvent { change, offer_id, buyer_id, order, reduced_by, tally: all, buyer_tally: own }.into()
    }

    /// Drops closed uses of old orders. A coupon's confirmed use stays, because a refund would give its claim or code
    /// back.
    pub(crate) fn forget(&mut self, born_before: Timestamp) {
        self.uses.retain(|(order_id, offer_id), held| match held.last_change {
            UsageChange::Held => true,
            UsageChange::Confirmed if offer_id.coupon().is_some() => true,
            _ => order_id.created_at() >= born_before,
        });
    }

    pub(crate) fn apply(&mut self, event: &UsageEvent, at: Timestamp, timers: &mut TimerQueue<UseTimer>) {
        let UsageEvent { change, offer_id, buyer_id, order, tally, buyer_tally, .. } = event;
        self.tallies.insert(*offer_id, *tally);
        self.buyer_tallies.entry(*offer_id).or_default().insert(buyer_id.clone(), *buyer_tally);
        match offer_id.coupon().map(|coupon_id| (buyer_id.clone(), coupon_id)) {
            Some(claim) if buyer_tally.issued > buyer_tally.in_use => _ = self.claims.insert(claim),
            Some(claim) if *change == UsageChange::Confirmed => _ = self.claims.remove(&claim),
            _ => {}
        }
        let Some(taken) = order else { return };
        let new = || HeldUse {
            buyer_id: buyer_id.clone(),
            taken: taken.clone(),
            last_change: *change,
            held_at: at,
        };
        let held = self.uses.entry((taken.order_id, *offer_id)).or_insert_with(new);
        held.last_change = if *change == UsageChange::Reduced { UsageChange::Confirmed } else { *change };
        held.taken.amount = taken.amount;
        let question = UseTimer(taken.order_id, *offer_id);
        timers.set(held.held_at + COMMIT_TIMEOUT, question, *change == UsageChange::Held);
        match (&taken.single_use_code, change) {
            (Some(code), UsageChange::Held) => _ = self.codes.insert(code.clone(), taken.order_id),
            (Some(code), UsageChange::Released | UsageChange::Returned) => _ = self.codes.remove(code),
            _ => {}
        }
    }
}

/// Holds one use of an offer until its order is paid or given up. After a refusal the cart must be priced again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HoldOffer {
    pub(crate) order_id: OrderId,
    pub(crate) offer_id: OfferId,
    pub(crate) buyer_id: BuyerId,
    pub(crate) amount: Money,
    /// How the buyer presented the offer, if it is a coupon.
    pub(crate) presented: Option<PresentedCoupon>,
}

impl Command for HoldOffer {
    const NAME: &str = "HoldOffer";

    type Reply = ();

    fn route(&self) -> Route {
        self.offer_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { order_id, offer_id, buyer_id, amount, presented } = self;
        match state.usage.uses.get(&(order_id, offer_id)).map(|held| held.last_change) {
            Some(UsageChange::Released) => return Err(Refusal::AttemptAbandoned),
            Some(_) => return Ok(Decision::answer(())),
            None if state.archive.is_behind_horizon(order_id.created_at()) => {
                return Err(Refusal::AttemptAbandoned);
            }
            None => {}
        }
        let user = OfferUser { buyer_id, replacing: None };
        let claimed = match (offer_id, &presented) {
            (OfferId::Coupon(_), Some(presented)) => {
                presented.check(state, Some(&user), context.now).map_err(|_| Refusal::AttemptAbandoned)?
            }
            (OfferId::Coupon(_), None) | (OfferId::PriceList(_), _) => return Err(Refusal::AttemptAbandoned),
            (OfferId::Discount(discount_id), _) => {
                let limits = state.discounts.named_in_price(discount_id)?.limits;
                let counts = state.usage.counts_for(offer_id, Some(&user));
                let is_over_budget = counts.budget_left(limits).is_some_and(|left| amount > left);
                if is_over_budget || counts.check_can_issue(limits).is_err() {
                    return Err(Refusal::AttemptAbandoned);
                }
                false
            }
        };
        let single_use_code = presented.and_then(PresentedCoupon::into_single_use_code);
        let taken = Use { order_id, amount, claimed, single_use_code };
        let held = state.usage.event(UsageChange::Held, offer_id, &user.buyer_id, Some(taken));
        Ok(Decision::record(vec![held], ()).with_record_key(order_id.to_string()))
    }
}
