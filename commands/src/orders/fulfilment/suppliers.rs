//! Ordering from a third-party supplier. It gets only its own lines, in a signed post whose id never changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tillroll_events::{
    ArchiveId, EndpointId, ExceptionKind, LineUnits, Order, OrderChange, OrderId, OrderStatus, Route, Supply,
    Timestamp,
};

use crate::orders::OrderDraft;
use crate::orders::exceptions::ExceptionKey;
use crate::webhooks::{self, WebhookClient, WebhookResponse};
use crate::{Caller, Command, Context, Decision, PartitionState, Refusal, Saga, World};

const MAX_DETAIL: usize = 200;

/// The supplier's lines, less what has been refunded.
fn units_for(order: &Order, supplier_id: EndpointId) -> Vec<LineUnits> {
    let own =
        order.terms.price.lines.iter().enumerate().filter(|(_, line)| line.supplier_id == Some(supplier_id));
    let unrefunded = own.map(|(number, line)| LineUnits {
        line: number,
        quantity: line.quantity - order.units_refunded(number),
    });
    unrefunded.filter(|units| units.quantity > 0).collect()
}

/// The suppliers that have yet to answer. A refunded order awaits none, so it is never fulfilled.
pub(crate) fn awaited_suppliers(order: &Order) -> BTreeSet<EndpointId> {
    let is_paid = matches!(order.status, OrderStatus::Paid | OrderStatus::Fulfilled);
    let lines = order.terms.price.lines.iter().enumerate();
    let named =
        lines.filter_map(|(number, line)| line.supplier_id.filter(|_| order.left_of(number).units > 0));
    named.filter(|supplier_id| is_paid && order.supply(*supplier_id).is_none()).collect()
}

