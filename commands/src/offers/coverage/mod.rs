//! Which offers cover each of a seller's products, and when.
//!
//! At any instant a product is in at most one plain discount. The seller's partition checks that for every discount on its
//! products, wherever the discount lives, so the rule holds however requests race.

mod listings;
mod overlap;
mod part;
mod product_list;
mod proposals;
mod schedule;
#[cfg(test)]
mod tests;
mod timeline;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Application, Discount, DiscountId, DiscountRange, OfferId, PartChange, Product, ProductId, ProductSet,
    ProposalKey, SellerId, Timestamp, VenueId, VenuePartEvent, Window,
};

use self::listings::Listings;
pub(crate) use self::overlap::{Conflicts, check_store_discount};
use self::part::{PartView, VenuePart};
pub use self::proposals::Propose;
pub(crate) use self::proposals::close_proposal;
pub(crate) use self::proposals::{ProposalTimer, narrow_part};
pub(crate) use self::schedule::Schedule;
use self::timeline::Timeline;
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::TimerQueue;
use crate::offers::discounts::Discounts;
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
    /// These three hold the seller's own plain discounts.
    store_wide: Timeline,
    with_lists: Timeline,
    listings: Listings,
    /// The seller's own discounts that are not plain.
    ranked: Timeline,
    gifts: HashMap<ProductId, BTreeSet<DiscountId>>,
    venues: BTreeMap<VenueId, Membership>,
}

impl SellerCoverage {
    /// Returns a lookup of the discounts and venues' coupons that have a product in range at that instant. Proposals
    /// lower no price, so they are left out.
    pub(crate) fn in_range_at(
        &self,
        instant: Timestamp,
        discounts: &Discounts,
    ) -> impl Fn(&Product) -> Vec<OfferId> {
        let moment = Window::instant(instant);
        let store_wide = self.store_wide.overlapping(moment).next();
        let ranked = Vec::from_iter(self.ranked.overlapping(moment).map(|id| discounts.existing(id)));
        let adopted = self.venues.values().map(|membership| PartView::new(&membership.part, None));
        let of_venues = adopted.filter(|view| view.is_active_during(moment)).flat_map(|view| {
            view.offers().filter(|(_, offer)| offer.window.contains(instant)).map(move |offer| (view, offer))
        });
        let of_venues = Vec::from_iter(of_venues);
        move |product| {
            let (product_id, takes_unlisted) = (&product.product_id, takes_unlisted_offers(product));
            let plain =
                store_wide.filter(|_| takes_unlisted).or_else(|| self.listings.on(product_id, moment).next());
            let ranked = ranked.iter().filter(|own| match own.record.range.has_list() {
                true => own.list.contains(&product.seller_id, product_id),
                false => takes_unlisted,
            });
            let of_venues = of_venues.iter().filter(|(view, offer)| {
                let covered = view.covered_window(*offer, product_id);
                (offer.1.has_list || takes_unlisted) && covered.is_some_and(|window| window.contains(instant))
            });
            let own = plain.into_iter().chain(ranked.map(|own| own.record.id)).map(OfferId::from);
            own.chain(of_venues.map(|(_, (offer_id, _))| *offer_id)).collect()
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

    fn timeline_of(&mut self, discount: &Discount) -> &mut Timeline {
        match discount.range {
            _ if !discount.is_plain() => &mut self.ranked,
            DiscountRange::Store => &mut self.store_wide,
            _ => &mut self.with_lists,
        }
    }

    /// Adds a discount of a store range. The products on its list are added separately, as they are listed.
    pub(crate) fn add_discount(&mut self, discount: &Discount) {
        self.timeline_of(discount).insert(discount.window, discount.id);
        self.listings.open(discount);
        for (_, product_id) in discount.gifts().iter() {
            self.gifts.entry(product_id.clone()).or_default().insert(discount.id);
        }
    }

    pub(crate) fn remove_discount(&mut self, discount: &Discount) {
        self.timeline_of(discount).remove(discount.id);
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
        if discount.is_plain() {
            self.listings.add(discount, products);
        }
    }

    /// Listings hold only plain discounts, in order of their ends. So an edit of either files the whole list again.
    pub(crate) fn refile_products(&mut self, old: &Discount, edited: &Discount, list: &ProductSet) {
        if (old.is_plain(), old.window.ends_at) != (edited.is_plain(), edited.window.ends_at) {
            self.remove_products(old.id, list);
            self.add_products(edited, list);
        }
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
    /// No discount of the `platform` range runs past this time, as far as this partition has been told.
    pub(crate) platform_discounts_until: Timestamp,
}

impl OfferCoverage {
    pub(crate) fn of_seller(&self, seller_id: &SellerId) -> &SellerCoverage {
        self.stores.get(seller_id).unwrap_or(&self.empty)
    }

    pub(crate) fn of_seller_mut(&mut self, seller_id: &SellerId) -> &mut SellerCoverage {
        self.stores.entry(seller_id.clone()).or_default()
    }

    fn proposal(&self, key: &ProposalKey) -> Option<&Proposal> {
        self.of_seller(&key.seller_id).venues.get(&key.venue_id)?.proposals.get(key)
    }

    pub(crate) fn is_pending(&self, key: &ProposalKey) -> bool {
        self.proposal(key).is_some()
    }

    /// Whether a proposal that would approve the application awaits its venue's decision.
    pub(crate) fn is_approving(&self, application: &Application) -> bool {
        let memberships = self.of_seller(&application.seller_id).venues.values();
        let mut proposals = memberships.flat_map(|membership| membership.proposals.values());
        proposals.any(|proposal| proposal.changes.contains(&PartChange::Approve(application.id)))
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
