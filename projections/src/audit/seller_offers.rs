//! The offers on one seller's products, as that seller's partition has logged them.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{OfferId, PartChange, ProductId, SellerId, Slot, VenueId, Window};

use super::coverage::product_name;

#[derive(Default)]
pub(super) struct SellerOffers {
    offers: BTreeMap<OfferId, Offer>,
    parts: BTreeMap<VenueId, Part>,
}

/// What a seller's partition is told of an offer, apart from its list.
#[derive(Clone, Copy)]
pub(super) struct OfferScope {
    pub venue_id: Option<VenueId>,
    pub window: Window,
    pub has_list: bool,
    pub may_overlap: bool,
}

struct Offer {
    venue_id: Option<VenueId>,
    window: Window,
    /// Such an offer is still followed, because an edit can bring it under the overlap rule.
    may_overlap: bool,
    /// Without a list, the offer covers what is enrolled in its venue, or the whole store if it has no venue.
    list: Option<BTreeSet<ProductId>>,
}

#[derive(Default)]
struct Part {
    window: Window,
    slots: BTreeMap<ProductId, Slot>,
}

impl SellerOffers {
    /// Adds the offer, or changes it. Its list is kept, if it still has one.
    pub fn offer(&mut self, offer_id: OfferId, scope: OfferScope) {
        let OfferScope { venue_id, window, has_list, may_overlap } = scope;
        let kept = self.offers.remove(&offer_id).and_then(|before| before.list);
        let list = has_list.then(|| kept.unwrap_or_default());
        self.offers.insert(offer_id, Offer { venue_id, window, may_overlap, list });
    }

    pub fn end(&mut self, offer_id: OfferId) {
        self.offers.remove(&offer_id);
    }

    pub fn edit_list<'a>(
        &mut self,
        offer_id: OfferId,
        products: impl IntoIterator<Item = &'a ProductId>,
        is_added: bool,
    ) {
        let Some(Offer { list: Some(list), .. }) = self.offers.get_mut(&offer_id) else { return };
        for product_id in products {
            if is_added {
                list.insert(product_id.clone());
            } else {
                list.remove(product_id);
            }
        }
    }

    pub fn offers_of(&self, venue_id: VenueId) -> impl Iterator<Item = OfferId> {
        self.offers.iter().filter(move |(_, offer)| offer.venue_id == Some(venue_id)).map(|(id, _)| *id)
    }

    pub fn change_part(&mut self, venue_id: VenueId, change: &PartChange) {
        let part = self.parts.entry(venue_id).or_default();
        match change {
            PartChange::Window(window) => part.window = *window,
            &PartChange::Offer { offer_id, window, has_list, may_overlap } => {
                self.offer(offer_id, OfferScope { venue_id: Some(venue_id), window, has_list, may_overlap })
            }
            PartChange::EndOffer(offer_id) => self.end(*offer_id),
            PartChange::Enrol { slot, products } => {
                part.slots.extend(products.iter().map(|product_id| (product_id.clone(), *slot)));
            }
            PartChange::Withdraw(products) => {
                products.iter().for_each(|product_id| _ = part.slots.remove(product_id));
                for offer_id in Vec::from_iter(self.offers_of(venue_id)) {
                    self.edit_list(offer_id, products, false);
                }
            }
            PartChange::List { offer_id, products } => self.edit_list(*offer_id, products, true),
            PartChange::Unlist { offer_id, products } => self.edit_list(*offer_id, products, false),
            PartChange::Gifts { .. } | PartChange::Approve(_) => {}
            PartChange::Close => {
                self.parts.remove(&venue_id);
                self.offers.retain(|_, offer| offer.venue_id != Some(venue_id));
            }
        }
    }

    /// The offers that wrongly share a product with this one during the window, each with one shared product.
    pub fn overlaps_of(
        &self,
        seller_id: &SellerId,
        offer_id: OfferId,
        during: Window,
    ) -> Vec<(OfferId, String)> {
        let Some(own) = self.offers.get(&offer_id).filter(|own| !own.may_overlap) else { return Vec::new() };
        let overlap = |(&other_id, other): (&OfferId, &Offer)| {
            let must_not_overlap = match (own.venue_id, other.venue_id) {
                (Some(ours), Some(theirs)) => {
                    ours != theirs && offer_id.coupon().or(other_id.coupon()).is_none()
                }
                _ => offer_id != other_id,
            };
            let both = own.window.shared_with(other.window).shared_with(during);
            if !must_not_overlap || other.may_overlap || both.is_empty() {
                return None;
            }
            let Some(mut products) = self.products_of(own).or_else(|| self.products_of(other)) else {
                return Some((other_id, format!("all of {seller_id}")));
            };
            let is_shared = |product_id: &&ProductId| {
                let times = self.time_on(own, product_id).zip(self.time_on(other, product_id));
                times.is_some_and(|(ours, theirs)| ours.shared_with(theirs).overlaps(both))
            };
            products.find(is_shared).map(|product_id| (other_id, product_name(seller_id, product_id)))
        };
        self.offers.iter().filter_map(overlap).collect()
    }

    /// The products that the offer may cover, or `None` for the whole store.
    fn products_of<'a>(&'a self, offer: &'a Offer) -> Option<Box<dyn Iterator<Item = &'a ProductId> + 'a>> {
        match &offer.list {
            Some(list) => Some(Box::new(list.iter())),
            None => Some(Box::new(self.parts.get(&offer.venue_id?)?.slots.keys())),
        }
    }

    /// When the offer covers the product, before the offer's own window is considered.
    fn time_on(&self, offer: &Offer, product_id: &ProductId) -> Option<Window> {
        match (&offer.list, offer.venue_id) {
            (Some(list), _) => list.contains(product_id).then_some(Window::ALWAYS),
            (None, Some(venue_id)) => {
                let part = self.parts.get(&venue_id)?;
                Some(part.slots.get(product_id)?.times(part.window))
            }
            (None, None) => Some(Window::ALWAYS),
        }
    }
}
