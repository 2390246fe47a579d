//! Choosing which of a cart's coupons to use: those that give the lowest total, in whatever order they were named.
//!
//! Taking the largest first is not enough. A venue's coupon can shut out two sellers' that save more together, and
//! a seller's can take the cart below the threshold of the platform's. So the combinations are searched, by branch
//! and bound.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tillroll_events::Money;

use super::allocation::Allocation;
use super::coupons::CartCoupon;

/// Enough to try every combination of 12 coupons. With more, the best that was found by then is used.
const MAX_STEPS: usize = 1 << 13;

/// A coupon that fits the cart. Coupons that can be combined share no line, so none changes what another takes off.
struct Candidate<'a> {
    index: usize,
    coupon: &'a CartCoupon<'a>,
    allocation: Allocation,
}

/// The indices of the best combination of `coupons`, given that one of `later` can still be used after them.
pub(super) fn best(coupons: &[CartCoupon], later: &[CartCoupon], costs: &[Money]) -> Vec<usize> {
    let candidates = candidates(coupons, costs);
    let open = Vec::from_iter(&candidates);
    let later = self::candidates(later, costs);
    let mut search = Search { costs: costs.to_vec(), ..Search::default() };
    for last in later.iter().map(|candidate| Some(candidate.coupon)).chain([None]) {
        search.steps_left = MAX_STEPS / (later.len() + 1);
        search.extend(Money::ZERO, &open, last);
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
        let facts = candidate.coupon.facts;
        let (ends_at, id) = (facts.coupon.window.ends_at, facts.coupon.id);
        (Reverse(candidate.allocation.amount), ends_at, id, &facts.presented.code)
    });
    candidates
}

/// A greater saving is better. Of two equal totals, the better one leaves less for the last coupon to take off.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Saving {
    total: Money,
    before_last: Money,
}

#[derive(Default)]
struct Search {
    /// What the lines cost after the `chosen` coupons.
    costs: Vec<Money>,
    chosen: Vec<usize>,
    best: Vec<usize>,
    best_saving: Saving,
    steps_left: usize,
}

impl Search {
    /// Tries each way to add `open` coupons to the chosen ones, which have `saved` that much, and then to use `last`.
    fn extend(&mut self, saved: Money, open: &[&Candidate], last: Option<&CartCoupon>) {
        let Some(steps_left) = self.steps_left.checked_sub(1) else { return };
        self.steps_left = steps_left;
        // More coupons only lower the amount that the last one applies to, so it never gives more than this.
        let Ok(from_last) = last.map_or(Ok(Money::ZERO), |last| last.reduction(&self.costs)) else { return };
        let before_last = saved + most_from(open);
        if (Saving { total: before_last + from_last, before_last }) <= self.best_saving {
            return;
        }
        let Some((next, rest)) = open.split_first() else { return self.keep_if_best(saved, last) };

        let combinable = rest.iter().copied().filter(|other| other.coupon.combines_with(next.coupon));
        self.chosen.push(next.index);
        next.allocation.shares.iter().for_each(|share| self.costs[share.line] -= share.amount);
        self.extend(saved + next.allocation.amount, &Vec::from_iter(combinable), last);
        next.allocation.shares.iter().for_each(|share| self.costs[share.line] += share.amount);
        self.chosen.pop();

        self.extend(saved, rest, last);
    }

    fn keep_if_best(&mut self, before_last: Money, last: Option<&CartCoupon>) {
        let from_last = last.and_then(|last| last.allocate(&self.costs).ok()).map(|taken| taken.amount);
        let saving = Saving { total: before_last + from_last.unwrap_or_default(), before_last };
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
