//! Getting a refund's cash back to the payer, and recording how that went.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Currency, ExceptionKind, Money, Order, OrderChange, OrderId, Provider, Refund, RefundId, RefundStatus,
    Route, SettledId,
};

use crate::exceptions::Subject;
use crate::orders::Draft;
use crate::{Caller, Command, Context, Decision, Refusal, Saga, Shop, World};

#[derive(Debug, Clone)]
pub struct RefundCall {
    pub provider: Provider,
    pub order_id: OrderId,
    pub refund_id: RefundId,
    pub transaction_id: String,
    pub cash: Money,
    pub currency: Currency,
}

impl RefundCall {
    pub(crate) fn subject(&self) -> Subject {
        Subject {
            provider: Some(self.provider),
            transaction_id: Some(self.transaction_id.clone()),
            refund_id: Some(self.refund_id),
            ..Subject::new(ExceptionKind::RefundFailed, self.order_id)
        }
    }

    pub(crate) fn if_owed(order: &Order, refund_id: RefundId) -> Option<Self> {
        let refund = order.owed_refund(refund_id)?;
        let (provider, transaction_id) = (refund.provider?, refund.transaction_id.clone()?);
        Some(Self {
            provider,
            order_id: order.id,
            refund_id,
            transaction_id,
            cash: refund.cash,
            currency: refund.currency,
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum RefundResult {
    Succeeded {
        provider_refund_id: String,
    },
    Refused {
        reason: String,
    },
    /// It may or may not have been paid.
    NoAnswer {
        reason: String,
    },
}

pub(crate) async fn send(world: &impl World, call: &RefundCall) {
    let result = world.refund(call).await.unwrap_or_else(|down| RefundResult::NoAnswer { reason: down.0 });
    let record = RecordRefundResult { order_id: call.order_id, refund_id: call.refund_id, result };
    // If this is lost, the refund stays pending and its owner tries again.
    let _ = Saga::new(world, Caller::provider(call.provider), None).ask(record).await;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordRefundResult {
    pub order_id: OrderId,
    pub refund_id: RefundId,
    pub result: RefundResult,
}

impl Command for RecordRefundResult {
    type Reply = ();

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.order_id.into()]
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        let Some((owed, call)) =
            order.owed_refund(self.refund_id).zip(RefundCall::if_owed(order, self.refund_id))
        else {
            return Ok(Decision::answer(()));
        };
        let mut draft = Draft::new(shop, order);
        let detail = match self.result {
            RefundResult::Succeeded { provider_refund_id } => {
                draft.refund_succeeded(owed, Some(provider_refund_id));
                draft.events.extend(call.subject().resolve(shop, context));
                return Ok(draft.answer(()));
            }
            RefundResult::Refused { reason } => {
                if owed.status != RefundStatus::Failed {
                    draft.change(OrderChange::RefundFailed(Box::new(Refund {
                        status: RefundStatus::Failed,
                        ..owed.clone()
                    })));
                }
                format!("The provider refused the refund, so its cash is still owed: {reason}")
            }
            RefundResult::NoAnswer { reason } => {
                format!("The provider did not answer, so the refund is pending: {reason}")
            }
        };
        draft.push(call.subject().failed(owed.cash, detail, order.id.route(), shop, context));
        Ok(draft.answer(()))
    }
}

impl Draft<'_> {
    pub(crate) fn refund_succeeded(&mut self, owed: &Refund, provider_refund_id: Option<String>) {
        let refund = Refund { status: RefundStatus::Succeeded, provider_refund_id, ..owed.clone() };
        self.change(OrderChange::RefundSucceeded(Box::new(refund)));
    }
}
