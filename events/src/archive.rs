//! The records that an owner evicts from memory to the archive once they are finished and old.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ArchiveId, DeliveryBody, Order, Reservation, Timestamp, WebhookDelivery};

/// The time before which an owner stops remembering finished work.
///
/// The owner archives finished records whose ids were minted before the horizon, and forgets the aborted order ids and
/// tombstones from then. Forgetting is safe because it refuses every new hold or order with an id that old. A horizon
/// moves back only after the clock has, and that move evicts nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Horizon {
    pub born_before: Timestamp,
    /// Orders left unpaid before this time no longer count towards flagging their buyers.
    pub strikes_before: Timestamp,
    /// Idempotency keys that had expired by this time are forgotten. By default it is the entry's own time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys_expired_by: Option<Timestamp>,
}

/// A finished record: no timer waits for it, so it can leave memory.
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
