//! How an unpaid order ends: paid, cancelled or expired. Its holders are told, and cannot refuse.

use serde::{Deserialize, Serialize};
use tillroll_events::{Event, Holder, Message, Order, OrderChange, OrderId, OrderStatus, Price, Route};

use super::{changed, then_order};
use crate::{Command, Context, Decision, Refusal, Shop};

/// Everyone who holds something for an order at this price.
pub(super) fn holders(price: &Price) -> impl Iterator<Item = Holder> {
    let offers = price.applied.iter().filter(|offer| offer.counted).map(|offer| Holder::Offer(offer.id));
    price.sellers().into_iter().cloned().map(Holder::Seller).chain(offers)
}

pub(crate) fn paid(order: &Order) -> Vec<Event> {
    let confirm = |holder| Message::ConfirmHold { order_id: order.id, holder }.into();
    [changed(order, OrderChange::Paid)].into_iter().chain(holders(&order.terms.price).map(confirm)).collect()
}

fn closed(order: &Order, change: OrderChange) -> Vec<Event> {
    let release = |holder| Message::ReleaseHold { order_id: order.id, holder }.into();
    [changed(order, change)].into_iter().chain(holders(&order.terms.price).map(release)).collect()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CancelOrder {
    pub order_id: OrderId,
    /// For replacing an order: the buyer may be paying for it this very moment.
    pub unless_payment_started: bool,
}

impl Command for CancelOrder {
    type Reply = Order;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.orders.buyer_of(self.order_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        let events = match order.status {
            OrderStatus::AwaitingPayment if self.unless_payment_started && !order.attempts.is_empty() => {
                vec![]
            }
            OrderStatus::AwaitingPayment => closed(order, OrderChange::Cancelled),
            OrderStatus::Cancelled => vec![],
            status => return Err(Refusal::order_is(status, "cancelled")),
        };
        Ok(then_order(events, order.id))
    }
}

/// Does nothing while a provider may still be taking the buyer's money.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ExpireOrder {
    pub(crate) order_id: OrderId,
    /// How many of the order's payment attempts their providers have confirmed closed.
    pub(crate) closed_attempts: usize,
}

impl Command for ExpireOrder {
    type Reply = ();

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Some(order) = shop.orders.unpaid(self.order_id) else { return Ok(Decision::answer(())) };
        // Time in which we were down does not count: the provider could not have reached us.
        let given_up_at = order.terms.expires_at.max(context.serving_since) + context.settings.payment_grace;
        if self.closed_attempts < order.attempts.len() && context.now < given_up_at {
            return Ok(Decision::answer(()));
        }
        Ok(Decision::record(closed(order, OrderChange::Expired), ()))
    }
}
