//! Venues, and the random time windows and products that all offers use.

use std::time::Duration;

use tillroll_commands::offers::venues::{
    self, Change, CreateVenue, EndVenue, GetVenue, GetVenueProducts, ProductsFrom, VenueEdit, WithdrawProduct,
};
use tillroll_events::{
    Enrolment, Event, ProductSet, Route, SellerId, Timestamp, Venue, VenueChange, VenueEvent, VenueId,
    VenuePartEvent, Window,
};

use super::{Attempt, Counters, Outcome, Reader};
use crate::simulator::world::later;

operations! {
    4 => create_venue,
    12 => enrol_products,
    2 => withdraw_product,
    6 => move_venue,
    1 => end_venue,
}

pub const EVERY_PRODUCT: ProductsFrom = ProductsFrom { after: None, limit: usize::MAX };

impl Attempt {
    /// A window either within the first fault phase, where orders and timers meet it, or late enough to still be ahead
    /// when coverage is checked.
    pub(super) fn window(&self, scale: u32) -> Window {
        let (starts_at, length) = match self.rng.one_in(2) {
            true => (self.began + self.rng.millis(300..=5_000), self.rng.millis(2_000..=8_000)),
            false => (later(self.rng.in_range(0..=7)), Duration::from_mins(self.rng.in_range(1..=2))),
        };
        Window { starts_at, ends_at: starts_at + scale * length }
    }

    /// The start and end of a random quarter of the window, or `None`s for the whole window.
    pub(super) fn part_of(&self, window: Window) -> (Option<Timestamp>, Option<Timestamp>) {
        let quarter = window.ends_at.since(window.starts_at) / 4;
        let starts_at = window.starts_at + self.rng.in_range(0..=3) * quarter;
        self.rng.one_in(3).then_some((starts_at, starts_at + quarter)).unzip()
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
    if let Ok(venue) = outcome.clone().into_venue() {
        attempt.remember(venue.into_inner());
    }
    Ok(attempt.remember_reply(outcome))
}

async fn create_venue(attempt: &Attempt) -> Outcome {
    let create = CreateVenue {
        route: Route(attempt.rng.next_u64() as u16),
        name: "Singles' Day".into(),
        seller_id: attempt.rng.one_in(4).then(|| attempt.seller()),
        window: attempt.window(4),
        enrolment: Enrolment::Open,
    };
    Ok(attempt.remember_reply(attempt.saga().send(create).await?))
}

async fn enrol_products(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let (products, (starts_at, ends_at)) =
        (attempt.products(venue.seller_id.as_ref()), attempt.part_of(venue.window));
    let enrolled =
        change_venue(attempt, venue.id, Change::Enrol { products, starts_at, ends_at, granting: None }).await;
    attempt.counting_overlaps("overlap: an enrolment", enrolled)
}

async fn withdraw_product(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let (seller_id, product_id) = (attempt.seller_or_any(venue.seller_id.as_ref()), attempt.product());
    attempt.send(WithdrawProduct { venue_id: venue.id, seller_id, product_id }).await
}

async fn move_venue(attempt: &Attempt) -> Outcome {
    let (venue, window): (Venue, _) = (attempt.pick_known()?, attempt.window(4));
    let change = Change::Edit(VenueEdit {
        starts_at: Some(window.starts_at),
        ends_at: Some(window.ends_at),
        ..VenueEdit::default()
    });
    attempt.counting_overlaps("overlap: a move", change_venue(attempt, venue.id, change).await)
}

async fn end_venue(attempt: &Attempt) -> Outcome {
    attempt.send(EndVenue { venue_id: attempt.pick_known::<Venue>()?.id }).await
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
    let Event::VenuePart(VenuePartEvent::Decided { adopted, .. }) = event else { return };
    counters.count("proposal: adopted", *adopted);
    counters.count("proposal: rejected", !adopted);
}
