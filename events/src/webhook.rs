//! Outgoing webhooks. Endpoints live on the control route, and a delivery in the partition of its event.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::log::{Cursor, Position};
use crate::{DeliveryId, EndpointId, Timestamp, words};

/// Where events are sent, or where a supplier takes its orders.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    pub id: EndpointId,
    pub url: String,
    /// Whole types, or the start of some and then `*`.
    pub event_types: Vec<String>,
    /// Signing needs it whole, so it cannot be hashed. It never leaves the log.
    pub secret: String,
    pub disabled: bool,
    /// When it was added or last enabled.
    pub since: Timestamp,
    /// Each partition's last entry at that moment. Format 1 did not record it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub starts_after: Vec<u64>,
}

impl Endpoint {
    /// Whether the entry came after the endpoint was added or last enabled, which the log's order decides.
    /// Format 1 left only times to compare, so an entry that it wrote comes with its time.
    pub fn follows(&self, entry: Position, format_1_time: Option<Timestamp>) -> bool {
        !self.disabled
            && match self.starts_after.get(usize::from(entry.partition)) {
                Some(last_before) => entry.seq > *last_before,
                None => format_1_time.is_none_or(|at| at >= self.since),
            }
    }

    pub fn wants(&self, event_type: &str) -> bool {
        self.event_types.iter().any(|wanted| type_matches(wanted, event_type))
    }
}

/// `tillroll.` may be left off the pattern.
pub fn type_matches(pattern: &str, event_type: &str) -> bool {
    let [pattern, event_type] =
        [pattern, event_type].map(|name| name.strip_prefix("tillroll.").unwrap_or(name));
    pattern.strip_suffix('*').map_or(pattern == event_type, |start| event_type.starts_with(start))
}

words! {
    pub enum DeliveryStatus {
        Pending = "pending",
        Delivered = "delivered",
        /// Every retry failed, or its endpoint was disabled. It can be sent again by hand.
        Failed = "failed",
    }
}

/// One event on its way to one endpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookDelivery {
    /// Its `webhook-id`, the same on every try.
    pub id: DeliveryId,
    pub endpoint_id: EndpointId,
    pub event_id: String,
    pub event_type: String,
    pub status: DeliveryStatus,
    pub attempts: u32,
    pub next_attempt_at: Option<Timestamp>,
    /// What became of the last try.
    pub last_result: Option<String>,
}

/// Where a delivery's body comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum DeliveryBody {
    /// The record with its event, in the delivery's own partition. A restore keeps every offset.
    InLog { offset: i64 },
    /// Only format 1 copied the event.
    Copied(Arc<str>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookEvent {
    /// Added, or disabled.
    EndpointSaved(Endpoint),
    Queued {
        delivery: WebhookDelivery,
        body: DeliveryBody,
    },
    /// The delivery after a try, or once it is to be sent again.
    Updated(WebhookDelivery),
    Dispatched(Dispatched),
}

/// How far a partition's events have been queued for whoever wants them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Dispatched {
    /// Where to read on from.
    pub cursor: Cursor,
    /// Whether the entries from the cursor on were written by a later format than 1.
    #[serde(default)]
    pub is_past_format_1: bool,
    /// The last delivery queued, by its entry, its event's place there and its endpoint. It is beyond the
    /// cursor when what one read found was too much for one record.
    pub last: Option<(u64, usize, EndpointId)>,
}
