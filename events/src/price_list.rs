//! Price lists: a seller's sale prices for a time. A price list lives in its seller's partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Money, Percent, PriceListId, ProductId, RunState, SellerId, Targeting, Timestamp, Version,
    Window, is_default, string_enum,
};

/// The products that a price list names. Each has a price, unless the list takes a percentage off.
pub type PriceEntries = BTreeMap<ProductId, Option<Money>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceList {
    pub id: PriceListId,
    pub seller_id: SellerId,
    pub name: String,
    /// Absent if the list gives each of its products a price.
    pub percent_off: Option<Percent>,
    /// Whether the list covers only the products that it names. Otherwise it covers all of its seller's.
    pub has_entries: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub targeting: Arc<Targeting>,
    pub window: Window,
    pub state: RunState,
    pub version: Version,
    /// Set if the list was ended early.
    pub ended_at: Option<Timestamp>,
    /// A digest of the request that created the list, without its entries if an import did.
    pub request: Digest,
}

string_enum! {
    pub enum PriceListChange {
        Created = "created",
        Edited = "edited",
        Paused = "paused",
        Resumed = "resumed",
        Ended = "ended",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceListEvent {
    pub change: PriceListChange,
    /// The price list after the change.
    pub list: Box<PriceList>,
    /// The entries that were added or given another price.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: PriceEntries,
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: BTreeSet<ProductId>,
}
