//! Public events about an order and its money. Their subject is the order's id, or an exception's own.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    BuyerId, Cancellation, Exception, ExceptionEvent, FlashItemId, Money, OrderChange, OrderEvent, OrderId,
    OrderStatus, OrderTerms, Payment, Price, Provider, Refund, Shipment, SubscriptionId, Supply, Timestamp,
};

use super::{Data, News};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct OrderData<T> {
    order_id: OrderId,
    buyer_id: BuyerId,
    reference: Option<String>,
    #[serde(flatten)]
    detail: T,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct TermsData {
    #[serde(flatten)]
    price: Price,
    expires_at: Timestamp,
    flash_item_id: Option<FlashItemId>,
    /// Given on a renewal.
    subscription_id: Option<SubscriptionId>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct NoData {}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct StatusData {
    status: OrderStatus,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PaidData {
    status: OrderStatus,
    /// The order's total afterwards, in cash and coins.
    paid: Money,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ShipmentData {
    shipment: Shipment,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct SupplyData {
    supply: Supply,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CancellationData {
    cancellation: Cancellation,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct AttemptData {
    provider: Provider,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct PaymentData {
    payment: Payment,
    /// The order's total afterwards.
    paid: Money,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct FailureData {
    provider: Provider,
    transaction_id: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct RefundAcceptedData {
    refund: Refund,
    /// The order's total afterwards.
    paid: Money,
    /// The order's total afterwards.
    refunded: Money,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct RefundData {
    refund: Refund,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ExceptionData {
    exception: Exception,
}

pub(super) fn news(event: &OrderEvent) -> News {
    News { subject: event.order_id.to_string(), order_id: Some(event.order_id), data: describe(event) }
}

pub(crate) fn describe(event: &OrderEvent) -> Data {
    fn about<T>(event: &OrderEvent, detail: T) -> OrderData<T> {
        let (buyer_id, reference) = (event.buyer_id.clone(), event.reference.clone());
        OrderData { order_id: event.order_id, buyer_id, reference, detail }
    }
    let status = |status| about(event, StatusData { status });
    match event.change.clone() {
        OrderChange::Placed(terms) => {
            let price = Price::clone(&terms.price);
            let OrderTerms { expires_at, flash_item_id, subscription_id, .. } = *terms;
            Data::OrderPlaced(about(event, TermsData { price, expires_at, flash_item_id, subscription_id }))
        }
        OrderChange::Paid { paid, .. } => {
            Data::OrderPaid(about(event, PaidData { status: OrderStatus::Paid, paid }))
        }
        OrderChange::Shipped(shipment) => Data::OrderShipped(about(event, ShipmentData { shipment })),
        OrderChange::Supplied(supply) => Data::OrderSupplied(about(event, SupplyData { supply })),
        OrderChange::SupplyCancelled(cancellation) => {
            Data::SupplyCancelled(about(event, CancellationData { cancellation }))
        }
        OrderChange::CancellationDelivered(cancellation) => {
            Data::CancellationDelivered(about(event, CancellationData { cancellation }))
        }
        OrderChange::Fulfilled => Data::OrderFulfilled(status(OrderStatus::Fulfilled)),
        OrderChange::Cancelled => Data::OrderCancelled(status(OrderStatus::Cancelled)),
        OrderChange::Expired => Data::OrderExpired(status(OrderStatus::Expired)),
        OrderChange::Refunded => Data::OrderRefunded(status(OrderStatus::Refunded)),
        OrderChange::PaymentStarted(attempt) => {
            Data::PaymentStarted(about(event, AttemptData { provider: attempt.provider }))
        }
        OrderChange::PaymentReceived { payment, paid } => {
            Data::PaymentReceived(about(event, PaymentData { payment, paid }))
        }
        OrderChange::PaymentFailed { provider, transaction_id } => {
            Data::PaymentFailed(about(event, FailureData { provider, transaction_id }))
        }
        OrderChange::PaymentsClosed => Data::PaymentsClosed(about(event, NoData {})),
        OrderChange::RefundAccepted { refund, paid, refunded, .. } => {
            Data::RefundAccepted(about(event, RefundAcceptedData { refund: *refund, paid, refunded }))
        }
        OrderChange::RefundSucceeded(refund) => {
            Data::RefundSucceeded(about(event, RefundData { refund: *refund }))
        }
        OrderChange::RefundFailed(refund) => Data::RefundFailed(about(event, RefundData { refund: *refund })),
    }
}

/// Not under the order's id: a payment that names another buyer is recorded by another partition.
pub(super) fn exception_news(event: &ExceptionEvent) -> News {
    let (kind, exception): (fn(ExceptionData) -> Data, _) = match event {
        ExceptionEvent::Raised(exception) => (Data::ExceptionRaised, exception),
        ExceptionEvent::Updated(exception) => (Data::ExceptionUpdated, exception),
        ExceptionEvent::Resolved(exception) => (Data::ExceptionResolved, exception),
    };
    let data = kind(ExceptionData { exception: Exception::clone(exception) });
    News { subject: exception.id.to_string(), order_id: exception.order_id.parse().ok(), data }
}
