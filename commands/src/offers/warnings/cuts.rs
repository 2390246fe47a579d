//! Finding the cart of one product from which the most comes off. A cut is deepest where a threshold is just reached.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use tillroll_events::{Money, OfferKind, Price, Reduction, Segments, ThresholdOn};

use super::draft::Draft;
use crate::offers::pricing::{Cart, CartLine, Effect, Facts, Offer, OfferedProduct, Step, price};

/// Whether `price` takes a larger part off than `other`.
pub(super) fn is_deeper(price: &Price, other: &Price) -> bool {
    let times = |one: Money, other: Money| i128::from(one.0) * i128::from(other.0);
    times(price.discount, other.subtotal) > times(other.discount, price.subtotal)
}

/// The deepest of at most `max_carts` carts for each audience, among those to which the draft applies. `facts` have the
/// draft in them, and the buyer's coupons. The price's `segments` are those of the offers that it applies.
pub(super) fn deepest(
    draft: &Draft,
    facts: &Facts,
    offered: &OfferedProduct,
    max_carts: usize,
) -> Option<Price> {
    let discounts = facts.offers_on(offered).filter(|offer| offer.refusal.is_none());
    let mut offers = Vec::from_iter(discounts.chain(&facts.claimed_coupons));
    offers.sort_by_key(|offer| !draft.has(offer.id()));

    // A buyer in every segment may get an offer that shuts the draft out, so another is in none of those offers'.
    let own_steps =
        Vec::from_iter(offers.iter().filter(|offer| draft.has(offer.id())).map(|offer| offer.step()));
    let can_stack = |offer: &Offer| draft.has(offer.id()) || !own_steps.contains(&offer.step());
    let audiences = BTreeSet::from([segments_of(&offers, |_| true), segments_of(&offers, can_stack)]);

    let mut deepest = None::<Price>;
    for segments in audiences {
        let usable = offers.iter().copied().filter(|offer| offer.refusal_for(&segments).is_none()).collect();
        let carts = Carts { facts, offered, offers: usable, segments };
        for price in carts.prices(max_carts) {
            let has_draft =
                price.applied.iter().any(|applied| draft.has(applied.id) && !applied.amount.is_zero());
            if has_draft && deepest.as_ref().is_none_or(|other| is_deeper(&price, other)) {
                deepest = Some(price);
            }
        }
    }
    deepest.map(|price| {
        let is_applied = |offer: &Offer| price.applied.iter().any(|applied| applied.id == offer.id());
        let segments = &segments_of(&offers, is_applied) & &price.segments;
        Price { segments, ..price }
    })
}

fn segments_of(offers: &[&Offer], keep: impl Fn(&Offer) -> bool) -> Segments {
    offers.iter().filter(|offer| keep(offer)).flat_map(|offer| &offer.targeting().segments).cloned().collect()
}

/// One buyer's carts of one product.
struct Carts<'a> {
    facts: &'a Facts,
    offered: &'a OfferedProduct,
    /// The draft's come first, so that their thresholds are tried first.
    offers: Vec<&'a Offer>,
    segments: Segments,
}

impl Carts<'_> {
    /// Starts with one unit. Each price shows which quantities to try next.
    fn prices(&self, max_carts: usize) -> Vec<Price> {
        let (mut quantities, mut prices) = (IndexSet::from([1]), Vec::new());
        for index in 0..max_carts {
            let Some(&quantity) = quantities.get_index(index) else { break };
            let Some(price) = self.price(quantity) else { continue };
            let next = self.offers.iter().flat_map(|offer| self.quantities_for(offer, quantity, &price));
            quantities.extend(next.filter(|next| *next > quantity));
            prices.push(price);
        }
        prices
    }

    /// A cart has no price if it is too costly, or has several of a product that is owned once.
    fn price(&self, quantity: u64) -> Option<Price> {
        let product = &self.offered.product;
        let line = CartLine {
            seller_id: product.seller_id.clone(),
            product_id: product.product_id.clone(),
            quantity,
        };
        let cart = Cart {
            lines: vec![line],
            segments: self.segments.clone(),
            best_coupons: true,
            ..Cart::default()
        };
        price(&cart, self.facts).ok().map(|quote| quote.price)
    }

    /// The quantities that would just reach the offer's thresholds, if each unit cost what it does in this cart.
    fn quantities_for(&self, offer: &Offer, quantity: u64, price: &Price) -> Vec<u64> {
        let cost_after = |kinds: &[OfferKind]| {
            let applied = price.applied.iter().filter(|applied| kinds.contains(&applied.kind));
            price.subtotal - applied.map(|applied| applied.amount).sum()
        };
        let reaching = |threshold: Money, cost: Money| {
            let units = (threshold.0 as u128 * u128::from(quantity)).div_ceil(cost.0.max(1) as u128);
            u64::try_from(units).ok().filter(|_| !cost.is_zero())
        };
        let sale_cost = cost_after(&[OfferKind::PriceList]);
        match offer.effect() {
            Effect::SalePrice { .. } => Vec::new(),
            Effect::Tiers { kind, tiers } => {
                let just_reaching = |threshold: u64| match (kind.counts_units(), kind.repeats()) {
                    (true, true) => quantity.checked_next_multiple_of(threshold),
                    (true, false) => Some(threshold),
                    // At the next multiple, less of the cart may be left over.
                    (false, true) => {
                        reaching(Money(((sale_cost.0 as u64 / threshold + 1) * threshold) as i64), sale_cost)
                    }
                    (false, false) => reaching(Money(threshold as i64), sale_cost),
                };
                tiers.iter().rev().filter_map(|tier| just_reaching(tier.threshold)).collect()
            }
            Effect::Once { threshold, threshold_on: ThresholdOn::ItemPrices, .. } => {
                Vec::from_iter(reaching(threshold, sale_cost))
            }
            Effect::Once { threshold, threshold_on: ThresholdOn::Remaining, .. } => {
                let cost = cost_after(&[OfferKind::PriceList, OfferKind::Discount]);
                // A platform coupon's threshold is tested after a seller's coupon has come off.
                let earlier = self.offers.iter().filter(|other| {
                    (other.step(), offer.step()) == (Step::SellerCoupons, Step::PlatformCoupons)
                });
                let after = earlier.filter_map(|earlier| match earlier.effect() {
                    Effect::Once { reduction: Reduction::Amount(amount), .. } => {
                        reaching(threshold + amount, cost)
                    }
                    Effect::Once { reduction: Reduction::Percent(percent), max_off, .. } => {
                        let capped = max_off.and_then(|most| reaching(threshold + most, cost));
                        reaching(threshold, cost - percent.of(cost)).into_iter().chain(capped).min()
                    }
                    Effect::SalePrice { .. } | Effect::Tiers { .. } => None,
                });
                reaching(threshold, cost).into_iter().chain(after).collect()
            }
        }
    }
}
