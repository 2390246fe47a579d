//! Public events about a buyer. Their subject is `buyer:{buyer_id}`, or a subscription's id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    BuyerChange, BuyerEvent, BuyerId, Money, OrderId, Owned, Period, ProductId, Provider, SellerId,
    SubscriptionChange, SubscriptionEvent, SubscriptionId, SubscriptionStatus, Timestamp,
};

use super::{Data, News};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct OwnedData {
    buyer_id: BuyerId,
    seller_id: SellerId,
    product_id: ProductId,
    /// The order that bought it.
    order_id: OrderId,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct FlagData {
    buyer_id: BuyerId,
    /// Null once the flag is cleared.
    flagged_until: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct SubscriptionData {
    subscription_id: SubscriptionId,
    buyer_id: BuyerId,
    seller_id: SellerId,
    product_id: ProductId,
    status: SubscriptionStatus,
    /// Of each renewal.
    price: Money,
    period: Period,
    periods_paid: u32,
    period_ends_at: Timestamp,
    /// The order that paid for the latest period.
    order_id: OrderId,
    /// Who is asked for each renewal. Null if the wallet pays.
    provider: Option<Provider>,
    /// When it is next charged, or when a cancellation takes effect.
    due_at: Option<Timestamp>,
    failed_charges: u32,
    unpaid_order_id: Option<OrderId>,
}

pub(super) fn news(event: &BuyerEvent) -> News {
    let buyer_id = || event.buyer_id.clone();
    let flag = |flagged_until| FlagData { buyer_id: buyer_id(), flagged_until };
    let owning = |Owned { seller_id, product_id, order_id, .. }| OwnedData {
        buyer_id: buyer_id(),
        seller_id,
        product_id,
        order_id,
    };
    let (order_id, data) = match event.change.clone() {
        BuyerChange::Granted(owned) => (Some(owned.order_id), Data::ProductGranted(owning(owned))),
        BuyerChange::TakenBack(owned) => (Some(owned.order_id), Data::ProductTakenBack(owning(owned))),
        BuyerChange::Flagged { until } => (None, Data::BuyerFlagged(flag(Some(until)))),
        BuyerChange::FlagCleared => (None, Data::BuyerFlagCleared(flag(None))),
    };
    // Not the bare id: a buyer could be named like an order, of which another partition speaks.
    News { subject: format!("buyer:{}", event.buyer_id), order_id, data }
}

pub(super) fn subscription_news(event: &SubscriptionEvent) -> News {
    let SubscriptionEvent { change, subscription } = event;
    let (paid, unpaid) = (Some(subscription.order_id), subscription.unpaid_order_id);
    let (kind, order_id): (fn(SubscriptionData) -> Data, _) = match change {
        SubscriptionChange::Started => (Data::SubscriptionStarted, paid),
        SubscriptionChange::RenewalComing => (Data::RenewalComing, None),
        SubscriptionChange::RenewalOrdered => (Data::RenewalOrdered, unpaid),
        SubscriptionChange::ChargeFailed => (Data::ChargeFailed, unpaid),
        SubscriptionChange::Renewed => (Data::SubscriptionRenewed, paid),
        SubscriptionChange::MandateChanged => (Data::MandateChanged, None),
        SubscriptionChange::CancellationAsked => (Data::CancellationAsked, None),
        SubscriptionChange::Rescheduled => (Data::SubscriptionRescheduled, None),
        SubscriptionChange::Ended => (Data::SubscriptionEnded, None),
    };
    let data = SubscriptionData {
        subscription_id: subscription.id,
        buyer_id: subscription.buyer_id.clone(),
        seller_id: subscription.seller_id.clone(),
        product_id: subscription.product_id.clone(),
        status: subscription.status,
        price: subscription.price,
        period: subscription.period,
        periods_paid: subscription.periods_paid,
        period_ends_at: subscription.period_ends_at,
        order_id: subscription.order_id,
        provider: subscription.mandate.as_ref().map(|mandate| mandate.provider),
        due_at: subscription.due_at,
        failed_charges: subscription.failed_charges,
        unpaid_order_id: unpaid,
    };
    News { subject: subscription.id.to_string(), order_id, data: kind(data) }
}
