//! The events of one decision about an order, with a copy of the order and of its buyer's wallet that follow them.
//!
//! Paying, delivering and refunding each lead to further steps in the same record, and each step reads what
//! the ones before have left. The shop itself does not change until the record is applied.

use tillroll_events::{Event, Money, Order, OrderChange, OrderEvent, WalletChange};

use crate::wallets::{Cause, Purse};
use crate::{Decision, Shop};

pub(crate) struct Draft<'a> {
    pub(crate) shop: &'a Shop,
    pub(crate) order: Order,
    pub(crate) events: Vec<Event>,
    purse: Option<Purse>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(shop: &'a Shop, order: &Order) -> Self {
        Self { shop, order: order.clone(), events: Vec::new(), purse: None }
    }

    pub(crate) fn change(&mut self, change: OrderChange) {
        self.order.apply(&change);
        let Order { id, buyer_id, terms, .. } = &self.order;
        let (buyer_id, reference) = (buyer_id.clone(), terms.reference.clone());
        self.events.push(OrderEvent { order_id: *id, buyer_id, reference, change }.into());
    }

    pub(crate) fn push(&mut self, event: impl Into<Event>) {
        self.events.push(event.into());
    }

    pub(crate) fn purse(&mut self) -> &mut Purse {
        self.purse.get_or_insert_with(|| self.shop.wallets.coins_of(&self.order.buyer_id))
    }

    pub(crate) fn move_coins(&mut self, change: WalletChange, amount: Money) {
        if !amount.is_zero() {
            let cause = Cause::Order(self.order.id);
            let line = self.purse().record(change, amount, cause);
            self.events.extend(line);
        }
    }

    pub(crate) fn answer<R>(self, reply: R) -> Decision<R> {
        Decision::record(self.events, reply)
    }

    pub(crate) fn answer_with_order(self) -> Decision<Order> {
        Decision::record(self.events, self.order)
    }
}
