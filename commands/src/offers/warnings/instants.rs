//! Choosing the few instants that are worth pricing at. Prices change only when an offer starts or ends.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{Timestamp, Window};

use super::candidates::Candidate;
use super::coupons::StackingCoupon;
use super::draft::Draft;

const MAX_INSTANTS: usize = 8;
/// How many of the earliest starts and ends they are chosen from.
const MAX_EDGES: usize = 256;

/// The instants in order. Each is the one that shows the most offers that the others do not, or else the most offers.
pub(super) fn likeliest(
    draft: &Draft,
    candidates: &[Candidate],
    coupons: &[StackingCoupon],
) -> Vec<Timestamp> {
    let (mut edges, mut counts) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    let mut note = |candidate: &Candidate, window: Window| {
        let Window { starts_at, ends_at } = window.shared_with(candidate.window);
        if starts_at < ends_at {
            *counts.entry((starts_at, ends_at)).or_default() += 1;
            // The end of an offer lets those that it outranks apply.
            edges.extend([starts_at, ends_at].into_iter().filter(|edge| candidate.window.contains(*edge)));
        }
    };
    for candidate in candidates {
        draft.offers.iter().for_each(|offer| note(candidate, offer.window()));
        candidate.offers.iter().for_each(|(_, window)| note(candidate, *window));
    }
    for coupon in coupons {
        coupon.covered.iter().for_each(|index| note(&candidates[*index], coupon.offer.window()));
    }

    let mut edges = Vec::from_iter(edges.into_iter().take(MAX_EDGES));
    let (mut unseen, mut chosen) = (counts.clone(), Vec::new());
    let open_at = |counts: &BTreeMap<(Timestamp, Timestamp), usize>, at: Timestamp| -> usize {
        counts
            .range(..=(at, Timestamp::MAX))
            .filter(|((_, ends_at), _)| at < *ends_at)
            .map(|(_, count)| count)
            .sum()
    };
    edges.sort_by_cached_key(|at| Reverse(open_at(&counts, *at)));
    while chosen.len() < MAX_INSTANTS
        && let Some(at) = edges.iter().copied().min_by_key(|at| Reverse(open_at(&unseen, *at)))
    {
        chosen.push(at);
        edges.retain(|other| *other != at);
        unseen.retain(|(starts_at, ends_at), _| !(*starts_at..*ends_at).contains(&at));
    }
    chosen.sort_unstable();
    chosen
}
