//! Flash sales and their items. A sale has an owner of its own; an item lives with its seller's stock.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, FlashCode, FlashItemId, FlashSaleId, Money, OrderId, ProductId, SellerId, Stock, Timestamp,
    Window, words,
};

words! {
    /// What operators and timers have made of a promotion. Its window says whether an active one is running.
    pub enum RunState {
        Active = "active",
        Paused = "paused",
        Ended = "ended",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlashSale {
    pub id: FlashSaleId,
    pub name: String,
    pub window: Window,
    /// How long winners have to pay, if not as long as other buyers.
    pub payment_window_seconds: Option<u32>,
    /// If it has a quiz, the least time that an answer must take.
    pub quiz_seconds: Option<u32>,
    pub state: RunState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlashItem {
    pub id: FlashItemId,
    pub sale_id: FlashSaleId,
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub product_name: String,
    pub price: Money,
    pub shipping: Money,
    /// Every unit ever set aside for the item.
    pub quantity: u64,
    pub limit_per_buyer: u64,
    pub window: Window,
    pub payment_window_seconds: Option<u32>,
    pub quiz: Option<Quiz>,
    /// Secret until the sale opens.
    pub code: FlashCode,
    pub state: RunState,
    pub sale_paused: bool,
    /// Its name in Redis, which the sale gives out so that no two items share one.
    pub listing_name: Option<String>,
    pub lists_at: Timestamp,
    /// Whether it is in Redis: from `lists_at` until it closes.
    pub listed: bool,
    pub counts: FlashCounts,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quiz {
    /// The least time that an answer must take.
    pub seconds: u32,
    /// Signs one item's challenges, and is never shown.
    pub secret: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct FlashCounts {
    pub left: u64,
    pub held: u64,
    pub sold: u64,
    /// How many of those sold have been refunded. They do not go back on sale at the flash price.
    #[serde(default)]
    pub refunded: u64,
}

/// A sale's note of one of its items.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SaleEntry {
    pub item_id: FlashItemId,
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub listing_name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlashEvent {
    /// The sale as the change left it.
    Sale {
        change: SaleChange,
        sale: FlashSale,
    },
    ItemEntered {
        sale_id: FlashSaleId,
        entry: SaleEntry,
    },
    /// The item has ended before its sale, and no longer takes up room there.
    ItemLeft {
        sale_id: FlashSaleId,
        item_id: FlashItemId,
    },
    /// The item and its product's stock as the change left them.
    Item {
        change: ItemChange,
        item: Box<FlashItem>,
        stock: Stock,
    },
    /// Whether or not the units go back to stock. `counts` are the item's afterwards.
    UnitsRefunded {
        item_id: FlashItemId,
        order_id: OrderId,
        quantity: u64,
        counts: FlashCounts,
    },
}

words! {
    pub enum SaleChange {
        Created = "created",
        Paused = "paused",
        Resumed = "resumed",
        Ended = "ended",
    }
}

words! {
    pub enum ItemChange {
        /// Its quantity moved from `available` to `in_flash_sales`.
        Added = "added",
        Named = "named",
        Listed = "listed",
        /// By itself or with its sale.
        Paused = "paused",
        Resumed = "resumed",
        /// More units moved from `available` to `in_flash_sales`.
        Raised = "raised",
        /// What was left went back to `available`, and the item left Redis.
        Closed = "closed",
    }
}
