//! No proposal or use is left open, and the orders that stand keep within every limit.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    ClaimEvent, CouponEvent, DiscountEvent, Event, Limits, Money, OfferId, OrderChange, OrderEvent, OrderId,
    UsageChange, UsageEvent,
};

use super::{Entries, events};

pub fn every_proposal_is_settled(entries: &Entries) {
    let mut open = BTreeSet::new();
    for event in events(entries) {
        match event {
            Event::Claim(ClaimEvent::Proposed { key, .. }) => assert!(open.insert(key), "{key:?} came twice"),
            Event::Claim(ClaimEvent::Settled { key, .. }) => assert!(open.remove(key), "{key:?} never came"),
            _ => {}
        }
    }
    assert_eq!(open, [].into());
}

/// What each order that stands took off by each counted offer, going by the orders alone.
fn uses_of_orders(entries: &Entries) -> BTreeMap<(OfferId, OrderId), Money> {
    let mut uses = BTreeMap::new();
    for event in events(entries) {
        let Event::Order(OrderEvent { order_id, change, .. }) = event else { continue };
        match change {
            OrderChange::Placed(terms) => {
                let counted = terms.price.applied.iter().filter(|offer| offer.counted);
                uses.extend(counted.map(|offer| ((offer.id, *order_id), offer.amount)));
            }
            OrderChange::Cancelled | OrderChange::Expired => uses.retain(|(_, user), _| user != order_id),
            OrderChange::Refunded => {
                uses.retain(|(offer_id, user), _| user != order_id || offer_id.coupon().is_none());
            }
            _ => {}
        }
    }
    uses
}

pub fn uses_match_orders_and_keep_within_limits(entries: &Entries) {
    let (mut limits, mut latest) = (BTreeMap::<OfferId, Limits>::new(), BTreeMap::new());
    for event in events(entries) {
        match event {
            Event::Discount(DiscountEvent::Changed { discount, .. }) => {
                limits.insert(discount.id.into(), discount.limits);
            }
            Event::Coupon(CouponEvent::Changed { coupon, .. }) => {
                _ = limits.insert(coupon.id.into(), coupon.limits)
            }
            Event::Usage(UsageEvent { change, offer_id, buyer_id, order: Some(taken), .. }) => {
                latest.insert((*offer_id, taken.order_id), (*change, buyer_id, taken));
            }
            _ => {}
        }
    }
    latest.retain(|_, (change, ..)| !matches!(change, UsageChange::Released | UsageChange::Returned));
    assert!(
        latest.values().all(|(change, ..)| *change == UsageChange::Confirmed),
        "a use is held: {latest:#?}"
    );
    let amounts: BTreeMap<_, _> = latest.iter().map(|(key, (.., taken))| (*key, taken.amount)).collect();
    assert_eq!(amounts, uses_of_orders(entries), "offers and orders disagree");

    let mut codes = BTreeSet::new();
    for ((offer_id, _), (_, buyer_id, taken)) in &latest {
        let Limits { budget, total, per_buyer } = limits[offer_id];
        let all = || latest.iter().filter(|((other, _), _)| other == offer_id).map(|(_, one)| one);
        let own = all().filter(|(_, other, _)| other == buyer_id).count() as u64;
        let is_within = budget
            .is_none_or(|budget| all().map(|(.., taken)| taken.amount).sum::<Money>() <= budget)
            && total.is_none_or(|total| all().count() as u64 <= total)
            && per_buyer.is_none_or(|limit| own <= limit);
        assert!(is_within, "{offer_id} is overspent");
        assert!(
            taken.single_use_code.iter().all(|code| codes.insert(code)),
            "a code was spent twice: {taken:?}"
        );
    }
}
