//! Every way in which a request can be turned down.

use serde::{Deserialize, Serialize};
use tillroll_events::{Money, OrderId, OrderStatus, Price, ProductId, SellerId, Timestamp};

/// Whose move it is after a refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefusalKind {
    /// The request is wrong in itself.
    Invalid,
    Forbidden,
    Missing,
    /// The request is sound, but not as things stand.
    Conflict,
    /// Too much is waiting; the same request may succeed shortly.
    Busy,
    /// Something is down; the same request may succeed shortly.
    Down,
}

macro_rules! refusals {
    ($($kind:ident { $($(#[$meta:meta])* $code:literal => $variant:ident $({ $($fields:tt)* })?,)+ })+) => {
        /// An answer with a stable code. Its fields become members of the problem that the API returns.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
        #[serde(tag = "code")]
        pub enum Refusal {
            $($($(#[$meta])* #[serde(rename = $code)] $variant $({ $($fields)* })?,)+)+
        }

        impl Refusal {
            /// Every code, with its kind.
            pub const CODES: &[(&str, RefusalKind)] = &[$($(($code, RefusalKind::$kind),)+)+];

            pub fn code(&self) -> &'static str {
                match self {
                    $($(Self::$variant { .. } => $code,)+)+
                }
            }

            pub fn kind(&self) -> RefusalKind {
                match self {
                    $($(Self::$variant { .. })|+ => RefusalKind::$kind,)+
                }
            }
        }
    };
}

refusals! {
    Invalid {
        #[error("{field}: {reason}")]
        "invalid_request" => InvalidRequest { field: String, reason: String },
        #[error("This Idempotency-Key was used for another request. Send that request again, or use a new key.")]
        "idempotency_key_reused" => IdempotencyKeyReused,
    }
    Forbidden {
        #[error("{reason}")]
        "forbidden" => Forbidden { reason: String },
    }
    Missing {
        #[error("There is no {resource} {id}.")]
        "not_found" => NotFound { resource: String, id: String },
    }
    Conflict {
        #[error("Seller {seller_id} has no product {product_id}. Add it first, or take it out of the request.")]
        "unknown_product" => UnknownProduct { seller_id: SellerId, product_id: ProductId },
        #[error("Product {product_id} of seller {seller_id} is delisted. Take it out of the request.")]
        "product_delisted" => ProductDelisted { seller_id: SellerId, product_id: ProductId },
        #[error("{requested} of product {product_id} of seller {seller_id} were asked for, and {available} are available.")]
        "out_of_stock" => OutOfStock { seller_id: SellerId, product_id: ProductId, requested: u64, available: u64 },
        #[error("The {resource} is {state}, so it cannot be {action}.")]
        "wrong_state" => WrongState { resource: String, state: String, action: String },
        #[error("{reason}")]
        "limit_exceeded" => LimitExceeded { reason: String },
        #[error("The sale is {state}. It runs from {starts_at} to {ends_at}.")]
        "sale_not_open" => SaleNotOpen { state: String, starts_at: Timestamp, ends_at: Timestamp },
        #[error("That is not this item's code. Read the item again once its sale is open.")]
        "wrong_code" => WrongCode,
        #[error("The item has {left} units left. Units of unpaid orders may come back on sale.")]
        "sold_out" => SoldOut { left: u64 },
        #[error("A buyer may have {limit} of this item, and this one holds or has bought {taken}.{}", pay_or_cancel(unpaid_order_ids))]
        "buyer_limit_reached" => BuyerLimitReached { limit: u64, taken: u64, unpaid_order_ids: Vec<OrderId> },
        #[error("The product is already in this sale, as {item_id}. Raise that item's quantity instead.")]
        "already_in_sale" => AlreadyInSale { item_id: String },
        #[error("The total is {}, not the expected {expected_total}. Show the buyer the new price.", price.total)]
        "price_changed" => PriceChanged { expected_total: Money, price: Box<Price> },
        #[error("The buyer already has {limit} unpaid orders. Pay or cancel one first.")]
        "too_many_open_orders" => TooManyOpenOrders { limit: usize },
        #[error("{reason}")]
        "refund_exceeds_paid" => RefundExceedsPaid { reason: String },
    }
    Busy {
        #[error("Many people are queuing, try again.")]
        "busy" => Busy,
    }
    Down {
        #[error("{reason} Nothing was changed; try again shortly.")]
        "unavailable" => Unavailable { reason: String },
        #[error("The request may or may not have taken effect. Send it again with the same Idempotency-Key.")]
        "outcome_unknown" => OutcomeUnknown,
        #[error("This attempt took too long and was given up. Nothing was bought; try again.")]
        "attempt_abandoned" => AttemptAbandoned,
    }
}

fn pay_or_cancel(unpaid_order_ids: &[OrderId]) -> String {
    unpaid_order_ids.first().map(|order_id| format!(" Order {order_id} is still unpaid.")).unwrap_or_default()
}

impl Refusal {
    pub fn invalid(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::InvalidRequest { field: field.into(), reason: reason.into() }
    }

    pub fn forbidden(reason: impl Into<String>) -> Self {
        Self::Forbidden { reason: reason.into() }
    }

    pub fn not_found(resource: &str, id: impl ToString) -> Self {
        Self::NotFound { resource: resource.into(), id: id.to_string() }
    }

    pub fn unavailable(reason: impl Into<String>) -> Self {
        Self::Unavailable { reason: reason.into() }
    }

    pub(crate) fn wrong_state(resource: &str, state: impl ToString, action: &str) -> Self {
        Self::WrongState { resource: resource.into(), state: state.to_string(), action: action.into() }
    }

    pub(crate) fn order_is(status: OrderStatus, action: &str) -> Self {
        Self::wrong_state("order", status, action)
    }

    pub(crate) fn too_costly() -> Self {
        Self::invalid(
            "quantity",
            format!("the total would be over the limit of {} minor units", Money::LIMIT),
        )
    }
}
