//! Products, their stock, and holds on it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, EndpointId, FlashCode, FlashCounts, FlashItemId, HoldId, Money, Period, ProductId, RequestKey,
    ReservationId, SellerId, Timestamp, words,
};

words! {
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
    /// The least that a unit may cost after discounts and coupons.
    pub floor_price: Option<Money>,
    pub kind: ProductKind,
    /// What each unit of a top-up puts in the wallet.
    pub coins_granted: Option<Money>,
    /// Whether a top-up grants whatever its price is. Absent if it was last changed in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coins_follow_price: Option<bool>,
    /// Of a subscription.
    pub period: Option<Period>,
    /// The webhook endpoint of the third party that delivers it.
    pub supplier_id: Option<EndpointId>,
    pub listed: bool,
    pub stock: Stock,
}

impl Product {
    /// What a top-up grants, unless that follows its price. One of format 1 follows it if the two are equal.
    pub fn fixed_coins(&self) -> Option<Money> {
        self.coins_granted.filter(|granted| !self.coins_follow_price.unwrap_or(*granted == self.price))
    }
}

/// Where a product's units are. The four sum to what was put in.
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

/// Some units of one product of a seller that the context names.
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

/// What one step in a hold's life moved. A product appears once.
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
    /// The item's code while the item is listed, because Redis files its counter under it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_code: Option<FlashCode>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StockEvent {
    /// Its stock is what was put in.
    ProductAdded(Product),
    /// Its stock is as it was.
    ProductChanged(Product),
    StockAdjusted {
        seller_id: SellerId,
        product_id: ProductId,
        change: i64,
        stock: Stock,
    },
    /// From `available`, or from `in_flash_sales` for a flash item, to `reserved`.
    Reserved {
        movement: Movement,
        /// A reservation is released then. An order's hold waits for the order's fate, however late.
        deadline: Timestamp,
        /// Lets a retry of a flash purchase find this hold.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<RequestKey>,
    },
    /// From `reserved` to `sold`.
    Confirmed(Movement),
    /// From `reserved` back on sale: to its flash item while that is not closed, else to `available`.
    Released(Movement),
    /// From `sold` to `available`, by a refund. A flash item's counts stay as they are.
    Returned(Movement),
    /// A release came before its hold, which is refused if it ever arrives.
    Tombstoned {
        hold_id: HoldId,
        seller_id: SellerId,
    },
}

words! {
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
