//! No two discounts have one product at one instant, nor do a store's discount and a venue's coupon.
//!
//! Partitions' clocks differ, so each pair of offers is compared in the one partition that decided between
//! them, in its log order and from its time onwards: a venue's own discounts at the venue, and every other
//! pair at the seller.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    Discount, DiscountEvent, DiscountId, DiscountRange, OfferId, PartChange, Partition, ProductId,
    ProductSet, ProposalKey, RunState, SellerId, Timestamp, VenueId, VenuePartEvent, Window,
};

use super::store::Store;
use super::{AuditReport, Faults, require};

#[derive(Default)]
pub(super) struct ClaimBook {
    stores: BTreeMap<SellerId, Store>,
    /// Each venue's discounts that have not ended, with their lists.
    venues: BTreeMap<VenueId, BTreeMap<DiscountId, (Discount, ProductSet)>>,
    homes: BTreeMap<DiscountId, Home>,
    proposals: BTreeMap<ProposalKey, Vec<PartChange>>,
    /// The offers that may claim more since the last check.
    grown: BTreeSet<(Home, OfferId)>,
    clocks: BTreeMap<Partition, Timestamp>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    Seller(SellerId),
    Venue(VenueId),
}

impl ClaimBook {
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
        let home = match (discount.venue_id, &discount.seller_id) {
            (Some(venue_id), _) => {
                let discounts = self.venues.entry(venue_id).or_default();
                let list = discounts.remove(&id).map(|(_, list)| list).unwrap_or_default();
                if !has_ended {
                    discounts.insert(id, (discount.clone(), list));
                }
                Home::Venue(venue_id)
            }
            (None, Some(seller_id)) => {
                let store = self.stores.entry(seller_id.clone()).or_default();
                if has_ended {
                    store.end(id.into());
                } else {
                    store.offer(id.into(), None, discount.window, discount.range.has_list());
                }
                Home::Seller(seller_id.clone())
            }
            (None, None) => return faults.note(format!("{id} has neither a seller nor a venue")),
        };
        self.homes.insert(id, home.clone());
        self.grown.insert((home, id.into()));
    }

    fn edit_list(&mut self, id: DiscountId, products: &ProductSet, is_added: bool, faults: &mut Faults) {
        let Some(home) = self.homes.get(&id) else {
            return faults.note(format!("{id} has a list, but was never created"));
        };
        match home {
            Home::Venue(venue_id) => match self.venues.entry(*venue_id).or_default().get_mut(&id) {
                Some((_, list)) if is_added => list.add_all(products),
                Some((_, list)) => list.remove_all(products),
                None => {}
            },
            Home::Seller(seller_id) => {
                let product_ids = products.iter().map(|(_, product_id)| product_id);
                self.stores.entry(seller_id.clone()).or_default().edit_list(id.into(), product_ids, is_added);
            }
        }
        self.grown.insert((home.clone(), id.into()));
    }

    pub fn record(&mut self, event: &VenuePartEvent, faults: &mut Faults) {
        match event {
            VenuePartEvent::Proposed { key, changes } => {
                let is_new = self.proposals.insert(key.clone(), changes.clone()).is_none();
                require!(faults, is_new, "{} is proposed to {} twice", key.id, key.seller_id);
            }
            VenuePartEvent::Settled { key, adopted } => match self.proposals.remove(key) {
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
            .extend(store.offers_of(venue_id).map(|offer_id| (Home::Seller(seller_id.clone()), offer_id)));
    }

    pub fn correct_clock(&mut self, partition: Partition, at: Timestamp) {
        self.clocks.insert(partition, at);
    }

    /// Once an entry is whole, because a venue moves all of its offers in one.
    pub fn check(&mut self, partition: Partition, at: Timestamp, faults: &mut Faults) {
        // What was once past stays past, even if a new owner's clock is behind.
        let now = self.clocks.entry(partition).or_default();
        *now = at.max(*now);
        let to_come = Window::ALWAYS.from(*now);

        let mut clashes = BTreeMap::new();
        for (home, offer_id) in std::mem::take(&mut self.grown) {
            let found = match &home {
                Home::Seller(seller_id) => self.stores[seller_id].clashes(seller_id, offer_id, to_come),
                Home::Venue(venue_id) => self.clashes_within(*venue_id, offer_id, to_come),
            };
            clashes.extend(
                found.into_iter().map(|(other, what)| ((offer_id.min(other), offer_id.max(other)), what)),
            );
        }
        for ((one, other), what) in clashes {
            faults.note(format!("{one} and {other} both have {what} at one time"));
        }
    }

    fn clashes_within(
        &self,
        venue_id: VenueId,
        offer_id: OfferId,
        to_come: Window,
    ) -> Vec<(OfferId, String)> {
        let discounts = &self.venues[&venue_id];
        let Some((own, list)) = offer_id.discount().and_then(|id| discounts.get(&id)) else {
            return Vec::new();
        };
        let clash = |(other, theirs): &(Discount, ProductSet)| {
            if other.id == own.id || !other.window.overlaps(own.window.shared_with(to_come)) {
                return None;
            }
            if [own.range, other.range].contains(&DiscountRange::Venue) {
                return Some((other.id.into(), venue_id.to_string()));
            }
            let shared = list.iter().find(|(seller_id, product_id)| theirs.contains(seller_id, product_id));
            shared.map(|(seller_id, product_id)| (other.id.into(), product_name(seller_id, product_id)))
        };
        discounts.values().filter_map(clash).collect()
    }

    pub fn close(&self, report: &mut AuditReport) {
        let open =
            |key: &ProposalKey| format!("{} awaits {}'s verdict on {}", key.seller_id, key.venue_id, key.id);
        report.unsettled.extend(self.proposals.keys().map(open));
    }
}

pub(super) fn product_name(seller_id: &SellerId, product_id: &ProductId) -> String {
    format!("{seller_id}/{product_id}")
}
