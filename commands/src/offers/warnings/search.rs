//! The search for a draft's deepest cut and its rivals. It prices a bounded number of products, instants and carts with
//! the draft put among the facts, so every cut that it reports is a real price, though it may miss a deeper one.

use tillroll_events::{AppliedOffer, OfferId, Percent, Price, ProductSet, Timestamp};

use super::candidates::Candidate;
use super::coupons::{self, StackingCoupon, find_coupons};
use super::cuts::{self, is_deeper};
use super::draft::Draft;
use super::rivals::Rivals;
use super::scan::{GetPlatformOutline, find_candidates};
use super::{Cut, StackedOffer, Warning, WarningCode, instants};
use crate::offers::pricing::{Effect, Facts, Gatherer, Offer, OfferedProduct, Step, Terms};
use crate::{Refusal, Saga, World};

/// The work of a search. Pricing one cart with one offer is one step.
const MAX_STEPS: usize = 60_000;
/// How many carts a product is tried in at one instant, however much or little work is left for it.
const MIN_CARTS: usize = 2;
const MAX_CARTS: usize = 48;
const MAX_GIFTS: usize = 64;

pub(super) async fn search(saga: &mut Saga<'_, impl World>, draft: &Draft) -> Result<Vec<Warning>, Refusal> {
    let Some(window) = draft.window() else { return Ok(Vec::new()) };
    let outline = saga.query(GetPlatformOutline { window }).await?;
    let window = window.from(outline.now);
    let candidates = find_candidates(saga, draft, window, &outline).await?;
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let mut coupons = find_coupons(saga, &candidates, window, outline.partitions).await?;
    // A cart takes one coupon in each step, so another in a draft coupon's step could only shut the draft out.
    coupons.retain(|StackingCoupon { offer, .. }| {
        !draft.has(offer.id()) && draft.offers.iter().any(|own| own.step() != offer.step())
    });

    let instants = instants::likeliest(draft, &candidates, &coupons);
    let steps_each = MAX_STEPS / (instants.len() * candidates.len()).max(1);
    let (mut rivals, mut deepest) = (Rivals::default(), None::<(Timestamp, Price)>);
    for at in instants {
        let present =
            Vec::from_iter(candidates.iter().enumerate().filter(|(_, each)| each.window.contains(at)));
        let products =
            present.iter().map(|(_, each)| (&each.product.seller_id, &each.product.product_id)).collect();
        let mut facts = gather(saga, draft, &products, at).await?;
        for (index, candidate) in present {
            let open = coupons.iter().filter(|coupon| coupon.offer.window().contains(at));
            let Some(offered) = put_in_range(&mut facts, draft, (index, candidate), open, at) else {
                continue;
            };
            rivals.note(draft, &facts, &offered);
            if candidate.is_floored {
                continue;
            }
            let offers = offered.in_range.len() + 1;
            let found =
                cuts::deepest(draft, &facts, &offered, (steps_each / offers).clamp(MIN_CARTS, MAX_CARTS));
            if let Some(price) =
                found.filter(|price| deepest.as_ref().is_none_or(|(_, other)| is_deeper(price, other)))
            {
                deepest = Some((at, price));
            }
        }
    }

    let limit = saga.settings().rules.deepest_store_discount;
    // The limit is rounded as a percentage is, so that an offer of just that much does not pass it by half a cent.
    let too_deep = deepest.filter(|(_, price)| price.discount > limit.of(price.subtotal));
    let cut = too_deep.map(|(at, price)| deep_cut(draft, &coupons, at, price));
    Ok(cut.into_iter().chain(rivals.into_warnings()).collect())
}

