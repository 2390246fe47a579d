//! An order's beginning, and how it stops being unpaid. Its holders are told, and cannot refuse.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Holder, Message, Order, OrderChange, OrderId, OrderStatus, OrderTerms, Price, Route, SettledId,
    SubscriptionStatus, Timestamp, WalletChange,
};

use super::Draft;
use crate::clock::FAR_AHEAD;
use crate::{Command, Context, Decision, Refusal, Shop};

/// Everyone who holds something for an order at this price.
pub(super) fn holders(price: &Price) -> Vec<Holder> {
    let offers = price.applied.iter().filter(|offer| offer.counted).map(|offer| Holder::Offer(offer.id));
    price.sellers_of_stock().into_iter().cloned().map(Holder::Seller).chain(offers).collect()
}

/// Whether the order, as it stands, counts towards its buyer's flag.
pub(crate) fn is_strike(order: &Order) -> bool {
    match order.status {
        OrderStatus::Expired => order.terms.subscription_id.is_none(),
        OrderStatus::Cancelled => order.terms.flash_item_id.is_some(),
        _ => false,
    }
}

impl<'a> Draft<'a> {
    /// Places an order whose buyer has its coins. One with nothing left to pay is paid at once.
    pub(crate) fn place(
        shop: &'a Shop,
        id: OrderId,
        buyer_id: BuyerId,
        terms: OrderTerms,
        context: &mut Context,
    ) -> Self {
        let terms = Arc::new(terms);
        let mut draft = Self::new(shop, &Order::placed(id, buyer_id, terms.clone()));
        draft.change(OrderChange::Placed(terms.clone()));
        draft.move_coins(WalletChange::Held, terms.price.coins);
        if terms.price.amount_due.is_zero() {
            draft.pay(context);
        }
        draft
    }

    pub(crate) fn pay(&mut self, context: &mut Context) {
        let (order_id, terms) = (self.order.id, self.order.terms.clone());
        self.change(OrderChange::Paid { paid: self.order.paid + terms.price.coins, at: context.now });
        self.move_coins(WalletChange::Spent, terms.price.coins);
        holders(&terms.price)
            .into_iter()
            .for_each(|holder| self.push(Message::ConfirmHold { order_id, holder }));
        self.book_sale(context);
        self.grant(None, context);
    }

    /// `change` is `Cancelled` or `Expired`. A subscription does not outlive its renewal order.
    pub(crate) fn close(&mut self, change: OrderChange, context: &Context) {
        let (order_id, terms) = (self.order.id, self.order.terms.clone());
        let ending = if change == OrderChange::Expired {
            SubscriptionStatus::Lapsed
        } else {
            SubscriptionStatus::Cancelled
        };
        self.change(change);
        self.move_coins(WalletChange::Released, terms.price.coins);
        holders(&terms.price)
            .into_iter()
            .for_each(|holder| self.push(Message::ReleaseHold { order_id, holder }));
        if is_strike(&self.order) {
            self.events.extend(self.shop.buyers.flag_for_strike(&self.order.buyer_id, context));
        }
        if let Some(subscription_id) = terms.subscription_id {
            self.push(crate::subscriptions::ended(self.shop.subscriptions.known(subscription_id), ending));
        }
    }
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

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.order_id.into()]
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.orders.buyer_of(self.order_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        let mut draft = Draft::new(shop, shop.orders.find(self.order_id, context.scope)?);
        match draft.order.status {
            OrderStatus::AwaitingPayment
                if self.unless_payment_started && !draft.order.attempts.is_empty() => {}
            OrderStatus::AwaitingPayment => draft.close(OrderChange::Cancelled, context),
            OrderStatus::Cancelled => {}
            status => return Err(Refusal::order_is(status, "cancelled")),
        }
        Ok(draft.answer_with_order())
    }
}

/// An order that was placed by a clock that was ahead has its time to pay afresh, and no more.
fn deadline(terms: &OrderTerms, context: &Context) -> Timestamp {
    if terms.placed_at > context.now + FAR_AHEAD {
        context.serving_since + terms.expires_at.since(terms.placed_at)
    } else {
        terms.expires_at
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
        let given_up_at =
            deadline(&order.terms, context).max(context.serving_since) + context.settings.payment_grace;
        let mut draft = Draft::new(shop, order);
        let are_closed = self.closed_attempts >= order.attempts.len();
        if are_closed || context.now >= given_up_at {
            draft.close(OrderChange::Expired, context);
        }
        // A renewal's charge may be on its way even now, so its provider is asked once more.
        if are_closed && order.has_open_payments() && order.terms.subscription_id.is_none() {
            draft.change(OrderChange::PaymentsClosed);
        }
        Ok(draft.answer(()))
    }
}
