//! Public events about a venue. Their subject is its id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    ProductSet, SellerId, Slot, Venue, VenueChange, VenueEvent, VenueId, VenueKind, Window,
};

use super::{Data, News, in_pieces};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct VenueData {
    venue_id: VenueId,
    name: String,
    kind: VenueKind,
    seller_id: Option<SellerId>,
    #[serde(flatten)]
    window: Window,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct EnrolmentData {
    venue_id: VenueId,
    /// By seller. A long list comes in several events.
    products: ProductSet,
    /// When their slot opens, counted from the venue's start.
    slot_from_ms: Option<u64>,
    /// When their slot closes, counted from the venue's start.
    slot_until_ms: Option<u64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct WithdrawalData {
    venue_id: VenueId,
    /// By seller.
    products: ProductSet,
}

pub(super) fn news(event: &VenueEvent) -> Vec<News> {
    match *event {
        VenueEvent::Changed { change, ref venue } => vec![change_news(change, venue)],
        VenueEvent::Enrolled { venue_id, slot, ref products } => {
            let Slot { from_ms: slot_from_ms, until_ms: slot_until_ms } = slot;
            in_pieces(products)
                .map(|products| EnrolmentData { venue_id, products, slot_from_ms, slot_until_ms })
                .map(|data| News::about(venue_id, Data::VenueProductsEnrolled(data)))
                .collect()
        }
        VenueEvent::Withdrawn { venue_id, ref products } => in_pieces(products)
            .map(|products| WithdrawalData { venue_id, products })
            .map(|data| News::about(venue_id, Data::VenueProductsWithdrawn(data)))
            .collect(),
        VenueEvent::Told { .. } | VenueEvent::PlansDropped { .. } => Vec::new(),
    }
}

fn change_news(change: VenueChange, venue: &Venue) -> News {
    let kind = match change {
        VenueChange::Created => Data::VenueCreated,
        VenueChange::Moved => Data::VenueMoved,
        VenueChange::Ended => Data::VenueEnded,
    };
    let Venue { id: venue_id, name, seller_id, window, .. } = venue.clone();
    News::about(venue_id, kind(VenueData { venue_id, name, kind: venue.kind(), seller_id, window }))
}
