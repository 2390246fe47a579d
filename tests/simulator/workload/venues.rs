//! Venues, and the random time windows and products that all offers use.

use std::time::Duration;

use tillroll_commands::Found;
use tillroll_commands::offers::venues::{
    self, Change, CreateVenue, EndVenue, GetVenue, GetVenueProducts, ProductsFrom, VenueEdit, WithdrawProduct,
};
use tillroll_events::{
    Enrolment, Event, ProductSet, Route, SellerId, Timestamp, Venue, VenueChange, VenueEvent, VenueId,
    VenuePartEvent, Window,
};

use super::{Attempt, Counters, Outcome, Reader, SCHEDULED};
use crate::simulator::world::later;

operations! {
    4 => create_venue,
    16 => enrol_products,
    2 => withdraw_product,
    7 => move_venue,
    2 => edit_venue,
    1 => end_venue,
}

pub const EVERY_PRODUCT: ProductsFrom = ProductsFrom { after: None, limit: usize::MAX };

impl Attempt {
    /// A window either within the first fault phase, where orders and timers meet it, or late enough to still be ahead
    /// when coverage is checked.
    pub(super) fn window(&self, scale: u32) -> Window {
        let (starts_at, length) = match self.rng.one_in(2) {
            true => (self.began + self.rng.millis(300..=5_000), self.rng.millis(2_000..=8_000)),
            false => (later(self.rng.in_range(0..=5)), Duration::from_mins(self.rng.in_range(1..=2))),
        };
        Window { starts_at, ends_at: starts_at + scale * length }
    }

    /// The start and end of a random quarter of the window, or `None`s for the whole window.
    pub(super) fn part_of(&self, window: Window) -> (Option<Timestamp>, Option<Timestamp>) {
        let quarter = window.ends_at.since(window.starts_at) / 4;
        let starts_at = window.starts_at + self.rng.in_range(0..=3) * quarter;
        self.rng.one_in(3).then_some((starts_at, starts_at + quarter)).unzip()
    }

    /// The window with each end moved either way by up to half of its length.
    pub(super) fn shifted(&self, Window { starts_at, ends_at }: Window) -> Window {
        let quarter = ends_at.since(starts_at) / 4;
        let shift = |time: Timestamp| time + self.rng.in_range(0..=4) * quarter - 2 * quarter;
        Window { starts_at: shift(starts_at), ends_at: shift(ends_at) }
    }

    pub(super) fn seller_or_any(&self, seller_id: Option<&SellerId>) -> SellerId {
        seller_id.cloned().unwrap_or_else(|| self.seller())
    }

    pub(super) fn products(&self, seller_id: Option<&SellerId>) -> ProductSet {
        let product = |_| (self.seller_or_any(seller_id), self.product());
        let products: Vec<_> = (0..self.rng.in_range(1..=3)).map(product).collect();
        products.iter().map(|(seller_id, product_id)| (seller_id, product_id)).collect()
    }
}

pub async fn change_venue(attempt: &Attempt, venue_id: VenueId, change: Change) -> Outcome {
    let outcome = venues::change(&mut attempt.saga(), venue_id, change).await?;
    Ok(match &outcome {
        venues::Outcome::Venue(venue) => attempt.answered_with(&outcome, venue.inner()),
        venues::Outcome::Discount(found) => attempt.answered_with(&outcome, &found.inner().discount),
        venues::Outcome::Coupon(in_use) => attempt.answered_with(&outcome, &in_use.coupon),
    })
}

async fn create_venue(attempt: &Attempt) -> Outcome {
    let create = CreateVenue {
        route: Route(attempt.rng.next_u64() as u16),
        name: "Singles' Day".into(),
        seller_id: attempt.rng.one_in(4).then(|| attempt.seller()),
        window: attempt.window(4),
        enrolment: attempt.rng.pick(Enrolment::ALL),
    };
    let venue = attempt.saga().send(create).await?;
    if venue.window.starts_at >= later(0) {
        attempt.remember_in(SCHEDULED, venue.clone());
    }
    Ok(attempt.answered_with(&venue, &venue))
}

async fn enrol_products(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let seller_id = venue.seller_id.clone().or_else(|| (!attempt.rng.one_in(3)).then(|| attempt.seller()));
    seller_id.iter().for_each(|seller_id| attempt.maybe_act_for(seller_id));
    let (products, (starts_at, ends_at)) =
        (attempt.products(seller_id.as_ref()), attempt.part_of(venue.window));
    let enrolled = venues::enrol(&mut attempt.saga(), venue.id, products, starts_at, ends_at).await;
    Ok(attempt.done_or_applied(&attempt.counting_overlaps("overlap: an enrolment", enrolled)?, Found::inner))
}

async fn withdraw_product(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let (seller_id, product_id) = (attempt.seller_or_any(venue.seller_id.as_ref()), attempt.product());
    attempt.send(WithdrawProduct { venue_id: venue.id, seller_id, product_id }).await
}

async fn move_venue(attempt: &Attempt) -> Outcome {
    let (venue, window): (Venue, _) = (attempt.pick_to_change()?, attempt.window(4));
    let change = Change::Edit(VenueEdit {
        starts_at: Some(window.starts_at),
        ends_at: Some(window.ends_at),
        ..VenueEdit::default()
    });
    attempt.counting_overlaps("overlap: a move", change_venue(attempt, venue.id, change).await)
}

async fn edit_venue(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_to_change()?;
    let enrolment = venue.seller_id.is_none().then(|| attempt.rng.pick(Enrolment::ALL));
    let edit = VenueEdit { name: Some(attempt.name()), enrolment, ..VenueEdit::default() };
    change_venue(attempt, venue.id, Change::Edit(edit)).await
}

async fn end_venue(attempt: &Attempt) -> Outcome {
    attempt.send(EndVenue { venue_id: attempt.pick_to_change::<Venue>()?.id }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Venue(VenueEvent::Changed { change: VenueChange::Created, venue }) = event {
        reader.query(GetVenue { venue_id: venue.id }).await;
        reader.query(GetVenueProducts { venue_id: venue.id, from: EVERY_PRODUCT }).await;
    }
}

pub fn count_event(counters: &Counters, event: &Event) {
    counters.count("venue: lost a product", matches!(event, Event::Venue(VenueEvent::Withdrawn { .. })));
    counters
        .count("venue: dropped its plans", matches!(event, Event::Venue(VenueEvent::PlansDropped { .. })));
    let is_edited = matches!(event, Event::Venue(VenueEvent::Changed { change: VenueChange::Edited, .. }));
    counters.count("venue: edited", is_edited);
    let Event::VenuePart(VenuePartEvent::Decided { adopted, .. }) = event else { return };
    counters.count("proposal: adopted", *adopted);
    counters.count("proposal: rejected", !adopted);
}
