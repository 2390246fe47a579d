//! Checks that no two plain discounts cover one product at the same instant, nor do a store's plain discount and a
//! venue's coupon.
//!
//! Partitions' clocks differ, so each pair of offers is compared in the one partition that decided between them, in its
//! log order and from its time onwards. A venue's own discounts are compared at the venue, and every other pair at the
//! seller.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    Discount, DiscountEvent, DiscountId, DiscountRange, Layer, OfferId, PartChange, Partition, ProductId,
    ProductSet, ProposalKey, RunState, SellerId, Targeting, Timestamp, VenueId, VenuePartEvent, Window,
};

use super::seller_offers::{OfferScope, SellerOffers};
use super::{AuditReport, Faults, require};

#[derive(Default)]
pub(super) struct CoverageChecker {
    stores: BTreeMap<SellerId, SellerOffers>,
    /// Each venue's discounts that have not ended, with their lists.
    venues: BTreeMap<VenueId, BTreeMap<DiscountId, (Discount, ProductSet)>>,
    scopes: BTreeMap<DiscountId, Scope>,
    proposals: BTreeMap<ProposalKey, Vec<PartChange>>,
    /// The offers whose coverage may have grown since the last check.
    grown: BTreeSet<(Scope, OfferId)>,
    clocks: BTreeMap<Partition, Timestamp>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Seller(SellerId),
    Venue(VenueId),
}

impl CoverageChecker {
    pub fn record_discount(&mut self, event: &DiscountEvent, faults: &mut Faults) {
        match event {
            DiscountEvent::Changed { discount, .. } => self.save(discount, faults),
            DiscountEvent::Listed { discount_id, products } => {
                self.edit_list(*discount_id, products, true, faults)
            }
            DiscountEvent::Unlisted { discount_id, products } => {
                self.edit_list(*discount_id, products, false, faults)
            }
            DiscountEvent::Covered(_) | DiscountEvent::Compared { .. } => {}
        }
    }

    fn save(&mut self, discount: &Discount, faults: &mut Faults) {
        let (id, has_ended) = (discount.id, discount.state == RunState::Ended);
        let scope = match (discount.venue_id, &discount.seller_id) {
            (Some(venue_id), _) => {
                let discounts = self.venues.entry(venue_id).or_default();
                let list = discounts.remove(&id).map(|(_, list)| list).unwrap_or_default();
                if !has_ended {
                    discounts.insert(id, (discount.clone(), list));
                }
                Scope::Venue(venue_id)
            }
            (None, Some(seller_id)) => {
                let store = self.stores.entry(seller_id.clone()).or_default();
                if has_ended {
                    store.end(id.into());
                } else {
                    let (has_list, may_overlap) = (discount.range.has_list(), may_overlap(discount));
                    let scope = OfferScope { venue_id: None, window: discount.window, has_list, may_overlap };
                    store.offer(id.into(), scope);
                }
                Scope::Seller(seller_id.clone())
            }
            (None, None) if discount.range == DiscountRange::Platform => return,
            (None, None) => return faults.note(format!("{id} has neither a seller nor a venue")),
        };
        self.scopes.insert(id, scope.clone());
        self.grown.insert((scope, id.into()));
    }

    fn edit_list(&mut self, id: DiscountId, products: &ProductSet, is_added: bool, faults: &mut Faults) {
        let Some(scope) = self.scopes.get(&id) else {
            return faults.note(format!("{id} has a list, but was never created"));
        };
        match scope {
            Scope::Venue(venue_id) => match self.venues.entry(*venue_id).or_default().get_mut(&id) {
                Some((_, list)) if is_added => list.add_all(products),
                Some((_, list)) => list.remove_all(products),
                None => {}
            },
            Scope::Seller(seller_id) => {
                let product_ids = products.iter().map(|(_, product_id)| product_id);
                self.stores.entry(seller_id.clone()).or_default().edit_list(id.into(), product_ids, is_added);
            }
        }
        self.grown.insert((scope.clone(), id.into()));
    }

