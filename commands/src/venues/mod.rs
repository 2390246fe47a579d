//! Venues: timed sales events whose discounts and coupons may span many sellers' partitions.
//!
//! A change that claims more goes through [`change`], and its sellers must all agree. One that only gives
//! claims up is decided here alone, and its sellers are told.

mod change;
mod life;
mod plan;
mod products;
mod slots;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Event, Message, OfferId, PartChange, ProductSet, SellerId, Slot, Timestamp, Venue, VenueEvent, VenueId,
    Window,
};

pub use self::change::{Change, Outcome, change, newly_enrolled};
pub(crate) use self::change::{CommitVenueChange, PlanVenueChange, RejectProposals};
pub use self::life::{CreateVenue, EndVenue, GetVenue};
pub use self::products::{GetVenueProducts, ProductPage, ProductsFrom, TimedProduct, WithdrawProduct};
use self::slots::Slots;
use crate::agenda::{Agenda, Chore};
use crate::discounts::Discounts;
use crate::steering::check_window;
use crate::{Context, Refusal, Scope, Shop};

/// A venue as its owner keeps it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hall {
    pub(crate) record: Venue,
    pub(crate) enrolled: ProductSet,
    pub(crate) slots: Slots,
    /// Its discounts and coupons that have not ended.
    offers: BTreeSet<OfferId>,
    /// Every seller that has a part in it, and how many changes each has been sent.
    told: BTreeMap<SellerId, u64>,
    /// Rises with every change to the venue or its offers. A plan holds only for the version that it was made on.
    version: u64,
}

impl Hall {
    /// Has the run caches follow a change to these products, or with `None` to the window that slots count from.
    fn refresh_caches(
        &self,
        products: Option<&ProductSet>,
        at: Timestamp,
        discounts: &mut Discounts,
        agenda: &mut Agenda,
    ) {
        for discount_id in self.offers.iter().filter_map(|offer_id| offer_id.discount()) {
            discounts.venue_changed(discount_id, products, at, agenda);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Venues(HashMap<VenueId, Hall>);

impl Venues {
    /// One that an offer stands on.
    pub(crate) fn known(&self, venue_id: VenueId) -> &Hall {
        &self.0[&venue_id]
    }

    fn find(&self, venue_id: VenueId, scope: &Scope) -> Result<&Hall, Refusal> {
        let visible = self.0.get(&venue_id).filter(|hall| scope.may_see(hall.record.seller_id.as_ref()));
        visible.ok_or_else(|| Refusal::not_found("venue", venue_id))
    }

    fn unended(&self, venue_id: VenueId, context: &Context) -> Result<&Hall, Refusal> {
        match self.find(venue_id, context.scope)? {
            hall if hall.record.ended || hall.record.window.ends_at <= context.now => {
                Err(Refusal::wrong_state("venue", "ended", "changed"))
            }
            hall => Ok(hall),
        }
    }

    /// Raises its version, so that every plan made before now is void.
    fn changing(&mut self, venue_id: VenueId) -> &mut Hall {
        let hall = self.0.get_mut(&venue_id).expect("a venue is created before it changes");
        hall.version += 1;
        hall
    }

    /// Follows a change to a discount or coupon, which may be of no venue.
    pub(crate) fn offer_changed(&mut self, venue_id: Option<VenueId>, offer_id: OfferId, has_ended: bool) {
        let Some(hall) = venue_id.map(|venue_id| self.changing(venue_id)) else { return };
        if has_ended {
            hall.offers.remove(&offer_id);
        } else {
            hall.offers.insert(offer_id);
        }
    }

    pub(crate) fn apply(
        &mut self,
        event: &VenueEvent,
        at: Timestamp,
        discounts: &mut Discounts,
        agenda: &mut Agenda,
    ) {
        match event {
            VenueEvent::Changed { venue, .. } => {
                self.save(venue, agenda).refresh_caches(None, at, discounts, agenda)
            }
            VenueEvent::Enrolled { venue_id, slot, products } => {
                let hall = self.changing(*venue_id);
                hall.enrolled.add_all(products);
                hall.slots.set(products, *slot);
                hall.refresh_caches(Some(products), at, discounts, agenda);
            }
            VenueEvent::Withdrawn { venue_id, products } => {
                let hall = self.changing(*venue_id);
                hall.enrolled.remove_all(products);
                hall.slots.set(products, Slot::default());
                hall.refresh_caches(Some(products), at, discounts, agenda);
            }
            VenueEvent::Told { venue_id, sellers } => {
                let hall = self.changing(*venue_id);
                sellers.iter().for_each(|seller_id| *hall.told.entry(seller_id.clone()).or_default() += 1);
            }
            VenueEvent::PlansDropped { venue_id } => _ = self.changing(*venue_id),
        }
    }

    fn save(&mut self, venue: &Venue, agenda: &mut Agenda) -> &Hall {
        let hall = self.0.entry(venue.id).or_insert_with(|| Hall {
            record: venue.clone(),
            enrolled: ProductSet::default(),
            slots: Slots::default(),
            offers: BTreeSet::new(),
            told: BTreeMap::new(),
            version: 0,
        });
        agenda.remove(hall.record.window.ends_at, Chore::EndVenue(venue.id));
        agenda.set(venue.window.ends_at, Chore::EndVenue(venue.id), !venue.ended);
        hall.record.clone_from(venue);
        hall.version += 1;
        hall
    }
}

/// The part of the venue's window that these times name.
pub(crate) fn slot(
    venue: &Venue,
    starts_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
    now: Timestamp,
) -> Result<Slot, Refusal> {
    let whole = venue.window;
    let named =
        Window { starts_at: starts_at.unwrap_or(whole.starts_at), ends_at: ends_at.unwrap_or(whole.ends_at) };
    for (field, is_outside) in
        [("starts_at", !whole.contains(named.starts_at)), ("ends_at", named.ends_at > whole.ends_at)]
    {
        if is_outside {
            return Err(Refusal::invalid(field, format!("must be within the venue's window, {whole}")));
        }
    }
    check_window(named, now)?;
    Ok(Slot::of(named, whole))
}

/// Tells sellers of a change that only gives claims up.
pub(crate) fn tell(venue_id: VenueId, sellers: Vec<SellerId>, change: &PartChange) -> Vec<Event> {
    let narrow = |seller_id: &SellerId| {
        Message::NarrowPart { venue_id, seller_id: seller_id.clone(), changes: vec![change.clone()] }.into()
    };
    let mut events: Vec<Event> = sellers.iter().map(narrow).collect();
    events.push(VenueEvent::Told { venue_id, sellers }.into());
    events
}

/// Tells all of the venue's sellers, if there is a venue.
pub(crate) fn tell_all(shop: &Shop, venue_id: Option<VenueId>, change: PartChange) -> Vec<Event> {
    let to_all =
        |venue_id| tell(venue_id, shop.venues.known(venue_id).told.keys().cloned().collect(), &change);
    venue_id.map(to_all).unwrap_or_default()
}
