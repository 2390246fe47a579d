//! Public events about a venue. Their subject is its id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Enrolment, ProductSet, SellerId, Slot, Timestamp, Venue, VenueChange, VenueEvent, VenueId, VenueKind,
    Version, Window,
};

use super::{EventData, EventDraft, chunks_of};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct VenueData {
    venue_id: VenueId,
    name: String,
    kind: VenueKind,
    seller_id: Option<SellerId>,
    #[serde(flatten)]
    window: Window,
    enrolment: Enrolment,
    /// Set if the venue was ended early.
    ended_at: Option<Timestamp>,
    /// The `version` that the API shows.
    record_version: Version,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct EnrolmentData {
    venue_id: VenueId,
    /// Product ids by seller. A long list is split across several events.
    products: ProductSet,
    /// When the products' slot opens, counted from the venue's start.
    slot_from_ms: Option<u64>,
    /// When the products' slot closes, counted from the venue's start.
    slot_until_ms: Option<u64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct WithdrawalData {
    venue_id: VenueId,
    /// Product ids by seller.
    products: ProductSet,
}

pub(super) fn drafts(event: &VenueEvent) -> Vec<EventDraft> {
    match *event {
        VenueEvent::Changed { change, ref venue } => vec![change_draft(change, venue)],
        VenueEvent::Enrolled { venue_id, slot, ref products } => {
            let Slot { from_ms: slot_from_ms, until_ms: slot_until_ms } = slot;
            chunks_of(products)
                .map(|products| EnrolmentData { venue_id, products, slot_from_ms, slot_until_ms })
                .map(|data| EventDraft::new(venue_id, EventData::VenueProductsEnrolled(data)))
                .collect()
        }
        VenueEvent::Withdrawn { venue_id, ref products } => chunks_of(products)
            .map(|products| WithdrawalData { venue_id, products })
            .map(|data| EventDraft::new(venue_id, EventData::VenueProductsWithdrawn(data)))
            .collect(),
        VenueEvent::Told { .. } | VenueEvent::PlansDropped { .. } => Vec::new(),
    }
}

fn change_draft(change: VenueChange, venue: &Venue) -> EventDraft {
    let kind = match change {
        VenueChange::Created => EventData::VenueCreated,
        VenueChange::Moved => EventData::VenueMoved,
        VenueChange::Edited => EventData::VenueEdited,
        VenueChange::Ended => EventData::VenueEnded,
    };
    let data = VenueData {
        venue_id: venue.id,
        name: venue.name.clone(),
        kind: venue.kind(),
        seller_id: venue.seller_id.clone(),
        window: venue.window,
        enrolment: venue.enrolment,
        ended_at: venue.ended_at,
        record_version: venue.version,
    };
    EventDraft::new(venue.id, kind(data))
}
