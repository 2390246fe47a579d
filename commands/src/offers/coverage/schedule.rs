//! Which offers a seller's products will be in during a window, for looking ahead. Prices never depend on it.

use tillroll_events::{OfferId, Product, Window};

use super::SellerCoverage;
use super::part::{Offer, PartView};
use crate::offers::discounts::{DiscountAggregate, Discounts};

/// The most offers of each sort that a schedule has, so that reading it stays cheap.
const MAX_OFFERS: usize = 64;

/// The discounts and venues' coupons that may have one seller's products in range during a window.
pub(crate) struct Schedule<'a> {
    coverage: &'a SellerCoverage,
    discounts: &'a Discounts,
    window: Window,
    /// All of the seller's own discounts but the plain ones with lists, which are looked up by product.
    own: Vec<&'a DiscountAggregate>,
    of_venues: Vec<(PartView<'a>, (OfferId, Offer))>,
}

impl SellerCoverage {
    pub(crate) fn schedule<'a>(&'a self, window: Window, discounts: &'a Discounts) -> Schedule<'a> {
        let own = self.store_wide.overlapping(window).chain(self.ranked.overlapping(window));
        let adopted = self.venues.values().map(|membership| PartView::new(&membership.part, None));
        let of_venues = adopted.flat_map(|view| view.offers().map(move |offer| (view, offer)));
        Schedule {
            coverage: self,
            discounts,
            window,
            own: own.take(MAX_OFFERS).map(|discount_id| discounts.existing(discount_id)).collect(),
            of_venues: of_venues
                .filter(|(_, (_, offer))| offer.window.overlaps(window))
                .take(MAX_OFFERS)
                .collect(),
        }
    }
}

impl Schedule<'_> {
    /// How many offers are tested for each product.
    pub(crate) fn size(&self) -> usize {
        self.own.len() + self.of_venues.len()
    }

    /// The offers that the product is in, and when. Only the seller's own discounts have had their matches tested.
    pub(crate) fn of(&self, product: &Product) -> Vec<(OfferId, Window)> {
        let Product { seller_id, product_id, .. } = product;
        let own = self.own.iter().copied().filter(|own| {
            (!own.record.range.has_list() || own.list.contains(seller_id, product_id))
                && own.record.targeting.matches(product)
        });
        let listing = self.coverage.listings.on(product_id, self.window).take(MAX_OFFERS);
        let own = own.chain(listing.map(|discount_id| self.discounts.existing(discount_id)));
        let of_venues = self
            .of_venues
            .iter()
            .filter_map(|(view, offer)| Some((offer.0, view.covered_window(*offer, product_id)?)));
        let all = own.map(|own| (own.record.id.into(), own.record.window)).chain(of_venues);
        all.filter(|(_, window)| window.overlaps(self.window)).collect()
    }
}
