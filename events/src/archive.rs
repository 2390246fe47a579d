//! What leaves an owner's memory once it is settled and old.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ArchiveId, DeliveryBody, Order, Reservation, Timestamp, WebhookDelivery};

/// A line in time. Behind it, an owner archives what is settled and forgets its bars and
/// tombstones, which it can do because it refuses every new hold and order whose id was born there.
/// It comes down only after the clock has, and then evicts nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Horizon {
    pub born_before: Timestamp,
    /// Earlier unpaid orders no longer count against their buyers.
    pub strikes_before: Timestamp,
    /// Idempotency keys whose day was over by then are forgotten. Without it, that is the entry's own time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys_expired_by: Option<Timestamp>,
}

/// Something that no timer waits for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[serde(rename = "Settled")]
pub enum ArchiveRecord {
    Order(Order),
    Reservation(Reservation),
    Delivery { delivery: WebhookDelivery, body: DeliveryBody },
}

impl ArchiveRecord {
    pub fn id(&self) -> ArchiveId {
        match self {
            Self::Order(order) => order.id.into(),
            Self::Reservation(reservation) => reservation.id.into(),
            Self::Delivery { delivery, .. } => delivery.id.into(),
        }
    }
}
