//! Venues and what is enrolled in them, written by the venue's partition.

use tillroll_events::{
    Enrolment, ProductId, SellerId, Timestamp, Venue, VenueEvent, VenueId, VenueKind, Version, Window,
};

use crate::sql::{Rows, Schema, View, table};

table! {
    venues {
        key {
            id: VenueId,
        }
        columns {
            name: String,
            kind: VenueKind,
            seller_id: Option<SellerId>,
            starts_at: Timestamp,
            ends_at: Timestamp,
            ended: bool,
            enrolment: Enrolment,
            version: Version,
            ended_at: Option<Timestamp>,
        }
        indexes {
            (seller_id, id),
        }
    }
}

table! {
    /// Slots count from the venue's start, so that moving a venue rewrites none of these rows.
    venue_products {
        key {
            venue_id: VenueId,
            seller_id: SellerId,
            product_id: ProductId,
        }
        columns {
            slot_from_ms: Option<u64>,
            slot_until_ms: Option<u64>,
        }
        indexes {
            (seller_id, product_id),
        }
    }
}

pub(super) const PRODUCT_TIMES: View = View {
    name: "venue_product_times",
    select: |schema| {
        format!(
            "SELECT venue_id, venue_products.seller_id, product_id, {}
             FROM venue_products JOIN venues ON venues.id = venue_id",
            slot_times(schema, "venues")
        )
    },
};

/// SQL for the `starts_at` and `ends_at` of an enrolled product's slot, clamped to those of the table `within`.
pub(super) fn slot_times(schema: &Schema, within: &str) -> String {
    let (start, end) = (format!("{within}.starts_at"), format!("{within}.ends_at"));
    let edge = |offset, column| {
        let time = schema.plus_ms("venues.starts_at", offset);
        format!(
            "CASE WHEN {time} < {start} THEN {start} WHEN {time} > {end} THEN {end}
                  ELSE coalesce({time}, {within}.{column}) END AS {column}"
        )
    };
    [edge("venue_products.slot_from_ms", "starts_at"), edge("venue_products.slot_until_ms", "ends_at")]
        .join(", ")
}

pub(super) fn project(rows: &mut Rows, event: &VenueEvent) {
    match event {
        VenueEvent::Changed { venue, .. } => {
            let Venue { id, name, seller_id, window: Window { starts_at, ends_at }, ended, .. } =
                venue.clone();
            let Venue { enrolment, version, ended_at, .. } = *venue;
            rows.put(venues::Row {
                id,
                name,
                kind: venue.kind(),
                seller_id,
                starts_at,
                ends_at,
                ended,
                enrolment,
                version,
                ended_at,
            });
        }
        VenueEvent::Enrolled { venue_id, slot, products } => {
            for (seller_id, product_id) in products.iter() {
                rows.put(venue_products::Row {
                    venue_id: *venue_id,
                    seller_id: seller_id.clone(),
                    product_id: product_id.clone(),
                    slot_from_ms: slot.from_ms,
                    slot_until_ms: slot.until_ms,
                });
            }
        }
        VenueEvent::Withdrawn { venue_id, products } => {
            for (seller_id, product_id) in products.iter() {
                rows.delete(venue_products::key(*venue_id, seller_id.clone(), product_id.clone()));
            }
        }
        VenueEvent::Told { .. } | VenueEvent::PlansDropped { .. } => {}
    }
}

impl From<venues::Row> for Venue {
    fn from(row: venues::Row) -> Self {
        let venues::Row {
            id, name, seller_id, starts_at, ends_at, ended, enrolment, version, ended_at, ..
        } = row;
        Self {
            id,
            name,
            seller_id,
            window: Window { starts_at, ends_at },
            ended,
            enrolment,
            version,
            ended_at,
        }
    }
}
