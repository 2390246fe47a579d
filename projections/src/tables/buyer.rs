//! What buyers own and subscribe to, and their flags, written by the buyer's partition.

use tillroll_events::{
    BuyerChange, BuyerEvent, BuyerId, Money, OrderId, Owned, Period, ProductId, Provider, SellerId,
    Subscription, SubscriptionId, SubscriptionStatus, Timestamp,
};

use crate::sql::{Rows, table};

table! {
    owned_products {
        key {
            buyer_id: BuyerId,
            seller_id: SellerId,
            product_id: ProductId,
        }
        columns {
            order_id: OrderId,
            granted_at: Timestamp,
        }
        indexes {}
    }
}

table! {
    /// An expired flag stays until the next one replaces it.
    buyer_flags {
        key {
            buyer_id: BuyerId,
        }
        columns {
            flagged_at: Timestamp,
            flagged_until: Timestamp,
        }
        indexes {
            (flagged_until),
        }
    }
}

table! {
    subscriptions {
        key {
            id: SubscriptionId,
        }
        columns {
            buyer_id: BuyerId,
            seller_id: SellerId,
            product_id: ProductId,
            status: SubscriptionStatus,
            price: Money,
            period: Period,
            started_at: Timestamp,
            periods_paid: u32,
            period_ends_at: Timestamp,
            order_id: OrderId,
            /// The provider of the mandate. The mandate's id stays in the log.
            provider: Option<Provider>,
            due_at: Option<Timestamp>,
            failed_charges: u32,
            unpaid_order_id: Option<OrderId>,
        }
        indexes {
            (buyer_id, id),
            (seller_id, id),
        }
    }
}

pub(super) fn project(rows: &mut Rows, at: Timestamp, event: &BuyerEvent) {
    let BuyerEvent { buyer_id, change } = event.clone();
    match change {
        BuyerChange::Granted(Owned { seller_id, product_id, order_id, .. }) => {
            rows.put(owned_products::Row { buyer_id, seller_id, product_id, order_id, granted_at: at });
        }
        BuyerChange::TakenBack(owned) => {
            rows.delete(owned_products::key(buyer_id, owned.seller_id, owned.product_id));
        }
        BuyerChange::Flagged { until } => {
            rows.put(buyer_flags::Row { buyer_id, flagged_at: at, flagged_until: until });
        }
        BuyerChange::FlagCleared => rows.delete(buyer_flags::key(buyer_id)),
        BuyerChange::Struck { .. } | BuyerChange::FlagCopied { .. } => {}
    }
}

pub(super) fn project_subscription(rows: &mut Rows, subscription: &Subscription) {
    rows.put(subscriptions::Row {
        id: subscription.id,
        buyer_id: subscription.buyer_id.clone(),
        seller_id: subscription.seller_id.clone(),
        product_id: subscription.product_id.clone(),
        status: subscription.status,
        price: subscription.price,
        period: subscription.period,
        started_at: subscription.started_at,
        periods_paid: subscription.periods_paid,
        period_ends_at: subscription.period_ends_at,
        order_id: subscription.order_id,
        provider: subscription.mandate.as_ref().map(|mandate| mandate.provider),
        due_at: subscription.due_at,
        failed_charges: subscription.failed_charges,
        unpaid_order_id: subscription.unpaid_order_id,
    });
}
