//! What is known of a buyer besides their orders and wallets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BuyerId, OrderId, ProductId, SellerId, Timestamp};

/// A virtual product that a buyer has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owned {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub order_id: OrderId,
    /// Its name in Redis: the product's id, or `seller:product` if the buyer has another seller's of that id.
    pub member: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BuyerEvent {
    pub buyer_id: BuyerId,
    pub change: BuyerChange,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BuyerChange {
    Granted(Owned),
    TakenBack(Owned),
    /// Barred from flash sales for leaving orders unpaid.
    Flagged {
        until: Timestamp,
    },
    FlagCleared,
}
