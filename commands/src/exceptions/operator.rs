//! What an operator can do about an exception.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Cancellation, Exception, ExceptionEvent, ExceptionId, ExceptionKind, ExceptionStatus, OrderChange, Route,
    SettledId, Supply,
};

use super::{payment_of, resolved, strays};
use crate::orders::Draft;
use crate::{Command, Context, Decision, Refusal, Shop};

fn find(shop: &Shop, id: ExceptionId) -> Result<&Exception, Refusal> {
    shop.exceptions.by_id.get(&id).ok_or_else(|| Refusal::not_found("exception", id))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetException {
    pub id: ExceptionId,
}

impl Command for GetException {
    type Reply = Exception;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Exception>, Refusal> {
        find(shop, self.id).cloned().map(Decision::answer)
    }
}

/// Brings the next retry forward to now.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RetryException {
    pub id: ExceptionId,
}

impl Command for RetryException {
    type Reply = Exception;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Exception>, Refusal> {
        let old = find(shop, self.id)?;
        if old.retry_at.is_none() {
            let state =
                if old.status == ExceptionStatus::Open { "about no call that failed" } else { "resolved" };
            return Err(Refusal::wrong_state("exception", state, "retried"));
        }
        let exception = Exception { retry_at: Some(context.now), ..old.clone() };
        Ok(Decision::record(vec![ExceptionEvent::Updated(Box::new(exception.clone())).into()], exception))
    }
}

/// Says that a person has dealt with it: a failed refund has been paid by hand, a supplier's lines delivered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ResolveException {
    pub id: ExceptionId,
    pub note: Option<String>,
    /// Instead, gives the money back: a payment of the wrong amount or for no order, or a supplier's lines.
    pub refund: bool,
}

impl Command for ResolveException {
    type Reply = Exception;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn names(&self, shop: &Shop) -> Vec<SettledId> {
        find(shop, self.id).iter().flat_map(|open| open.order_id.parse()).map(SettledId::Order).collect()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Exception>, Refusal> {
        let open = find(shop, self.id)?;
        if open.status != ExceptionStatus::Open {
            return Err(Refusal::wrong_state("exception", open.status, "resolved again"));
        }
        if self.refund && open.kind == ExceptionKind::UnknownOrder {
            return strays::send_back(open, self.note, shop, context);
        }
        if self.refund && !matches!(open.kind, ExceptionKind::WrongAmount | ExceptionKind::SupplierDown) {
            return Err(Refusal::invalid(
                "refund",
                format!("an exception of kind {} has nothing to refund", open.kind),
            ));
        }
        let exception = resolved(open, self.note, context);
        let mut events = vec![ExceptionEvent::Resolved(Box::new(exception.clone())).into()];
        if let Some(order) = shop.orders.named(&open.order_id) {
            let mut draft = Draft::new(shop, order);
            draft.follow_resolution(&exception, self.refund, context);
            events.append(&mut draft.events);
        }
        Ok(Decision::record(events, exception))
    }
}

impl Draft<'_> {
    /// Records on the order what the operator has done, or gives the money back.
    fn follow_resolution(&mut self, exception: &Exception, refund: bool, context: &mut Context) {
        match *exception {
            Exception { kind: ExceptionKind::PaymentNotClosed, .. } => {
                self.change(OrderChange::PaymentsClosed)
            }
            Exception { kind: ExceptionKind::SupplierDown, supplier_id: Some(supplier_id), .. } => {
                let detail = exception.note.clone().unwrap_or_else(|| "Settled by an operator.".into());
                if refund {
                    // Before the verdict, which would spare the supplier its cancellation.
                    self.refund_supply(supplier_id, context);
                }
                self.settle_supply(Supply { supplier_id, accepted: !refund, detail }, context);
            }
            Exception {
                kind: ExceptionKind::CancellationFailed,
                supplier_id: Some(supplier_id),
                refund_id: Some(refund_id),
                ..
            } => self.note_supplier_told(Cancellation { supplier_id, refund_id }),
            Exception { kind: ExceptionKind::RefundFailed, refund_id: Some(refund_id), .. } => {
                if let Some(owed) = self.order.owed_refund(refund_id).cloned() {
                    self.refund_succeeded(&owed, None);
                }
            }
            Exception { kind: ExceptionKind::WrongAmount, .. } if refund => {
                if let Some(payment) = payment_of(exception, &self.order).cloned() {
                    self.give_back(&payment, context);
                }
            }
            _ => {}
        }
    }
}
