//! Orders, and the fold from their events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    BuyerId, Digest, FlashItemId, Money, OrderId, Payment, PaymentAttempt, PaymentOutcome, Price, Provider,
    Refund, RefundId, RefundStatus, Timestamp, words,
};

words! {
    pub enum OrderStatus {
        AwaitingPayment = "awaiting_payment",
        Paid = "paid",
        Fulfilled = "fulfilled",
        Cancelled = "cancelled",
        Expired = "expired",
        Refunded = "refunded",
    }
}

/// What is fixed when an order is placed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OrderTerms {
    pub price: Price,
    pub placed_at: Timestamp,
    pub expires_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flash_item_id: Option<FlashItemId>,
    /// Stands for the cart and reference, so that sending them again finds this order while it is unpaid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cart: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OrderEvent {
    pub order_id: OrderId,
    pub buyer_id: BuyerId,
    pub change: OrderChange,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderChange {
    Placed(Arc<OrderTerms>),
    PaymentStarted(PaymentAttempt),
    /// Money arrived, whether or not the order could take it. `paid` is the order's total afterwards.
    PaymentReceived {
        payment: Payment,
        paid: Money,
    },
    PaymentFailed {
        provider: Provider,
        transaction_id: String,
    },
    Paid,
    Cancelled,
    Expired,
    /// `paid` and `refunded` are the order's totals afterwards.
    RefundAccepted {
        refund: Box<Refund>,
        paid: Money,
        refunded: Money,
    },
    /// The refund as it stands once its cash has gone back.
    RefundSucceeded(Box<Refund>),
    /// The refund as it stands once the provider has refused it. Its cash is still owed.
    RefundFailed(Box<Refund>),
    /// Nothing is left to refund.
    Refunded,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    pub buyer_id: BuyerId,
    pub terms: Arc<OrderTerms>,
    pub status: OrderStatus,
    /// What came in and was either kept or given back. A payment of the wrong amount is neither, at first.
    pub paid: Money,
    /// Every accepted refund, finished or not.
    pub refunded: Money,
    pub attempts: Vec<PaymentAttempt>,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
}

impl Order {
    pub fn placed(id: OrderId, buyer_id: BuyerId, terms: Arc<OrderTerms>) -> Self {
        Self {
            id,
            buyer_id,
            terms,
            status: OrderStatus::AwaitingPayment,
            paid: Money::ZERO,
            refunded: Money::ZERO,
            attempts: Vec::new(),
            payments: Vec::new(),
            refunds: Vec::new(),
        }
    }

    pub fn apply(&mut self, change: &OrderChange) {
        match change {
            OrderChange::Placed(_) | OrderChange::PaymentFailed { .. } => {}
            OrderChange::PaymentStarted(attempt) => self.attempts.push(attempt.clone()),
            OrderChange::PaymentReceived { payment, paid } => {
                self.payments.reserve_exact(1);
                self.payments.push(payment.clone());
                self.paid = *paid;
            }
            OrderChange::Paid => self.status = OrderStatus::Paid,
            OrderChange::Cancelled => self.status = OrderStatus::Cancelled,
            OrderChange::Expired => self.status = OrderStatus::Expired,
            OrderChange::RefundAccepted { refund, paid, refunded } => {
                self.refunds.push(Refund::clone(refund));
                (self.paid, self.refunded) = (*paid, *refunded);
            }
            OrderChange::RefundSucceeded(refund) | OrderChange::RefundFailed(refund) => {
                for known in self.refunds.iter_mut().filter(|known| known.id == refund.id) {
                    known.clone_from(refund);
                }
            }
            OrderChange::Refunded => self.status = OrderStatus::Refunded,
        }
    }

    /// The payment that paid for the order, if it took any cash.
    pub fn accepted_payment(&self) -> Option<&Payment> {
        self.payments.iter().find(|payment| payment.outcome == PaymentOutcome::Accepted)
    }

    /// The refund, as long as its cash has not gone back.
    pub fn owed_refund(&self, refund_id: RefundId) -> Option<&Refund> {
        self.refunds.iter().find(|refund| refund.id == refund_id && refund.status != RefundStatus::Succeeded)
    }
}
