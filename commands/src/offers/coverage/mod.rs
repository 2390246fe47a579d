//! Which offers cover each of a seller's products, and when.
//!
//! At any instant a product is in at most one discount. The seller's partition checks that for every discount on its
//! products, wherever the discount lives, so the rule holds however requests race.

mod listings;
mod overlap;
mod part;
mod product_list;
mod proposals;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    CouponId, Discount, DiscountId, DiscountRange, OfferId, PartChange, Product, ProductId, ProductSet,
    ProposalKey, SellerId, Timestamp, VenueId, VenuePartEvent, Window,
};

use self::listings::Listings;
pub(crate) use self::overlap::{Conflicts, check_store_discount};
use self::part::{PartView, VenuePart};
pub use self::proposals::Propose;
pub(crate) use self::proposals::close_proposal;
pub(crate) use self::proposals::{ProposalTimer, narrow_part};
use self::timeline::Timeline;
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::TimerQueue;
use crate::offers::pricing::takes_unlisted_offers;

/// A venue's change that this seller has agreed to, and whose commit decision it awaits.
#[derive(Serialize, Deserialize)]
struct Proposal {
    changes: Vec<PartChange>,
    overlay: VenuePart,
    /// When to ask the venue, if no decision has arrived by then.
    asked_about_at: Timestamp,
}

/// What one seller knows of one venue.
#[derive(Default, Serialize, Deserialize)]
struct Membership {
    part: VenuePart,
    /// How many of the venue's changes have arrived.
    changes_received: u64,
    proposals: BTreeMap<ProposalKey, Proposal>,
}

/// The offers that cover one seller's products.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SellerCoverage {
    store_wide: Timeline,
    with_lists: Timeline,
    listings: Listings,
    gifts: HashMap<ProductId, BTreeSet<DiscountId>>,
    venues: BTreeMap<VenueId, Membership>,
}

/// The offers that can lower one product's price at one instant.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CoveringOffers {
    pub(crate) discount_id: Option<DiscountId>,
    pub(crate) venue_coupons: Vec<CouponId>,
}

impl SellerCoverage {
    /// Returns a lookup of the offers that cover a product at that instant. Proposals lower no price, so they are left
    /// out.
    pub(crate) fn cover_at(&self, instant: Timestamp) -> impl Fn(&Product) -> CoveringOffers {
        let moment = Window::instant(instant);
        let store_wide = self.store_wide.overlapping(moment).next();
        let adopted = self.venues.values().map(|membership| PartView::new(&membership.part, None));
        let venues: Vec<_> = adopted.filter(|view| view.is_active_during(moment)).collect();
        move |product| {
            let (product_id, takes_unlisted) = (&product.product_id, takes_unlisted_offers(product));
            let listed = || self.listings.on(product_id, moment).next();
            let discount_id = store_wide.filter(|_| takes_unlisted).or_else(listed);
            let mut cover = CoveringOffers { discount_id, venue_coupons: Vec::new() };
            for view in &venues {
                for (offer_id, offer) in view.offers().filter(|(_, offer)| offer.has_list || takes_unlisted) {
                    let covered = view.covered_window((offer_id, offer), product_id);
                    match offer_id {
                        _ if covered.is_none_or(|window| !window.contains(instant)) => {}
                        OfferId::Discount(id) => cover.discount_id = cover.discount_id.or(Some(id)),
                        OfferId::Coupon(id) => cover.venue_coupons.push(id),
                    }
                }
            }
            cover
        }
    }

    /// The discounts that give the product away, or that a proposal would have give it away.
    pub(crate) fn giving(&self, product_id: &ProductId) -> Vec<DiscountId> {
        let parts = self.venues.values().flat_map(|membership| {
            membership.proposals.values().map(|proposal| &proposal.overlay).chain([&membership.part])
        });
        let own = self.gifts.get(product_id).into_iter().flatten().copied();
        own.chain(parts.flat_map(|part| part.giving(product_id))).collect()
    }

