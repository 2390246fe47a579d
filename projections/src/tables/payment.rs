//! Payments and refunds, written by the order's partition.

use tillroll_events::{
    BuyerId, Currency, Money, OrderChange, OrderEvent, OrderId, PaymentOutcome, Provider, RefundId,
    RefundReason, RefundStatus, Timestamp,
};

use crate::sql::{Json, Label, Rows, View, table};

table! {
    /// Money that arrived, whether or not its order could take it.
    payments {
        key {
            order_id: OrderId,
            provider: Provider,
            transaction_id: Label,
        }
        columns {
            buyer_id: BuyerId,
            amount: Money,
            currency: Currency,
            outcome: PaymentOutcome,
            received_at: Timestamp,
        }
        indexes {
            (transaction_id),
        }
    }
}

table! {
    refunds {
        key {
            id: RefundId,
        }
        columns {
            order_id: OrderId,
            buyer_id: BuyerId,
            reason: RefundReason,
            status: RefundStatus,
            amount: Money,
            cash: Money,
            coins: Money,
            currency: Currency,
            provider: Option<Provider>,
            transaction_id: Option<String>,
            provider_refund_id: Option<String>,
            created_at: Timestamp,
            lines: Json,
            sellers: Json,
        }
        indexes {
            (order_id),
        }
    }
}

pub(super) const REFUND_RECORD: View = View {
    name: "t_payment_refund_record",
    select: |_| {
        "SELECT order_id, transaction_id AS payment_order_no, id AS refund_id,
                provider_refund_id AS payment_refund_no, provider, amount, cash, coins, currency,
                status, created_at
         FROM refunds"
            .into()
    },
};

pub(super) fn project(rows: &mut Rows, event: &OrderEvent) {
    match &event.change {
        OrderChange::PaymentReceived { payment, .. } => rows.add(payments::Row {
            order_id: event.order_id,
            provider: payment.provider,
            transaction_id: Label(payment.transaction_id.clone()),
            buyer_id: event.buyer_id.clone(),
            amount: payment.amount,
            currency: payment.currency,
            outcome: payment.outcome,
            received_at: payment.received_at,
        }),
        OrderChange::RefundAccepted { refund, .. }
        | OrderChange::RefundSucceeded(refund)
        | OrderChange::RefundFailed(refund) => rows.put(refunds::Row {
            id: refund.id,
            order_id: event.order_id,
            buyer_id: event.buyer_id.clone(),
            reason: refund.reason,
            status: refund.status,
            amount: refund.amount,
            cash: refund.cash,
            coins: refund.coins,
            currency: refund.currency,
            provider: refund.provider,
            transaction_id: refund.transaction_id.clone(),
            provider_refund_id: refund.provider_refund_id.clone(),
            created_at: refund.created_at,
            lines: Json::of(&refund.lines),
            sellers: Json::of(&refund.sellers),
        }),
        _ => {}
    }
}
