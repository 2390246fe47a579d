//! Money coming in: starting a payment, the provider's notice of it, and closing it at expiry.

mod callback;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Actor, Order, OrderChange, OrderId, OrderStatus, PaymentAttempt, Provider, Route, SettledId,
};

pub use self::callback::PayCallback;
use crate::orders::{Draft, ExpireOrder};
use crate::{Caller, Command, Context, Decision, Refusal, Saga, Scope, Shop, World};

/// Far more than a buyer needs, and few enough that an order stays small.
const MOST_ATTEMPTS: usize = 16;

/// A provider gave no answer that can be relied on, so the call is made again later.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct ProviderDown(pub String);

impl Caller {
    pub fn provider(provider: Provider) -> Self {
        Self { actor: Actor::Provider(provider), scope: Scope::Everyone }
    }
}

/// Notes that the buyer is being sent to a provider, before anything is handed to their app.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StartPayment {
    pub order_id: OrderId,
    pub attempt: PaymentAttempt,
}

impl Command for StartPayment {
    type Reply = Order;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.order_id.into()]
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.orders.buyer_of(self.order_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        if order.status != OrderStatus::AwaitingPayment {
            return Err(Refusal::order_is(order.status, "paid"));
        }
        if context.now >= order.terms.expires_at {
            return Err(Refusal::order_is(OrderStatus::Expired, "paid"));
        }
        if order.attempts.contains(&self.attempt) {
            return Ok(Decision::answer(order.clone()));
        }
        if order.attempts.len() >= MOST_ATTEMPTS {
            let reason = format!("The order has had {MOST_ATTEMPTS} payers. Cancel it and order again.");
            return Err(Refusal::LimitExceeded { reason });
        }
        let mut draft = Draft::new(shop, order);
        draft.change(OrderChange::PaymentStarted(self.attempt));
        Ok(draft.answer_with_order())
    }
}

#[derive(Debug, Clone)]
pub struct CloseCall {
    pub provider: Provider,
    pub order_id: OrderId,
}

impl CloseCall {
    pub(crate) fn all_for(order: &Order) -> Vec<Self> {
        order.attempts.iter().map(|attempt| Self { provider: attempt.provider, order_id: order.id }).collect()
    }
}

/// What a provider found when it was asked to close a payment.
#[derive(Debug, Clone)]
pub enum Closing {
    Closed,
    /// It was paid after all, and the notice was lost.
    Paid(PayCallback),
}

pub(crate) async fn close_and_expire(world: &impl World, order_id: OrderId, calls: &[CloseCall]) {
    let mut closed_attempts = 0;
    for call in calls {
        let is_over = match world.close_payment(call).await {
            Ok(Closing::Closed) => true,
            Ok(Closing::Paid(notice)) => {
                Saga::new(world, Caller::provider(call.provider), None).ask(notice).await.is_ok()
            }
            Err(ProviderDown(_)) => false,
        };
        closed_attempts += usize::from(is_over);
    }
    // If this is lost, the order stays unpaid and its owner tries again.
    let _ = Saga::new(world, Caller::SYSTEM, None).ask(ExpireOrder { order_id, closed_attempts }).await;
}
