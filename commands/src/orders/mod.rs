//! Orders. They live with their buyer, and they alone decide whether what is held for them is sold.

mod checkout;
mod fate;
mod holding;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Digest, Event, Order, OrderChange, OrderEvent, OrderId, OrderStatus, RefundStatus, Route,
    Timestamp,
};

pub use self::checkout::{BeginCheckout, Checkout, ReuseOrder, checkout};
pub(crate) use self::fate::paid;
pub use self::fate::{CancelOrder, ExpireOrder};
pub use self::verdict::{BarOrders, FindFirstOrder, PlaceOrder};
use crate::agenda::{Agenda, Chore};
use crate::{Command, Context, Decision, Refusal, Scope, Shop};

#[derive(Default)]
pub(crate) struct Orders {
    by_id: BTreeMap<OrderId, Order>,
    unpaid_by_buyer: HashMap<BuyerId, Vec<OrderId>>,
}

impl Orders {
    pub(crate) fn get(&self, order_id: OrderId) -> Option<&Order> {
        self.by_id.get(&order_id)
    }

    pub(crate) fn unpaid(&self, order_id: OrderId) -> Option<&Order> {
        self.get(order_id).filter(|order| order.status == OrderStatus::AwaitingPayment)
    }

    /// The order, if the caller is its buyer, one of its sellers, or acts for everyone.
    pub(crate) fn find(&self, order_id: OrderId, scope: &Scope) -> Result<&Order, Refusal> {
        let is_visible = |order: &&Order| match scope {
            Scope::Everyone => true,
            Scope::Buyer(buyer_id) => order.buyer_id == *buyer_id,
            Scope::Seller(seller_id) => {
                order.terms.price.lines.iter().any(|line| line.seller_id == *seller_id)
            }
        };
        self.get(order_id).filter(is_visible).ok_or_else(|| Refusal::not_found("order", order_id))
    }

    pub(crate) fn buyer_of(&self, order_id: OrderId) -> &str {
        self.get(order_id).map_or("", |order| order.buyer_id.as_str())
    }

    fn unpaid_of(&self, buyer_id: &BuyerId) -> &[OrderId] {
        self.unpaid_by_buyer.get(buyer_id).map_or(&[], Vec::as_slice)
    }

    /// The buyer's order for this cart, while it can still be paid.
    fn open_cart(&self, buyer_id: &BuyerId, cart: Option<Digest>, now: Timestamp) -> Option<&Order> {
        cart?;
        let mut unpaid = self.unpaid_of(buyer_id).iter().map(|order_id| &self.by_id[order_id]);
        unpaid.find(|order| order.terms.cart == cart && now < order.terms.expires_at)
    }

    fn check_room(&self, buyer_id: &BuyerId, context: &Context) -> Result<(), Refusal> {
        let limit = context.settings.max_open_orders;
        if self.unpaid_of(buyer_id).len() < limit {
            Ok(())
        } else {
            Err(Refusal::TooManyOpenOrders { limit })
        }
    }

    pub(crate) fn apply(&mut self, event: &OrderEvent, agenda: &mut Agenda) {
        let OrderEvent { order_id, buyer_id, change } = event;
        if let OrderChange::Placed(terms) = change {
            self.by_id.insert(*order_id, Order::placed(*order_id, buyer_id.clone(), terms.clone()));
            self.unpaid_by_buyer
                .entry(buyer_id.clone())
                .or_insert_with(|| Vec::with_capacity(1))
                .push(*order_id);
            return agenda.add(terms.expires_at, Chore::ExpireOrder(*order_id));
        }
        let order = self.by_id.get_mut(order_id).expect("an order is placed before it changes");
        let was_unpaid = order.status == OrderStatus::AwaitingPayment;
        order.apply(change);
        if let OrderChange::RefundAccepted { refund, .. }
        | OrderChange::RefundSucceeded(refund)
        | OrderChange::RefundFailed(refund) = change
        {
            let is_pending = refund.status == RefundStatus::Pending;
            agenda.set(refund.created_at, Chore::SendRefund(*order_id, refund.id), is_pending);
        }
        if was_unpaid && order.status != OrderStatus::AwaitingPayment {
            agenda.remove(order.terms.expires_at, Chore::ExpireOrder(*order_id));
            let unpaid = self.unpaid_by_buyer.get_mut(buyer_id).expect("the order was unpaid");
            unpaid.retain(|other| other != order_id);
            if unpaid.is_empty() {
                self.unpaid_by_buyer.remove(buyer_id);
            }
        }
    }
}

pub(crate) fn changed(order: &Order, change: OrderChange) -> Event {
    OrderEvent { order_id: order.id, buyer_id: order.buyer_id.clone(), change }.into()
}

/// Records the events, and answers with the order as they leave it.
pub(crate) fn then_order(events: Vec<Event>, order_id: OrderId) -> Decision<Order> {
    Decision::then(events, move |shop| shop.orders.find(order_id, &Scope::Everyone).cloned())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetOrder {
    pub order_id: OrderId,
}

impl Command for GetOrder {
    type Reply = Order;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        shop.orders.find(self.order_id, context.scope).cloned().map(Decision::answer)
    }
}
