//! What went wrong with an order and needs a retry or a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExceptionId, Money, Provider, RefundId, Timestamp, words};

words! {
    pub enum ExceptionKind {
        /// A payment named an order that does not exist, or that is another buyer's.
        UnknownOrder = "unknown_order",
        /// A payment had the wrong amount or currency.
        WrongAmount = "wrong_amount",
        /// A known transaction was reported again with another amount.
        ConflictingNotice = "conflicting_notice",
        /// The provider refused a refund, so its cash is still owed.
        RefundFailed = "refund_failed",
    }
}

words! {
    pub enum ExceptionStatus {
        Open = "open",
        Resolved = "resolved",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exception {
    pub id: ExceptionId,
    pub kind: ExceptionKind,
    pub status: ExceptionStatus,
    /// As it was given, so it may name no order at all.
    pub order_id: String,
    pub provider: Option<Provider>,
    pub transaction_id: Option<String>,
    pub refund_id: Option<RefundId>,
    pub amount: Money,
    pub detail: String,
    pub raised_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
}

/// Each carries the exception as it then stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExceptionEvent {
    Raised(Box<Exception>),
    Resolved(Box<Exception>),
}
