//! Budgets, totals and limits for each buyer. An offer's owner holds a use for an order as a seller holds stock.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, CouponCode, Event, Holder, Limits, Money, OfferId, OfferRefusal, OrderId, Route, Tally,
    Timestamp, UsageChange, UsageEvent, Use,
};

use crate::agenda::{Agenda, Chore};
use crate::coupons::Presented;
use crate::stock::VERDICT_PATIENCE;
use crate::{Command, Context, Decision, Refusal, Shop};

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
    buyer_tallies: HashMap<(OfferId, BuyerId), Tally>,
    uses: BTreeMap<(OrderId, OfferId), HeldUse>,
    /// Single-use codes that are held or spent, and by which order.
    codes: HashMap<CouponCode, OrderId>,
}

/// Who wants a use of an offer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Asker {
    pub(crate) buyer_id: BuyerId,
    /// An unpaid order that the new one would replace, whose use therefore does not count.
    pub(crate) replacing: Option<OrderId>,
}

/// An offer's tallies as one buyer finds them.
pub(crate) struct Standing {
    all: Tally,
    own: Tally,
}

impl Standing {
    pub(crate) fn has_one_in_pocket(&self) -> bool {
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

    pub(crate) fn standing_of_anyone(&self, offer_id: OfferId) -> Standing {
        Standing { all: self.tally(offer_id), own: Tally::default() }
    }

    pub(crate) fn standing(&self, offer_id: OfferId, asker: &Asker) -> Standing {
        let own = self.buyer_tallies.get(&(offer_id, asker.buyer_id.clone())).copied().unwrap_or_default();
        let standing = Standing { all: self.tally(offer_id), own };
        match asker.replacing.and_then(|order_id| self.in_state(order_id, offer_id, UsageChange::Held)) {
            Some(held) => standing.after(UsageChange::Released, Some(&held.taken)),
            None => standing,
        }
    }

    pub(crate) fn is_code_taken(&self, code: &CouponCode, asker: &Asker) -> bool {
        self.codes.get(code).is_some_and(|order_id| Some(*order_id) != asker.replacing)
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
        let asker = Asker { buyer_id: buyer_id.clone(), replacing: None };
        let Standing { all, own } = self.standing(offer_id, &asker).after(change, order.as_ref());
        let (buyer_id, reduced_by) = (asker.buyer_id, Money::ZERO);
        UsageEvent { change, offer_id, buyer_id, order, reduced_by, tally: all, buyer_tally: own }.into()
    }

    /// Gives `amount` back to the offer, and the use too unless something is `left` of it.
    pub(crate) fn refund(
        &self,
        order_id: OrderId,
        offer_id: OfferId,
        buyer_id: BuyerId,
        amount: Money,
        left: Option<Money>,
    ) -> Event {
        let refunded = match self.uses.get(&(order_id, offer_id)) {
            Some(held) => Use { amount, ..held.taken.clone() },
            // Only a discount's use is ever forgotten, and that has no claim or code.
            None => Use { order_id, amount, claimed: false, single_use_code: None },
        };
        let Some(left) = left else {
            return self.event(UsageChange::Returned, offer_id, &buyer_id, Some(refunded));
        };
        let (change, asker) = (UsageChange::Reduced, Asker { buyer_id, replacing: None });
        let Standing { all, own } = self.standing(offer_id, &asker).after(change, Some(&refunded));
        let (buyer_id, order) = (asker.buyer_id, Some(Use { amount: left, ..refunded }));
        UsageEvent { change, offer_id, buyer_id, order, reduced_by: amount, tally: all, buyer_tally: own }
            .into()
    }

    /// Confirms, releases or returns an order's use, unless that has been done. A hold that arrives after
    /// its release is asked about when it is overdue, and released then.
    pub(crate) fn settle(&self, order_id: OrderId, offer_id: OfferId, change: UsageChange) -> Option<Event> {
        let before = if change == UsageChange::Returned { UsageChange::Confirmed } else { UsageChange::Held };
        let held = self.in_state(order_id, offer_id, before)?;
        Some(self.event(change, offer_id, &held.buyer_id, Some(held.taken.clone())))
    }

    /// A coupon's use stays while it is confirmed, because a refund would give its claim or its code back.
    pub(crate) fn forget(&mut self, born_before: Timestamp) {
        self.uses.retain(|(order_id, offer_id), held| match held.last_change {
            UsageChange::Held => true,
            UsageChange::Confirmed if offer_id.coupon().is_some() => true,
            _ => order_id.born() >= born_before,
        });
    }

    pub(crate) fn apply(&mut self, event: &UsageEvent, at: Timestamp, agenda: &mut Agenda) {
        let UsageEvent { change, offer_id, buyer_id, order, tally, buyer_tally, .. } = event;
        self.tallies.insert(*offer_id, *tally);
        self.buyer_tallies.insert((*offer_id, buyer_id.clone()), *buyer_tally);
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
        let question = Chore::AskAboutHold(taken.order_id, Holder::Offer(*offer_id));
        agenda.set(held.held_at + VERDICT_PATIENCE, question, *change == UsageChange::Held);
        match (&taken.single_use_code, change) {
            (Some(code), UsageChange::Held) => _ = self.codes.insert(code.clone(), taken.order_id),
            (Some(code), UsageChange::Released | UsageChange::Returned) => _ = self.codes.remove(code),
            _ => {}
        }
    }
}

/// The limits with those named raised. `fields` are the request's names for the budget, the total and each buyer's.
pub(crate) fn raised(old: Limits, wanted: Limits, fields: [&str; 3]) -> Result<Limits, Refusal> {
    fn raise<T: Ord + ToString>(
        old: Option<T>,
        wanted: Option<T>,
        field: &str,
    ) -> Result<Option<T>, Refusal> {
        match (old, wanted) {
            (old, None) => Ok(old),
            (Some(old), Some(wanted)) if wanted >= old => Ok(Some(wanted)),
            (old, Some(_)) => {
                let now = old.map_or("unlimited".into(), |old| old.to_string());
                Err(Refusal::invalid(field, format!("can only be raised, and is {now}")))
            }
        }
    }
    Ok(Limits {
        budget: raise(old.budget, wanted.budget, fields[0])?,
        total: raise(old.total, wanted.total, fields[1])?,
        per_buyer: raise(old.per_buyer, wanted.per_buyer, fields[2])?,
    })
}

/// Holds one use of an offer until the order's fate is known. A refusal means that the cart must be priced again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HoldOffer {
    pub(crate) order_id: OrderId,
    pub(crate) offer_id: OfferId,
    pub(crate) buyer_id: BuyerId,
    pub(crate) amount: Money,
    /// For a coupon.
    pub(crate) presented: Option<Presented>,
}