impl ExceptionKey {
    pub(crate) fn supplier(order_id: OrderId, supplier_id: EndpointId) -> Self {
        Self { supplier_id: Some(supplier_id), ..Self::new(ExceptionKind::SupplierDown, order_id) }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SupplierCall {
    order_id: OrderId,
    supplier_id: EndpointId,
    body: String,
}

impl SupplierCall {
    /// Every attempt has the same body. A later refund leaves the body as it is, and sends a cancellation instead.
    pub(crate) fn if_awaited(order: &Order, supplier_id: EndpointId) -> Option<Self> {
        awaited_suppliers(order).get(&supplier_id)?;
        let lines = order.terms.price.lines.iter().enumerate();
        let own = lines.filter(|(_, line)| line.supplier_id == Some(supplier_id));
        let mut ordered: BTreeMap<_, _> = own.map(|(number, line)| (number, line.quantity)).collect();
        // Format 1 sent no cancellations, and left refunded units out of the order.
        let left_out = order.refunds.iter().filter(|refund| refund.is_from_format_1());
        for refunded in left_out.flat_map(|refund| &refund.lines) {
            ordered.entry(refunded.line).and_modify(|quantity| *quantity -= refunded.quantity);
        }
        ordered.retain(|_, quantity| *quantity > 0);
        let lines =
            ordered.into_iter().map(|(line, quantity)| describe_units(order, line, quantity)).collect();
        let body = body_about(order, "tillroll.supplier.order", order.paid_at?, lines);
        Some(Self { order_id: order.id, supplier_id, body: body.to_string() })
    }
}

pub(super) fn describe_units(order: &Order, number: usize, quantity: u64) -> Value {
    let line = &order.terms.price.lines[number];
    json!({ "line": number, "seller_id": line.seller_id, "product_id": line.product_id, "quantity": quantity })
}

/// The body of a post to a supplier.
pub(super) fn body_about(order: &Order, post_type: &str, timestamp: Timestamp, lines: Vec<Value>) -> Value {
    json!({
        "type": post_type,
        "timestamp": timestamp,
        "data": {
            "order_id": order.id,
            "buyer_id": order.buyer_id,
            "reference": order.terms.reference,
            "lines": lines,
        },
    })
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum SupplierAnswer {
    Accepted {
        order_number: String,
    },
    /// The supplier has refused for good, so its lines are refunded.
    Refused {
        reason: String,
    },
    NoAnswer {
        reason: String,
    },
}

/// Only an explicit order number or refusal counts. Any other response may be a proxy's, so the call is retried.
fn parse_answer(answer: &WebhookResponse) -> SupplierAnswer {
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    // Many encoders write "" or false for a field that was left out.
    let text = |field: &str| match &body[field] {
        Value::String(text) if !text.is_empty() => Some(text.chars().take(MAX_DETAIL).collect()),
        Value::Number(number) if number.as_u64() != Some(0) => Some(number.to_string()),
        _ => None,
    };
    match (answer.status, text("order_number"), text("refusal")) {
        (200..300, Some(order_number), None) => SupplierAnswer::Accepted { order_number },
        (200..300 | 400..500, None, Some(reason)) => SupplierAnswer::Refused { reason },
        (status, ..) => SupplierAnswer::NoAnswer {
            reason: format!("it answered {status} with no order_number or refusal"),
        },
    }
}

pub(crate) async fn call_supplier(world: &(impl World + WebhookClient), call: SupplierCall) {
    let SupplierCall { order_id, supplier_id, body } = call;
    let Ok(posted) =
        webhooks::post(world, supplier_id, format!("{order_id}_{supplier_id}"), body.into()).await
    else {
        return;
    };
    let answer = posted.map_or_else(
        |down| SupplierAnswer::NoAnswer { reason: down.to_string() },
        |answer| parse_answer(&answer),
    );
    // If this result is lost, the supplier is asked again under the same id.
    let _ = Saga::new(world, Caller::SYSTEM, None).send(RecordSupply { order_id, supplier_id, answer }).await;
}

impl OrderDraft<'_> {
    /// Records the supplier's final answer, and grants or refunds its lines.
    pub(crate) fn record_supply(&mut self, supply: Supply, context: &mut Context) {
        let (supplier_id, accepted) = (supply.supplier_id, supply.accepted);
        let is_awaited = awaited_suppliers(&self.order).contains(&supplier_id);
        self.change(OrderChange::Supplied(supply));
        if is_awaited && accepted {
            self.grant(Some(supplier_id), context);
        } else if is_awaited {
            self.refund_supply(supplier_id, context);
        }
    }

    /// Refunds what has not been delivered of the supplier's lines.
    pub(crate) fn refund_supply(&mut self, supplier_id: EndpointId, context: &mut Context) {
        let lines = units_for(&self.order, supplier_id).into_iter().map(|units| units.line);
        self.refund_undeliverable(lines, context);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordSupply {
    pub(crate) order_id: OrderId,
    pub(crate) supplier_id: EndpointId,
    pub(crate) answer: SupplierAnswer,
}

impl Command for RecordSupply {
    const NAME: &str = "RecordSupply";

    type Reply = ();

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.order_id.into()]
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { order_id, supplier_id, answer } = self;
        let (order, exception_key) =
            (state.orders.find(order_id, context.scope)?, ExceptionKey::supplier(order_id, supplier_id));
        let mut draft = OrderDraft::new(state, order);
        let (accepted, detail) = match answer {
            _ if order.supply(supplier_id).is_some() => return Ok(draft.answer(())),
            SupplierAnswer::Accepted { order_number } => (true, order_number),
            SupplierAnswer::Refused { reason } => (false, reason),
            SupplierAnswer::NoAnswer { reason } => {
                if awaited_suppliers(order).contains(&supplier_id) {
                    let worth = |units: LineUnits| order.left_of(units.line).paid;
                    let amount = units_for(order, supplier_id).into_iter().map(worth).sum();
                    let detail = format!("The supplier has not taken the order: {reason}.");
                    draft.push(exception_key.raise_for_retry(amount, detail, state, context));
                }
                return Ok(draft.answer(()));
            }
        };
        draft.record_supply(Supply { supplier_id, accepted, detail }, context);
        draft.events.extend(exception_key.resolve(state, context));
        Ok(draft.answer(()))
    }
}
