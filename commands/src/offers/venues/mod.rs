//! Venues: timed sales events whose discounts and coupons may span many sellers' partitions.
//!
//! A change that claims more goes through [`change`], and its sellers must all agree. One that only gives
//! claims up is decided here alone, and its sellers are told.

mod change;
mod import;
mod lifecycle;
mod plan;
mod products;
mod slots;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Event, Message, OfferId, PartChange, ProductSet, SellerId, Slot, Timestamp, Venue, VenueEvent, VenueId,
    Window,
};

pub use self::change::{Change, Outcome, change};
pub(crate) use self::change::{CommitVenueChange, PlanVenueChange, RejectProposals};
pub use self::import::{VenueSlot, import_products};
pub use self::lifecycle::{CreateVenue, EndVenue, GetVenue};
pub use self::products::{GetVenueProducts, ProductPage, ProductsFrom, TimedProduct, WithdrawProduct};
use self::slots::Slots;
pub(crate) use self::timers::VenueTimer;
use crate::core::lifecycle::check_window;
use crate::core::timer::TimerQueue;
use crate::offers::discounts::{DiscountTimer, Discounts};
use crate::{Context, PartitionState, Refusal, Scope};

/// A venue as its owner keeps it.
#[derive(Serialize, Deserialize)]
pub(crate) struct VenueAggregate {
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

impl VenueAggregate {
    /// Has the run caches follow a change to these products, or with `None` to the window that slots count from.
    fn refresh_caches(
        &self,
        products: Option<&ProductSet>,
        at: Timestamp,
        discounts: &mut Discounts,
        discount_timers: &mut TimerQueue<DiscountTimer>,
    ) {
        for discount_id in self.offers.iter().filter_map(|offer_id| offer_id.discount()) {
            discounts.venue_changed(discount_id, products, at, discount_timers);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Venues(HashMap<VenueId, VenueAggregate>);

impl Venues {
    /// One that an offer stands on.
    pub(crate) fn known(&self, venue_id: VenueId) -> &VenueAggregate {
        &self.0[&venue_id]
    }

    fn find(&self, venue_id: VenueId, scope: &Scope) -> Result<&VenueAggregate, Refusal> {
        let visible =
            self.0.get(&venue_id).filter(|aggregate| scope.may_see(aggregate.record.seller_id.as_ref()));
        visible.ok_or_else(|| Refusal::not_found("venue", venue_id))
    }

    fn unended(&self, venue_id: VenueId, context: &Context) -> Result<&VenueAggregate, Refusal> {
        match self.find(venue_id, context.scope)? {
            aggregate if aggregate.record.ended || aggregate.record.window.ends_at <= context.now => {
                Err(Refusal::wrong_state("venue", "ended", "changed"))
            }
            aggregate => Ok(aggregate),
        }
    }

    /// Raises its version, so that every plan made before now is void.
    fn changing(&mut self, venue_id: VenueId) -> &mut VenueAggregate {
        let aggregate = self.0.get_mut(&venue_id).expect("a venue is created before it changes");
        aggregate.version += 1;
        aggregate
    }

    /// Follows a change to a discount or coupon, which may be of no venue.
    pub(crate) fn offer_changed(&mut self, venue_id: Option<VenueId>, offer_id: OfferId, has_ended: bool) {
        let Some(aggregate) = venue_id.map(|venue_id| self.changing(venue_id)) else { return };
        if has_ended {
            aggregate.offers.remove(&offer_id);
        } else {
            aggregate.offers.insert(offer_id);
        }
    }

    pub(crate) fn apply(
        &mut self,
        event: &VenueEvent,
        at: Timestamp,
        discounts: &mut Discounts,
        discount_timers: &mut TimerQueue<DiscountTimer>,
        timers: &mut TimerQueue<VenueTimer>,
    ) {
        match event {
            VenueEvent::Changed { venue, .. } => {
                self.save(venue, timers).refresh_caches(None, at, discounts, discount_timers)
            }
            VenueEvent::Enrolled { venue_id, slot, products } => {
                let aggregate = self.changing(*venue_id);
                aggregate.enrolled.add_all(products);
                aggregate.slots.set(products, *slot);
                aggregate.refresh_caches(Some(products), at, discounts, discount_timers);
            }
            VenueEvent::Withdrawn { venue_id, products } => {
                let aggregate = self.changing(*venue_id);
                aggregate.enrolled.remove_all(products);
                aggregate.slots.set(products, Slot::default());
                aggregate.refresh_caches(Some(products), at, discounts, discount_timers);
            }
            VenueEvent::Told { venue_id, sellers } => {
                let aggregate = self.changing(*venue_id);
                sellers
                    .iter()
                    .for_each(|seller_id| *aggregate.told.entry(seller_id.clone()).or_default() += 1);
            }
            VenueEvent::PlansDropped { venue_id } => _ = self.changing(*venue_id),
        }
    }

    fn save(&mut self, venue: &Venue, timers: &mut TimerQueue<VenueTimer>) -> &VenueAggregate {
        let aggregate = self.0.entry(venue.id).or_insert_with(|| VenueAggregate {
            record: venue.clone(),
            enrolled: ProductSet::default(),
            slots: Slots::default(),
            offers: BTreeSet::new(),
            told: BTreeMap::new(),
            version: 0,
        });
        timers.remove(aggregate.record.window.ends_at, VenueTimer(venue.id));
        timers.set(venue.window.ends_at, VenueTimer(venue.id), !venue.ended);
        aggregate.record.clone_from(venue);
        aggregate.version += 1;
        aggregate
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
pub(crate) fn tell_all(state: &PartitionState, venue_id: Option<VenueId>, change: PartChange) -> Vec<Event> {
    let to_all =
        |venue_id| tell(venue_id, state.venues.known(venue_id).told.keys().cloned().collect(), &change);
    venue_id.map(to_all).unwrap_or_default()
}