impl Command for HoldOffer {
    type Reply = ();

    fn route(&self) -> Route {
        self.offer_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { order_id, offer_id, buyer_id, amount, presented } = self;
        match shop.usage.uses.get(&(order_id, offer_id)).map(|held| held.last_change) {
            Some(UsageChange::Released) => return Err(Refusal::AttemptAbandoned),
            Some(_) => return Ok(Decision::answer(())),
            None if shop.archive.is_behind_horizon(order_id.born()) => return Err(Refusal::AttemptAbandoned),
            None => {}
        }
        let asker = Asker { buyer_id, replacing: None };
        let claimed = match (offer_id, &presented) {
            (OfferId::Coupon(_), Some(presented)) => {
                presented.check(shop, &asker, context.now).map_err(|_| Refusal::AttemptAbandoned)?
            }
            (OfferId::Coupon(_), None) => return Err(Refusal::AttemptAbandoned),
            (OfferId::Discount(discount_id), _) => {
                let limits = shop.discounts.named_in_price(discount_id)?.limits;
                let standing = shop.usage.standing(offer_id, &asker);
                let is_over_budget = standing.budget_left(limits).is_some_and(|left| amount > left);
                if is_over_budget || standing.check_can_issue(limits).is_err() {
                    return Err(Refusal::AttemptAbandoned);
                }
                false
            }
        };
        let single_use_code = presented.and_then(Presented::into_single_use_code);
        let taken = Use { order_id, amount, claimed, single_use_code };
        let held = shop.usage.event(UsageChange::Held, offer_id, &asker.buyer_id, Some(taken));
        Ok(Decision::record(vec![held], ()).under(order_id.to_string()))
    }
}
