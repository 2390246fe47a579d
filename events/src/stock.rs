//! Products, their stock, and holds on it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, Classification, EndpointId, FlashCode, FlashCounts, FlashItemId, HoldId, Money, Period,
    ProductId, RequestKey, ReservationId, SellerId, Timestamp, Version, is_default, string_enum,
};

string_enum! {
    pub enum ProductKind {
        /// The only kind with stock.
        Physical = "physical",
        /// Unlimited, and owned once.
        Virtual = "virtual",
        /// A wallet top-up.
        Coins = "coins",
        Subscription = "subscription",
    }
}

/// One sellable unit of one seller.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Product {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub name: String,
    pub price: Money,
    /// The least that a unit may cost after all offers.
    pub floor_price: Option<Money>,
    pub kind: ProductKind,
    /// What each unit of a top-up puts in the wallet.
    pub coins_granted: Option<Money>,
    /// Whether a top-up grants as many coins as its current price. Absent if it was last changed in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coins_follow_price: Option<bool>,
    /// How often a subscription renews.
    pub period: Option<Period>,
    /// The webhook endpoint of the third party that delivers the product.
    pub supplier_id: Option<EndpointId>,
    pub listed: bool,
    pub stock: Stock,
    #[serde(default, skip_serializing_if = "is_default")]
    pub classification: Arc<Classification>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Version,
}

impl Product {
    /// The coins that a top-up grants, or `None` if they follow its price. In format 1 they follow the price if the two
    /// are equal.
    pub fn fixed_coins(&self) -> Option<Money> {
        self.coins_granted.filter(|granted| !self.coins_follow_price.unwrap_or(*granted == self.price))
    }
}

/// What a seller charges for shipping when a cart does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShippingRule {
    pub fee: Money,
    /// Shipping is free once the seller's goods cost this much, after all reductions.
    pub free_over: Option<Money>,
}

/// Carries a seller's shipping rule after a change, or none if it was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShippingEvent {
    pub seller_id: SellerId,
    pub rule: Option<ShippingRule>,
}

/// Where a product's units are. The four counts sum to the units that were put in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Stock {
    pub available: u64,
    /// Held for an unpaid order, flash orders included, or for a reservation.
    pub reserved: u64,
    /// Set aside for flash items, and neither held nor sold yet.
    pub in_flash_sales: u64,
    pub sold: u64,
}

impl Stock {
    pub fn total(self) -> u64 {
        self.available + self.reserved + self.in_flash_sales + self.sold
    }
}

/// A quantity of one product. Its seller is known from the context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Units {
    pub product_id: ProductId,
    pub quantity: u64,
}

/// Units that moved, and the product's stock afterwards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MovedUnits {
    pub product_id: ProductId,
    pub quantity: u64,
    pub stock: Stock,
}

/// The stock that moved when a hold was made, confirmed, released or returned. Each product appears once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Movement {
    pub hold_id: HoldId,
    pub seller_id: SellerId,
    pub lines: Vec<MovedUnits>,
    /// Present when the hold is on a flash item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flash: Option<FlashMovement>,
}

/// A flash item's side of a [`Movement`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlashMovement {
    pub item_id: FlashItemId,
    pub buyer_id: BuyerId,
    /// The item's counts afterwards.
    pub counts: FlashCounts,
    /// The item's code, present while the item is listed, because the Redis key of its counter contains the code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_code: Option<FlashCode>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StockEvent {
    /// The product's stock is its initial stock.
    ProductAdded(Product),
    /// The product's stock is unchanged.
    ProductChanged(Product),
    StockAdjusted {
        seller_id: SellerId,
        product_id: ProductId,
        change: i64,
        stock: Stock,
    },
    /// Units move from `available`, or from `in_flash_sales` for a flash item, to `reserved`.
    Reserved {
        movement: Movement,
        /// A reservation is released at this time. An order's hold is not: it waits until the order is paid, aborted,
        /// cancelled or expired, however late that is.
        deadline: Timestamp,
        /// The idempotency key of a flash purchase of format 1, whose order and receipt are in the buyer's partition.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<RequestKey>,
    },
    /// Units move from `reserved` to `sold`.
    Confirmed(Movement),
    /// Units move from `reserved` back to their flash item, unless it has closed, or else to `available`.
    Released(Movement),
    /// A refund moves units from `sold` to `available`. A flash item's counts do not change.
    Returned(Movement),
    /// A release arrived before its hold. The tombstone makes the seller refuse that hold if it ever arrives.
    Tombstoned {
        hold_id: HoldId,
        seller_id: SellerId,
    },
}

string_enum! {
    pub enum HoldState {
        Reserved = "reserved",
        Confirmed = "confirmed",
        Released = "released",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub id: ReservationId,
    pub seller_id: SellerId,
    pub status: HoldState,
    /// One for each product.
    pub lines: Vec<Units>,
    pub expires_at: Timestamp,
}
