//! At every point in the log, an offer's uses are within the limits of that moment, and no edit resets a count.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    BuyerId, CouponEvent, DiscountEvent, Event, Limits, Money, OfferId, OrderId, Tally, UsageChange,
    UsageEvent, Use,
};

use super::{Entries, events};
use crate::simulator::counters::Counters;

/// An offer's claims and uses themselves. Every count is worked out afresh from them.
#[derive(Default)]
struct Offer<'a> {
    limits: Limits,
    claims: Vec<&'a BuyerId>,
    uses: BTreeMap<OrderId, (&'a BuyerId, &'a Use)>,
    held: BTreeSet<OrderId>,
    /// The buyers who had a count when the limits last changed.
    counted_before_edit: BTreeSet<&'a BuyerId>,
    had_no_limits: bool,
}

impl<'a> Offer<'a> {
    fn buyers(&self) -> BTreeSet<&'a BuyerId> {
        self.claims.iter().copied().chain(self.uses.values().map(|(buyer_id, _)| *buyer_id)).collect()
    }

    /// The tally of one buyer, or of all.
    fn tally(&self, only: Option<&BuyerId>) -> Tally {
        let counts = |buyer_id: &BuyerId| only.is_none_or(|only| only == buyer_id);
        let uses = || self.uses.values().filter(|(buyer_id, _)| counts(buyer_id)).map(|(_, taken)| taken);
        let claims = self.claims.iter().filter(|buyer_id| counts(buyer_id)).count();
        Tally {
            issued: (claims + uses().filter(|taken| !taken.claimed).count()) as u64,
            in_use: uses().count() as u64,
            spent: uses().map(|taken| taken.amount).sum::<Money>(),
        }
    }

    fn set_limits(&mut self, new: Limits, counters: &Counters) {
        let (old, used) = (std::mem::replace(&mut self.limits, new), self.tally(None).issued);
        self.had_no_limits |= new == Limits::default();
        if new == old {
            return;
        }
        self.counted_before_edit = self.buyers();
        counters.count("limit: changed while an order held a use", !self.held.is_empty());
        counters.count("limit: lowered to what was used", new.total == Some(used) && old.total > new.total);
        counters.count(
            "limit: removed after use",
            used > 0 && old.per_buyer.is_some() && new.per_buyer.is_none(),
        );
        counters
            .count("limit: added after use", used > 0 && old.per_buyer.is_none() && new.per_buyer.is_some());
    }

    fn record(&mut self, event: &'a UsageEvent, counters: &Counters) {
        let UsageEvent { change, offer_id, buyer_id, order, tally, buyer_tally, .. } = event;
        match order {
            None => self.claims.push(buyer_id),
            Some(taken) => {
                self.held.remove(&taken.order_id);
                match change {
                    UsageChange::Released | UsageChange::Returned => self.uses.remove(&taken.order_id),
                    _ => self.uses.insert(taken.order_id, (buyer_id, taken)),
                };
                if *change == UsageChange::Held {
                    self.held.insert(taken.order_id);
                    counters.count(
                        "use: by a buyer counted before an edit",
                        self.counted_before_edit.contains(buyer_id),
                    );
                    counters.count(
                        "use: of a discount that once had no limits",
                        self.had_no_limits && offer_id.discount().is_some(),
                    );
                }
            }
        }
        assert_eq!(
            (*tally, *buyer_tally),
            (self.tally(None), self.tally(Some(buyer_id))),
            "{offer_id} has miscounted"
        );
    }

    fn is_within_limits(&self) -> bool {
        let (Limits { budget, total, per_buyer }, all) = (self.limits, self.tally(None));
        let most_by_one = self.buyers().into_iter().map(|buyer_id| self.tally(Some(buyer_id)).issued).max();
        budget.is_none_or(|budget| all.spent <= budget)
            && total.is_none_or(|total| all.issued <= total)
            && per_buyer.is_none_or(|limit| most_by_one <= Some(limit))
    }
}

pub fn no_edit_breaks_a_limit_or_resets_a_count(entries: &Entries, counters: &Counters) {
    let mut offers = BTreeMap::<OfferId, Offer>::new();
    for event in events(entries) {
        let (offer_id, limits) = match event {
            Event::Discount(DiscountEvent::Changed { discount, .. }) => {
                (discount.id.into(), Some(discount.limits))
            }
            Event::Coupon(CouponEvent::Changed { coupon, .. }) => (coupon.id.into(), Some(coupon.limits)),
            Event::Usage(usage) => (usage.offer_id, None),
            _ => continue,
        };
        let offer = offers.entry(offer_id).or_default();
        if let Some(limits) = limits {
            offer.set_limits(limits, counters);
        }
        if let Event::Usage(usage) = event {
            offer.record(usage, counters);
        }
        assert!(offer.is_within_limits(), "{offer_id} is over a limit after {event:#?}");
    }
}
