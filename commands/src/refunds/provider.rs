//! Getting a refund's cash back to the payer, and recording how that went.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Currency, ExceptionKind, Money, Order, OrderChange, OrderId, Provider, Refund, RefundId, RefundStatus,
    Route,
};

use crate::exceptions::Subject;
use crate::orders::changed;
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
    pub(crate) fn if_pending(order: &Order, refund_id: RefundId) -> Option<Self> {
        let refund = order.owed_refund(refund_id).filter(|refund| refund.status == RefundStatus::Pending)?;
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
    Succeeded { provider_refund_id: String },
    Refused { reason: String },
}

pub(crate) async fn send(world: &impl World, call: &RefundCall) {
    let Ok(result) = world.refund(call).await else { return };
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

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        let Some(owed) = order.owed_refund(self.refund_id) else { return Ok(Decision::answer(())) };
        let trouble = Subject {
            kind: ExceptionKind::RefundFailed,
            order_id: order.id.to_string(),
            provider: owed.provider,
            transaction_id: owed.transaction_id.clone(),
            refund_id: Some(owed.id),
        };
        let (change, exception) = match self.result {
            RefundResult::Succeeded { provider_refund_id } => {
                let provider_refund_id = Some(provider_refund_id);
                let refund = Refund { status: RefundStatus::Succeeded, provider_refund_id, ..owed.clone() };
                (OrderChange::RefundSucceeded(Box::new(refund)), trouble.resolve(shop, context))
            }
            RefundResult::Refused { .. } if owed.status == RefundStatus::Failed => {
                return Ok(Decision::answer(()));
            }
            RefundResult::Refused { reason } => {
                let refund = Refund { status: RefundStatus::Failed, ..owed.clone() };
                let detail = format!("The provider refused the refund, so its cash is still owed: {reason}");
                let raised = trouble.raise(owed.cash, detail, order.id.route(), shop, context);
                (OrderChange::RefundFailed(Box::new(refund)), raised)
            }
        };
        Ok(Decision::record([changed(order, change)].into_iter().chain(exception).collect(), ()))
    }
}
