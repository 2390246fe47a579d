//! Tells a supplier that units which it may have taken on have been refunded. Each refund is one signed post.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tillroll_events::{
    ArchiveId, Cancellation, ExceptionKind, Order, OrderChange, OrderId, Refund, RefundedLine, Route,
};

use super::suppliers::{awaited_suppliers, body_about, describe_units};
use crate::orders::OrderDraft;
use crate::orders::exceptions::ExceptionKey;
use crate::webhooks::{self, WebhookClient};
use crate::{Caller, Command, Context, Decision, PartitionState, Refusal, Saga, World};

impl ExceptionKey {
    pub(crate) fn cancellation(
        order_id: OrderId,
        Cancellation { supplier_id, refund_id }: Cancellation,
    ) -> Self {
        Self {
            supplier_id: Some(supplier_id),
            refund_id: Some(refund_id),
            ..Self::new(ExceptionKind::CancellationFailed, order_id)
        }
    }
}

/// The refund's lines that come from the supplier.
fn cancelled_lines(order: &Order, cancellation: Cancellation) -> impl Iterator<Item = &RefundedLine> {
    let lines = order.refund(cancellation.refund_id).into_iter().flat_map(|refund| &refund.lines);
    lines.filter(move |refunded| {
        order.terms.price.lines[refunded.line].supplier_id == Some(cancellation.supplier_id)
    })
}

impl OrderDraft<'_> {
    /// Cancels with each supplier that has not refused the order. One that has not answered may have taken it all the
    /// same.
    pub(crate) fn cancel_with_suppliers(&mut self, refund: &Refund) {
        let price = &self.order.terms.price;
        let suppliers: BTreeSet<_> =
            refund.lines.iter().filter_map(|refunded| price.lines[refunded.line].supplier_id).collect();
        for supplier_id in suppliers {
            if self.order.supply(supplier_id).is_none_or(|supply| supply.accepted) {
                self.change(OrderChange::SupplyCancelled(Cancellation { supplier_id, refund_id: refund.id }));
            }
        }
    }

    pub(crate) fn note_cancellation_delivered(&mut self, cancellation: Cancellation) {
        if self.order.cancellations.contains(&cancellation) {
            self.change(OrderChange::CancellationDelivered(cancellation));
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct CancellationCall {
    order_id: OrderId,
    cancellation: Cancellation,
    body: String,
}

impl CancellationCall {
    /// A cancellation waits while the order itself is being posted, so that the supplier gets the two in order.
    pub(crate) fn if_due(order: &Order, cancellation: Cancellation) -> Option<Self> {
        if !order.cancellations.contains(&cancellation)
            || awaited_suppliers(order).contains(&cancellation.supplier_id)
        {
            return None;
        }
        let refund = order.refund(cancellation.refund_id)?;
        let describe = |refunded: &RefundedLine| {
            let mut units = describe_units(order, refunded.line, refunded.quantity);
            units["unshipped"] = json!(refunded.unshipped);
            units
        };
        let lines = cancelled_lines(order, cancellation).map(describe).collect();
        let mut body = body_about(order, "tillroll.supplier.cancellation", refund.created_at, lines);
        body["data"]["refund_id"] = json!(refund.id);
        Some(Self { order_id: order.id, cancellation, body: body.to_string() })
    }
}

pub(crate) async fn send_cancellation(world: &(impl World + WebhookClient), call: CancellationCall) {
    let CancellationCall { order_id, cancellation, body } = call;
    let Cancellation { supplier_id, refund_id } = cancellation;
    let Ok(posted) =
        webhooks::post(world, supplier_id, format!("{refund_id}_{supplier_id}"), body.into()).await
    else {
        return;
    };
    let failure = match posted {
        Ok(answer) if answer.is_success() => None,
        Ok(answer) => Some(format!("it answered {}", answer.status)),
        Err(down) => Some(down.to_string()),
    };
    // If this result is lost, the supplier is told again under the same id.
    let record = RecordCancellation { order_id, cancellation, failure };
    let _ = Saga::new(world, Caller::SYSTEM, None).send(record).await;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordCancellation {
    order_id: OrderId,
    cancellation: Cancellation,
    /// Why the cancellation was not delivered, or `None` if it was.
    failure: Option<String>,
}

impl Command for RecordCancellation {
    const NAME: &str = "RecordCancellation";

    type Reply = ();

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.order_id.into()]
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { order_id, cancellation, failure } = self;
        let order = state.orders.find(order_id, context.scope)?;
        let (mut draft, exception_key) =
            (OrderDraft::new(state, order), ExceptionKey::cancellation(order_id, cancellation));
        match failure {
            None => {
                draft.note_cancellation_delivered(cancellation);
                draft.events.extend(exception_key.resolve(state, context));
            }
            Some(reason) if order.cancellations.contains(&cancellation) => {
                let amount = cancelled_lines(order, cancellation).map(|refunded| refunded.amount).sum();
                let detail = format!("The supplier has not been told of a refund: {reason}.");
                draft.push(exception_key.raise_for_retry(amount, detail, state, context));
            }
            Some(_) => {}
        }
        Ok(draft.answer(()))
    }
}
