//! The overlap table. Only what is still to come can overlap, so windows are cut to start no earlier than now.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Discount, DiscountId, DiscountRange, OfferId, PartChange, ProductId, ProductSet, ProposalKey, SellerId,
    Timestamp, Window,
};

use super::Store;
use super::part::View;
use crate::{Refusal, Shop};

/// A discount or a venue's coupon that is in the way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub id: OfferId,
    /// Absent when the two clash by being in the same venue.
    pub seller_id: Option<SellerId>,
    /// Empty when the two clash whatever their products.
    pub product_ids: BTreeSet<ProductId>,
}

#[derive(Default)]
pub(crate) struct Conflicts(BTreeMap<(OfferId, Option<SellerId>), BTreeSet<ProductId>>);

impl Conflicts {
    pub(crate) fn add<'a>(
        &mut self,
        offer_id: impl Into<OfferId>,
        seller_id: Option<&SellerId>,
        product_ids: impl IntoIterator<Item = &'a ProductId>,
    ) {
        self.0
            .entry((offer_id.into(), seller_id.cloned()))
            .or_default()
            .extend(product_ids.into_iter().cloned());
    }

    pub(crate) fn merge(&mut self, conflicts: &[Conflict]) {
        for conflict in conflicts {
            self.add(conflict.id, conflict.seller_id.as_ref(), &conflict.product_ids);
        }
    }

    pub(crate) fn into_vec(self) -> Vec<Conflict> {
        self.0
            .into_iter()
            .map(|((id, seller_id), product_ids)| Conflict { id, seller_id, product_ids })
            .collect()
    }

    pub(crate) fn into_result(self) -> Result<(), Refusal> {
        if self.0.is_empty() { Ok(()) } else { Err(Refusal::DiscountOverlap { conflicts: self.into_vec() }) }
    }
}

impl Store {
    fn store_discounts_on(&self, product_id: &ProductId, window: Window) -> impl Iterator<Item = DiscountId> {
        let listed =
            self.by_product.get(product_id).into_iter().flat_map(move |claims| claims.overlapping(window));
        self.store_wide.overlapping(window).chain(listed)
    }
}

fn offers_on(view: View, product_id: &ProductId, window: Window) -> impl Iterator<Item = OfferId> {
    view.claims_on(product_id)
        .filter(move |(_, claimed)| claimed.overlaps(window))
        .map(|(offer_id, _)| offer_id)
}

/// Refuses a store discount, or more products for one, if any other discount or a venue's coupon is in the way.
pub(crate) fn check_store_discount(
    shop: &Shop,
    seller_id: &SellerId,
    discount: &Discount,
    products: &ProductSet,
    now: Timestamp,
) -> Result<(), Refusal> {
    let (store, window, seller) = (shop.claims.store(seller_id), discount.window.from(now), Some(seller_id));
    let venues: Vec<_> = store.venues_during(window).map(|(_, view)| view).collect();
    let mut conflicts = Conflicts::default();
    for other in store.store_wide.overlapping(window) {
        conflicts.add(other, seller, []);
    }
    if discount.range == DiscountRange::Store {
        for other in store.with_lists.overlapping(window) {
            conflicts.add(
                other,
                seller,
                shop.discounts.list_of(other).iter().map(|(_, product_id)| product_id),
            );
        }
        for (view, product_id) in
            venues.iter().flat_map(|view| view.products().into_iter().map(move |id| (view, id)))
        {
            offers_on(*view, product_id, window).for_each(|other| conflicts.add(other, seller, [product_id]));
        }
    }
    for (_, product_id) in products.iter() {
        let in_venues = venues.iter().flat_map(|view| offers_on(*view, product_id, window));
        for other in store.store_discounts_on(product_id, window).map(OfferId::from).chain(in_venues) {
            conflicts.add(other, seller, [product_id]);
        }
    }
    conflicts.0.retain(|(other, _), _| *other != discount.id.into());
    conflicts.into_result()
}

/// Whether the change may give the offer a product, or a time, that it did not have.
fn may_widen(change: &PartChange, offer: OfferId) -> bool {
    match change {
        PartChange::Window(_) | PartChange::Enrol { .. } => true,
        PartChange::Offer { offer_id, .. } | PartChange::List { offer_id, .. } => *offer_id == offer,
        _ => false,
    }
}

/// What is in the way of what the changes claim on these products. The venue has checked its offers against each other.
pub(super) fn venue_conflicts(
    store: &Store,
    key: &ProposalKey,
    changes: &[PartChange],
    proposed: View,
    products: &BTreeSet<&ProductId>,
    now: Timestamp,
) -> Conflicts {
    let is_discount = |offer_id: &OfferId| matches!(offer_id, OfferId::Discount(_));
    let widened =
        proposed.offers().filter(|(offer_id, _)| changes.iter().any(|change| may_widen(change, *offer_id)));
    let mut conflicts = Conflicts::default();
    for (offer_id, offer) in widened {
        // A venue's coupon clashes with store discounts only.
        let others = store.venues_during(offer.window.from(now));
        let others: Vec<_> =
            others.filter(|(other, _)| *other != key.venue_id && is_discount(&offer_id)).collect();
        for &product_id in products {
            let Some(window) = proposed.claim((offer_id, offer), product_id) else { continue };
            let window = window.from(now);
            let in_venues =
                others.iter().flat_map(|(_, view)| offers_on(*view, product_id, window)).filter(is_discount);
            for other in store.store_discounts_on(product_id, window).map(OfferId::from).chain(in_venues) {
                conflicts.add(other, Some(&key.seller_id), [product_id]);
            }
        }
    }
    conflicts
}