/// The facts at that instant, with the draft's price lists and discounts in place of their saved versions.
async fn gather(
    saga: &mut Saga<'_, impl World>,
    draft: &Draft,
    products: &ProductSet,
    at: Timestamp,
) -> Result<Facts, Refusal> {
    let mut gatherer = Gatherer::new(saga, Some(at), None, &[]);
    gatherer.products(products).await?;
    gatherer.discounts().await?;
    let own = draft.offers.iter().filter(|offer| !is_coupon(offer));
    gatherer.facts.offers.extend(own.map(|offer| (offer.id(), offer.clone())));
    // A discount that only gives a gift takes its layer while the gift is in stock.
    let tiers = gatherer.facts.offers.values().flat_map(|offer| match offer.effect() {
        Effect::Tiers { tiers, .. } => tiers,
        Effect::SalePrice { .. } | Effect::Once { .. } => &[],
    });
    let gifts = tiers.flat_map(|tier| tier.gifts.iter());
    let gifts = gifts.filter(|(seller_id, product_id)| !products.contains(seller_id, product_id));
    let gifts = ProductSet::from_iter(gifts.take(MAX_GIFTS));
    gatherer.gifts(&gifts).await?;
    // With no shipping to lose, the coupons that take the most off are chosen.
    gatherer.facts.shipping_rules.clear();
    Ok(gatherer.facts)
}

fn is_coupon(offer: &Offer) -> bool {
    offer.step() >= Step::SellerCoupons
}

/// Puts the candidate in the range of the draft and of its deepest coupons, and gives the buyer those coupons.
fn put_in_range<'a>(
    facts: &mut Facts,
    draft: &Draft,
    (index, candidate): (usize, &Candidate),
    coupons: impl Iterator<Item = &'a StackingCoupon>,
    at: Timestamp,
) -> Option<OfferedProduct> {
    let offered =
        facts.products.get_mut(&candidate.product.seller_id)?.get_mut(&candidate.product.product_id)?;
    offered.in_range.retain(|offer_id| !draft.has(*offer_id));
    offered.entries.retain(|(list_id, _)| !draft.has((*list_id).into()));
    let own = Vec::from_iter(draft.offers.iter().filter(|offer| offer.window().contains(at)));
    for offer in &own {
        offered.in_range.push(offer.id());
        if let Terms::PriceList(list) = &offer.terms {
            offered.entries.extend(candidate.entry.map(|price| (list.id, price)));
        }
    }

    let covering =
        coupons.filter(|coupon| coupon.covered.binary_search(&index).is_ok() || coupon.offer.covers(offered));
    let mut held = coupons::deepest(covering.map(|coupon| &coupon.offer).collect(), candidate.sale_price);
    held.extend(own.into_iter().filter(|offer| is_coupon(offer)).cloned());
    offered.in_range.retain(|offer_id| offer_id.coupon().is_none());
    offered.in_range.extend(held.iter().map(Offer::id));
    facts.claimed_coupons = held;
    Some(offered.clone())
}

fn deep_cut(draft: &Draft, coupons: &[StackingCoupon], at: Timestamp, price: Price) -> Warning {
    let Price { currency, subtotal, discount, lines, applied, segments, .. } = price;
    let is_hidden = |id: OfferId| coupons.iter().any(|coupon| coupon.is_hidden && coupon.offer.id() == id);
    let stacked = |AppliedOffer { id, kind, name, amount, .. }| StackedOffer {
        id: (!is_hidden(id) && (draft.is_saved || !draft.has(id))).then_some(id),
        kind,
        name: (!is_hidden(id)).then_some(name),
        amount,
    };
    let offers = Vec::from_iter(applied.into_iter().filter(|applied| !applied.amount.is_zero()).map(stacked));
    let hundredths = (discount.0 as u64 * u64::from(Percent::WHOLE.0)).div_ceil(subtotal.0 as u64);
    let (percent_off, line) = (Percent(hundredths as u16).as_f64(), &lines[0]);
    let stack = if offers.len() > 1 {
        format!("{} offers together take", offers.len())
    } else {
        "this offer takes".into()
    };
    let detail = format!(
        "At {at}, {stack} {percent_off}% off {} of seller {}'s {}: {} becomes {}.",
        line.quantity,
        line.seller_id,
        line.product_id,
        currency.major_units(subtotal),
        currency.major_units(subtotal - discount),
    );
    let cut = Some(Cut { at, quantity: line.quantity, segments, subtotal, discount, percent_off, offers });
    Warning { cut, ..Warning::new(WarningCode::DeepCut, detail).about(&line.seller_id, &line.product_id) }
}
