//! Outgoing webhooks. Endpoints live on the control route, and a delivery in the partition of its event.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::log::Cursor;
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
}

impl Endpoint {
    /// It gets what has happened since it was added or enabled, and nothing from before.
    pub fn wants(&self, event_type: &str, at: Timestamp) -> bool {
        !self.disabled
            && at >= self.since
            && self.event_types.iter().any(|wanted| type_matches(wanted, event_type))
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookEvent {
    /// Added, or disabled.
    EndpointSaved(Endpoint),
    Queued {
        delivery: WebhookDelivery,
        body: Arc<str>,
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
    /// The last delivery queued, by its entry, its event's place there and its endpoint. It is beyond the
    /// cursor when what one read found was too much for one record.
    pub last: Option<(u64, usize, EndpointId)>,
}
