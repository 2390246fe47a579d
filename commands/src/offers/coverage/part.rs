//! A seller's copy of its part of one venue: the venue's offers, and the seller's own products in them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{DiscountId, OfferId, PartChange, ProductId, Slot, Window};

use super::product_list::ProductList;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Offer {
    pub(super) window: Window,
    pub(super) has_list: bool,
    pub(super) may_overlap: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct VenuePart {
    venue_window: Window,
    offers: BTreeMap<OfferId, Offer>,
    /// Contains every offer's window, so that a venue of another week is skipped with one comparison.
    span: Option<Window>,
    enrolled: BTreeMap<ProductId, Slot>,
    lists: BTreeMap<OfferId, BTreeSet<ProductId>>,
    gifts: BTreeMap<DiscountId, BTreeSet<ProductId>>,
    /// In an overlay, the offers whose lists replace the old ones instead of adding to them.
    relisted: BTreeSet<OfferId>,
}

impl VenuePart {
    /// An overlay with the offers as the changes would leave them, and only the products that the changes name. It is
    /// read through a [`PartView`], so the cost of a change depends on its own size and not on the venue's.
    pub(super) fn proposed(&self, changes: &[PartChange]) -> Self {
        let mut overlay = Self {
            venue_window: self.venue_window,
            offers: self.offers.clone(),
            span: self.span,
            ..Self::default()
        };
        for change in changes {
            overlay.apply(change);
            if let PartChange::EndOffer(offer_id) = change {
                overlay.relisted.insert(*offer_id);
            }
        }
        overlay
    }

    pub(super) fn apply(&mut self, change: &PartChange) {
        match change {
            PartChange::Window(window) => self.venue_window = *window,
            &PartChange::Offer { offer_id, window, has_list, may_overlap } => {
                self.offers.insert(offer_id, Offer { window, has_list, may_overlap });
                let Window { starts_at, ends_at } = self.span.unwrap_or(window);
                self.span = Some(Window {
                    starts_at: starts_at.min(window.starts_at),
                    ends_at: ends_at.max(window.ends_at),
                });
            }
            PartChange::EndOffer(offer_id) => {
                self.offers.remove(offer_id);
                self.lists.remove(offer_id);
                self.gifts.retain(|discount_id, _| OfferId::from(*discount_id) != *offer_id);
            }
            PartChange::Enrol { slot, products } => {
                self.enrolled.extend(products.iter().map(|product_id| (product_id.clone(), *slot)));
            }
            PartChange::Withdraw(products) => {
                for product_id in products {
                    self.enrolled.remove(product_id);
                    self.lists.values_mut().for_each(|list| _ = list.remove(product_id));
                }
            }
            PartChange::List { offer_id, products } => {
                self.lists.entry(*offer_id).or_default().extend(products.iter().cloned());
            }
            PartChange::Unlist { offer_id, products } => {
                let list = self.lists.entry(*offer_id).or_default();
                products.iter().for_each(|product_id| _ = list.remove(product_id));
            }
            PartChange::Gifts { discount_id, products } => {
                _ = self.gifts.insert(*discount_id, products.clone())
            }
            PartChange::Approve(_) => {}
            PartChange::Close => *self = Self::default(),
        }
    }

    fn product_lists(&self) -> impl Iterator<Item = ProductList<'_>> {
        self.lists.values().map(ProductList::Listed).chain([ProductList::Enrolled(&self.enrolled)])
    }

    pub(super) fn giving(&self, product_id: &ProductId) -> impl Iterator<Item = DiscountId> {
        self.gifts.iter().filter(|(_, gifts)| gifts.contains(product_id)).map(|(discount_id, _)| *discount_id)
    }
}

/// A seller's part of a venue as it is, or as a proposal would make it.
#[derive(Clone, Copy)]
pub(super) struct PartView<'a> {
    base: &'a VenuePart,
    top: &'a VenuePart,
}

impl<'a> PartView<'a> {
    pub(super) fn new(base: &'a VenuePart, overlay: Option<&'a VenuePart>) -> Self {
        Self { base, top: overlay.unwrap_or(base) }
    }

    pub(super) fn is_active_during(self, window: Window) -> bool {
        self.top.span.is_some_and(|span| span.overlaps(window))
            && self.top.offers.values().any(|offer| offer.window.overlaps(window))
    }

    fn parts(self) -> impl Iterator<Item = &'a VenuePart> {
        [self.top].into_iter().chain(Some(self.base).filter(|base| !std::ptr::eq(*base, self.top)))
    }

    /// All the lists of products. One product may be on several.
    pub(super) fn product_lists(self) -> impl Iterator<Item = ProductList<'a>> {
        self.parts().flat_map(VenuePart::product_lists)
    }

    /// The products that the proposal names.
    pub(super) fn proposed_lists(self) -> Vec<ProductList<'a>> {
        self.top.product_lists().collect()
    }

    /// The products that the offer may cover.
    pub(super) fn lists_of(self, (offer_id, offer): (OfferId, Offer)) -> Vec<ProductList<'a>> {
        let list_in = |part: &'a VenuePart| match offer.has_list {
            true => part.lists.get(&offer_id).map(ProductList::Listed),
            false => Some(ProductList::Enrolled(&part.enrolled)),
        };
        self.parts().filter_map(list_in).collect()
    }

    pub(super) fn offers(self) -> impl Iterator<Item = (OfferId, Offer)> {
        self.top.offers.iter().map(|(offer_id, offer)| (*offer_id, *offer))
    }

    /// When the offer covers the product, if it ever does.
    pub(super) fn covered_window(
        self,
        (offer_id, offer): (OfferId, Offer),
        product_id: &ProductId,
    ) -> Option<Window> {
        if offer.has_list {
            let lists_it =
                |part: &VenuePart| part.lists.get(&offer_id).is_some_and(|list| list.contains(product_id));
            let keeps_old_list = !self.top.relisted.contains(&offer_id);
            return (lists_it(self.top) || keeps_old_list && lists_it(self.base)).then_some(offer.window);
        }
        let slot = self.top.enrolled.get(product_id).or_else(|| self.base.enrolled.get(product_id))?;
        Some(slot.times(self.top.venue_window).shared_with(offer.window))
    }

    /// The offers that the overlap rule applies to: plain discounts, and coupons.
    pub(super) fn exclusive_offers(self) -> impl Iterator<Item = (OfferId, Offer)> {
        self.offers().filter(|(_, offer)| !offer.may_overlap)
    }

    /// Each of those offers that covers the product, and when.
    pub(super) fn offers_covering(self, product_id: &ProductId) -> impl Iterator<Item = (OfferId, Window)> {
        self.exclusive_offers()
            .filter_map(move |offer| Some((offer.0, self.covered_window(offer, product_id)?)))
    }
}
