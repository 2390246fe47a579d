//! Choosing the few products that are worth pricing. The estimates here only rank products, and are never reported.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    Category, Discount, Label, Money, OfferId, Percent, Product, Tier, TierReduction, Window,
};

const MAX_CANDIDATES: usize = 64;

/// The depth that an offer is taken to have when its rule is unknown, or does not show it.
pub(super) const USUAL_DEPTH: Percent = Percent(2_000);

/// A product that the draft covers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub(super) product: Product,
    /// When the draft has it in range.
    pub(super) window: Window,
    /// Its entry in the draft, if that is a price list.
    pub(super) entry: Option<Money>,
    /// The other price lists, discounts and venues' coupons that may cover it, and when.
    pub(super) offers: Vec<(OfferId, Window)>,
    /// The lowest price that any price list gives it.
    pub(super) sale_price: Money,
    /// The sum of the other offers' depths, in hundredths of a percent.
    pub(super) depth: u32,
    /// Whether its floor price rules a deep cut out.
    pub(super) is_floored: bool,
}

/// How much of `whole` the `part` is, up to all of it.
pub(super) fn share(part: Money, whole: Money) -> Percent {
    Percent(Money(Percent::WHOLE.0.into()).prorate(part.min(whole), whole).0 as u16)
}

/// The most that the discount's rule alone shows it can take off.
pub(super) fn depth_of(discount: &Discount) -> Percent {
    let depth = |tier: &Tier| {
        let of_threshold = |part: i64| share(Money(part), Money(tier.threshold as i64));
        match tier.reduction {
            TierReduction::Amount(amount) => of_threshold(amount.0),
            TierReduction::Percent(percent) if discount.kind.repeats() => {
                Percent((u64::from(percent.0) / tier.threshold) as u16)
            }
            TierReduction::Percent(percent) => percent,
            TierReduction::FreeUnits(free) => of_threshold(free as i64),
            TierReduction::GroupPrice(_) => USUAL_DEPTH,
        }
    };
    discount.tiers.iter().map(depth).max().unwrap_or_default()
}

/// Something that can bring a product an offer that others lack.
#[derive(PartialEq, Eq, Hash)]
enum Feature<'a> {
    Offer(OfferId),
    Category(&'a Category),
    Brand(&'a Label),
    Tag(&'a Label),
}

impl Candidate {
    fn features(&self) -> impl Iterator<Item = Feature<'_>> {
        let classification = &*self.product.classification;
        (self.offers.iter().map(|(offer_id, _)| Feature::Offer(*offer_id)))
            .chain(classification.category.iter().map(Feature::Category))
            .chain(classification.brand.iter().map(Feature::Brand))
            .chain(classification.tags.iter().map(Feature::Tag))
    }

    fn total_depth(&self) -> u32 {
        self.depth + u32::from(share(self.product.price - self.sale_price, self.product.price).0)
    }
}

/// Takes in turn from four rankings: the deepest offers, the cheapest (for fixed amounts), the dearest (for group prices),
/// and those with a feature that no deeper one has.
pub(super) fn likeliest(mut all: Vec<Candidate>) -> Vec<Candidate> {
    if all.len() > MAX_CANDIDATES {
        let chosen = choose(&all);
        let mut indices = 0..;
        all.retain(|_| indices.next().is_some_and(|index| chosen.contains(&index)));
    }
    all.sort_by(|one, other| key(one).cmp(&key(other)));
    all
}

fn key(candidate: &Candidate) -> impl Ord + use<'_> {
    (&candidate.product.seller_id, &candidate.product.product_id)
}

fn choose(all: &[Candidate]) -> BTreeSet<usize> {
    let deepest = ranked(all, |each| (Reverse(each.total_depth()), each.sale_price));
    let cheapest = ranked(all, |each| each.sale_price);
    let dearest = ranked(all, |each| Reverse(each.sale_price));
    let mut seen = HashSet::default();
    let is_different = |index: &usize| {
        let before = seen.len();
        seen.extend(all[*index].features());
        seen.len() > before
    };
    let different = Vec::from_iter(deepest.iter().copied().filter(is_different).take(MAX_CANDIDATES));
    let rankings = [&deepest, &cheapest, &dearest, &different];
    let in_turn = (0..MAX_CANDIDATES).flat_map(|place| rankings.map(|ranking| ranking.get(place))).flatten();
    let mut chosen = BTreeSet::new();
    for index in in_turn {
        if chosen.len() < MAX_CANDIDATES {
            chosen.insert(*index);
        }
    }
    chosen
}

/// Indices into `all`. Ties go by id, so that the order of a scan does not matter.
fn ranked<K: Ord>(all: &[Candidate], rank: impl Fn(&Candidate) -> K) -> Vec<usize> {
    let ranks = all.iter().enumerate().map(|(index, each)| (each.is_floored, rank(each), key(each), index));
    let mut ranks = Vec::from_iter(ranks);
    ranks.sort_unstable();
    ranks.into_iter().map(|(.., index)| index).collect()
}
