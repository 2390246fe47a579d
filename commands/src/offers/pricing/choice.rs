//! Choosing which of a cart's coupons to use: those that give the lowest total, in whatever order they were named.
//!
//! Taking the largest first is not enough. A venue's coupon can shut out two sellers' that save more together, and
//! a seller's can take the cart below the threshold of the platform's, or of free shipping. So the combinations are searched, by branch
//! and bound.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tillroll_events::Money;

use super::allocation::Allocation;
use super::coupons::CartCoupon;
use super::shipping::Shipping;

/// Enough to try every combination of 12 coupons. With more, the best that was found by then is used, unless one
/// coupon alone is better.
const MAX_STEPS: usize = 1 << 13;

/// A coupon that fits the cart. Coupons that can be combined share no line, so none changes what another takes off.
struct Candidate<'a> {
    index: usize,
    coupon: &'a CartCoupon<'a>,
    allocation: Allocation,
}

/// The indices of the best combination of `coupons`, given that one of `later` can still be used after them.
pub(super) fn best(
    coupons: &[CartCoupon],
    later: &[CartCoupon],
    costs: &[Money],
    shipping: &Shipping,
) -> Vec<usize> {
    let candidates = candidates(coupons, costs);
    let open = Vec::from_iter(&candidates);
    let later = self::candidates(later, costs);
    let mut search = Search {
        costs: costs.to_vec(),
        shipping,
        first_shipping: shipping.total(costs),
        chosen: Vec::new(),
        best: Vec::new(),
        best_saving: Saving::default(),
        steps_left: 0,
    };
    for last in later.iter().map(|candidate| Some(candidate.coupon)).chain([None]) {
        search.steps_left = MAX_STEPS / (later.len() + 1);
        search.extend(Money::ZERO, &open, last);
        search.keep_if_best(Money::ZERO, last);
    }
    for alone in &candidates {
        search.with(alone, |search| search.keep_if_best(alone.allocation.amount, None));
    }
    search.best
}

/// The coupons that fit, largest first. Of equal ones, the one that ends first comes first, so that it is spent.
fn candidates<'a>(coupons: &'a [CartCoupon<'a>], costs: &[Money]) -> Vec<Candidate<'a>> {
    let fitting = coupons.iter().enumerate().filter_map(|(index, coupon)| {
        coupon.allocate(costs).ok().map(|allocation| Candidate { index, coupon, allocation })
    });
    let mut candidates = Vec::from_iter(fitting);
    candidates.sort_by_key(|candidate| {
        let offer = candidate.coupon.offer;
        let code = offer.presented.as_ref().map(|presented| &presented.code);
        (Reverse(candidate.allocation.amount), offer.window().ends_at, offer.id(), code)
    });
    candidates
}

/// A greater saving is better. Of two equal totals, the better one leaves less for the last coupon to take off, and
/// then loses less free shipping. Both amounts are net of the shipping that is added.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Saving {
    total: Money,
    before_last: Money,
    added_shipping: Reverse<Money>,
}

struct Search<'a> {
    /// What the items cost after the `chosen` coupons.
    costs: Vec<Money>,
    shipping: &'a Shipping<'a>,
    /// What shipping costs before any of the coupons.
    first_shipping: Money,
    chosen: Vec<usize>,
    best: Vec<usize>,
    best_saving: Saving,
    steps_left: usize,
}

impl Search<'_> {
    /// Tries each way to add `open` coupons to the chosen ones, which have `saved` that much, and then to use `last`.
    fn extend(&mut self, saved: Money, open: &[&Candidate], last: Option<&CartCoupon>) {
        let Some(steps_left) = self.steps_left.checked_sub(1) else { return };
        self.steps_left = steps_left;
        // More coupons only lower what the items cost, so the last one never gives more, nor shipping costs less.
        let Ok(from_last) = last.map_or(Ok(Money::ZERO), |last| last.reduction(&self.costs)) else { return };
        if self.saving(saved + most_from(open), from_last) <= self.best_saving {
            return;
        }
        let Some((next, rest)) = open.split_first() else { return self.keep_if_best(saved, last) };

        let combinable =
            Vec::from_iter(rest.iter().copied().filter(|other| other.coupon.combines_with(next.coupon)));
        self.with(next, |search| search.extend(saved + next.allocation.amount, &combinable, last));
        self.extend(saved, rest, last);
    }

    /// Runs the step with one more coupon chosen.
    fn with(&mut self, candidate: &Candidate, step: impl FnOnce(&mut Self)) {
        self.chosen.push(candidate.index);
        self.after(&candidate.allocation, step);
        self.chosen.pop();
    }

    /// Runs the step with the allocation taken off the costs.
    fn after<T>(&mut self, allocation: &Allocation, step: impl FnOnce(&mut Self) -> T) -> T {
        allocation.shares.iter().for_each(|share| self.costs[share.item] -= share.amount);
        let outcome = step(self);
        allocation.shares.iter().for_each(|share| self.costs[share.item] += share.amount);
        outcome
    }

    fn saving(&self, before_last: Money, from_last: Money) -> Saving {
        let added = self.shipping.total(&self.costs) - self.first_shipping;
        let before_last = before_last - added;
        Saving { total: before_last + from_last, before_last, added_shipping: Reverse(added) }
    }

    fn keep_if_best(&mut self, before_last: Money, last: Option<&CartCoupon>) {
        let from_last = last.and_then(|last| last.allocate(&self.costs).ok()).unwrap_or_default();
        let saving = self.after(&from_last, |search| search.saving(before_last, from_last.amount));
        if saving > self.best_saving {
            (self.best, self.best_saving) = (self.chosen.clone(), saving);
        }
    }
}

/// An upper bound on what these coupons can save together. Coupons with the same first slot exclude each other.
fn most_from(largest_first: &[&Candidate]) -> Money {
    let mut largest = BTreeMap::new();
    for candidate in largest_first {
        largest.entry(candidate.coupon.slots.first()).or_insert(candidate.allocation.amount);
    }
    largest.into_values().sum()
}
