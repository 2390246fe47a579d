//! Money that came in for an order, and money that goes back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Currency, Money, Price, RefundId, SellerId, Timestamp, string_enum};

string_enum! {
    pub enum Provider {
        Sandbox = "sandbox",
        Wechat = "wechat",
        Alipay = "alipay",
        Stripe = "stripe",
        External = "external",
    }
}

/// A started payment: the buyer was sent to a provider to pay, or their mandate there is about to be charged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PaymentAttempt {
    pub provider: Provider,
    /// The buyer's id at the provider, if that differs from the buyer id.
    pub payer_id: Option<String>,
    /// The payment's id at the provider, if that differs from the order id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mandate_id: Option<String>,
}

impl PaymentAttempt {
    pub fn new(provider: Provider, payer_id: Option<String>) -> Self {
        Self { provider, payer_id, reference: None, mandate_id: None }
    }
}

string_enum! {
    pub enum PaymentOutcome {
        /// The payment paid for the order.
        Accepted = "accepted",
        /// The amount or currency was wrong, so the payment waits for an operator.
        Mismatched = "mismatched",
        /// The order was already paid, cancelled or expired, so the payment is refunded.
        Surplus = "surplus",
    }
}

/// Money that a provider says it took. An order has one for each provider and transaction id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Payment {
    pub provider: Provider,
    pub transaction_id: String,
    pub amount: Money,
    pub currency: Currency,
    pub outcome: PaymentOutcome,
    pub received_at: Timestamp,
}

string_enum! {
    pub enum RefundStatus {
        Pending = "pending",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

string_enum! {
    pub enum RefundReason {
        /// Part or all of the order's price goes back, on request or because a supplier could not deliver.
        Requested = "requested",
        /// The refund returns one whole payment that did not pay for the order.
        UnwantedPayment = "unwanted_payment",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refund {
    pub id: RefundId,
    pub reason: RefundReason,
    pub status: RefundStatus,
    /// Cash and coins together.
    pub amount: Money,
    pub cash: Money,
    pub coins: Money,
    pub currency: Currency,
    /// One entry for each order line whose units are refunded.
    pub lines: Vec<RefundedLine>,
    /// What each seller gives back. For a requested refund these sum to `amount`.
    pub sellers: Vec<RefundedPart>,
    /// With `transaction_id`, names the payment that the cash goes back to. Absent if the refund has no cash.
    pub provider: Option<Provider>,
    pub transaction_id: Option<String>,
    pub provider_refund_id: Option<String>,
    pub created_at: Timestamp,
}

impl Refund {
    pub fn is_from_format_1(&self) -> bool {
        self.sellers.iter().any(RefundedPart::is_from_format_1)
    }

    /// The part of the refund that this seller gives back, if any.
    pub fn for_seller(&self, seller_id: &SellerId, price: &Price) -> Option<Self> {
        let lines = self.lines.iter().filter(|refunded| price.lines[refunded.line].seller_id == *seller_id);
        Some(Self { lines: lines.cloned().collect(), ..self.amounts_for(seller_id)? })
    }

    /// Like [`Refund::for_seller`] but without the lines, for callers that do not have the order's price.
    pub fn amounts_for(&self, seller_id: &SellerId) -> Option<Self> {
        let part = self.sellers.iter().find(|part| part.seller_id == *seller_id)?;
        Some(Self {
            amount: part.amount,
            cash: part.amount - part.coins,
            coins: part.coins,
            lines: Vec::new(),
            sellers: vec![part.clone()],
            ..self.clone()
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefundedLine {
    /// The order's line, counting from 0.
    pub line: usize,
    pub quantity: u64,
    /// What the buyer had paid for these units, less earlier refunds.
    pub amount: Money,
    /// How many of the units had not been shipped, and so never will be.
    pub unshipped: u64,
    /// How many of the units went back to stock.
    pub restocked: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefundedPart {
    pub seller_id: SellerId,
    pub amount: Money,
    /// How much of the amount goes back as coins.
    pub coins: Money,
    /// How much of the amount is shipping.
    pub shipping: Money,
    /// How much of the platform's subsidy the seller gives up with this refund. Absent if it was recorded in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reversed_subsidy: Option<Money>,
}

impl RefundedPart {
    /// A format 1 refund reversed subsidy only for units, and was not reported to any budget, flash item or supplier.
    pub fn is_from_format_1(&self) -> bool {
        self.reversed_subsidy.is_none()
    }
}