    /// Each venue that has an offer during the window, as it is and as each proposal would make it.
    fn venues_during(&self, window: Window) -> impl Iterator<Item = (VenueId, PartView<'_>)> {
        self.venues.iter().flat_map(move |(venue_id, membership)| {
            let overlays =
                membership.proposals.values().map(|proposal| Some(&proposal.overlay)).chain([None]);
            let views = overlays.map(|overlay| PartView::new(&membership.part, overlay));
            views.filter(move |view| view.is_active_during(window)).map(|view| (*venue_id, view))
        })
    }

    fn timeline_of(&mut self, range: DiscountRange) -> &mut Timeline {
        if range == DiscountRange::Store { &mut self.store_wide } else { &mut self.with_lists }
    }

    /// Adds a discount of a store range. The products on its list are added separately, as they are listed.
    pub(crate) fn add_discount(&mut self, discount: &Discount) {
        self.timeline_of(discount.range).insert(discount.window, discount.id);
        self.listings.open(discount);
        for (_, product_id) in discount.gifts().iter() {
            self.gifts.entry(product_id.clone()).or_default().insert(discount.id);
        }
    }

    pub(crate) fn remove_discount(&mut self, discount: &Discount) {
        self.timeline_of(discount.range).remove(discount.id);
        self.listings.close(discount.id);
        for (_, product_id) in discount.gifts().iter() {
            if self
                .gifts
                .get_mut(product_id)
                .is_some_and(|givers| givers.remove(&discount.id) && givers.is_empty())
            {
                self.gifts.remove(product_id);
            }
        }
    }

    pub(crate) fn add_products(&mut self, discount: &Discount, products: &ProductSet) {
        self.listings.add(discount, products);
    }

    pub(crate) fn remove_products(&mut self, discount_id: DiscountId, products: &ProductSet) {
        self.listings.remove(discount_id, products);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OfferCoverage {
    stores: HashMap<SellerId, SellerCoverage>,
    /// The coverage of every seller that has no offers.
    empty: SellerCoverage,
}

impl OfferCoverage {
    pub(crate) fn of_seller(&self, seller_id: &SellerId) -> &SellerCoverage {
        self.stores.get(seller_id).unwrap_or(&self.empty)
    }

    pub(crate) fn of_seller_mut(&mut self, seller_id: &SellerId) -> &mut SellerCoverage {
        self.stores.entry(seller_id.clone()).or_default()
    }

    pub(crate) fn is_pending(&self, key: &ProposalKey) -> bool {
        let membership = self.of_seller(&key.seller_id).venues.get(&key.venue_id);
        membership.is_some_and(|membership| membership.proposals.contains_key(key))
    }

    pub(crate) fn apply(
        &mut self,
        event: &VenuePartEvent,
        at: Timestamp,
        timers: &mut TimerQueue<ProposalTimer>,
    ) {
        let (venue_id, seller_id) = match event {
            VenuePartEvent::Proposed { key, .. } | VenuePartEvent::Decided { key, .. } => {
                (key.venue_id, &key.seller_id)
            }
            VenuePartEvent::Narrowed { venue_id, seller_id, .. } => (*venue_id, seller_id),
        };
        let venues = &mut self.of_seller_mut(seller_id).venues;
        let membership = venues.entry(venue_id).or_default();
        match event {
            VenuePartEvent::Proposed { key, changes } => {
                let (overlay, asked_about_at) = (membership.part.proposed(changes), at + COMMIT_TIMEOUT);
                membership
                    .proposals
                    .insert(key.clone(), Proposal { changes: changes.clone(), overlay, asked_about_at });
                timers.add(asked_about_at, ProposalTimer(Box::new(key.clone())));
            }
            VenuePartEvent::Decided { key, adopted } => {
                let proposal = membership.proposals.remove(key).expect("a settled proposal was made");
                timers.remove(proposal.asked_about_at, ProposalTimer(Box::new(key.clone())));
                if *adopted {
                    membership.receive(&proposal.changes);
                }
            }
            VenuePartEvent::Narrowed { changes, .. } => membership.receive(changes),
        }
        if membership.changes_received == 0 && membership.proposals.is_empty() {
            venues.remove(&venue_id);
        }
    }
}

impl Membership {
    fn receive(&mut self, changes: &[PartChange]) {
        changes.iter().for_each(|change| self.part.apply(change));
        self.changes_received =
            if changes.contains(&PartChange::Close) { 0 } else { self.changes_received + 1 };
    }
}