    pub fn record(&mut self, event: &VenuePartEvent, faults: &mut Faults) {
        match event {
            VenuePartEvent::Proposed { key, changes } => {
                let is_new = self.proposals.insert(key.clone(), changes.clone()).is_none();
                require!(faults, is_new, "{} is proposed to {} twice", key.id, key.seller_id);
            }
            VenuePartEvent::Decided { key, adopted } => match self.proposals.remove(key) {
                Some(changes) if *adopted => self.adopt(key.venue_id, &key.seller_id, &changes),
                Some(_) => {}
                None => {
                    faults.note(format!("{} is settled while it is not open at {}", key.id, key.seller_id))
                }
            },
            VenuePartEvent::Narrowed { venue_id, seller_id, changes } => {
                self.adopt(*venue_id, seller_id, changes)
            }
        }
    }

    fn adopt(&mut self, venue_id: VenueId, seller_id: &SellerId, changes: &[PartChange]) {
        let store = self.stores.entry(seller_id.clone()).or_default();
        changes.iter().for_each(|change| store.change_part(venue_id, change));
        self.grown
            .extend(store.offers_of(venue_id).map(|offer_id| (Scope::Seller(seller_id.clone()), offer_id)));
    }

    pub fn correct_clock(&mut self, partition: Partition, at: Timestamp) {
        self.clocks.insert(partition, at);
    }

    /// Looks for overlaps. Call it after a whole entry, because a venue moves all of its offers in one entry.
    pub fn check(&mut self, partition: Partition, at: Timestamp, faults: &mut Faults) {
        // Time never goes back here, even if a new owner's clock is behind.
        let now = self.clocks.entry(partition).or_default();
        *now = at.max(*now);
        let future = Window::ALWAYS.from(*now);

        let mut overlaps = BTreeMap::new();
        for (scope, offer_id) in std::mem::take(&mut self.grown) {
            let found = match &scope {
                Scope::Seller(seller_id) => self.stores[seller_id].overlaps_of(seller_id, offer_id, future),
                Scope::Venue(venue_id) => self.overlaps_within(*venue_id, offer_id, future),
            };
            overlaps.extend(
                found.into_iter().map(|(other, what)| ((offer_id.min(other), offer_id.max(other)), what)),
            );
        }
        for ((one, other), what) in overlaps {
            faults.note(format!("{one} and {other} both have {what} at one time"));
        }
    }

    fn overlaps_within(
        &self,
        venue_id: VenueId,
        offer_id: OfferId,
        future: Window,
    ) -> Vec<(OfferId, String)> {
        let discounts = &self.venues[&venue_id];
        let Some((own, list)) = offer_id.discount().and_then(|id| discounts.get(&id)) else {
            return Vec::new();
        };
        let overlap = |(other, theirs): &(Discount, ProductSet)| {
            if may_overlap(own) || may_overlap(other) {
                return None;
            }
            if other.id == own.id || !other.window.overlaps(own.window.shared_with(future)) {
                return None;
            }
            if [own.range, other.range].contains(&DiscountRange::Venue) {
                return Some((other.id.into(), venue_id.to_string()));
            }
            let shared = list.iter().find(|(seller_id, product_id)| theirs.contains(seller_id, product_id));
            shared.map(|(seller_id, product_id)| (other.id.into(), product_name(seller_id, product_id)))
        };
        discounts.values().filter_map(overlap).collect()
    }

    pub fn close(&self, report: &mut AuditReport) {
        let open =
            |key: &ProposalKey| format!("{} awaits {}'s decision on {}", key.seller_id, key.venue_id, key.id);
        report.pending.extend(self.proposals.keys().map(open));
    }
}

/// Whether a store's or a venue's discount is not plain.
fn may_overlap(discount: &Discount) -> bool {
    discount.layer > Layer::FIRST || *discount.targeting != Targeting::default()
}

pub(super) fn product_name(seller_id: &SellerId, product_id: &ProductId) -> String {
    format!("{seller_id}/{product_id}")
}
