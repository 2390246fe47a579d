//! Money going back. A refund is durable before its provider is called, and keeps its id on every retry.

mod plan;
mod provider;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    self as events, Event, Message, Money, Order, OrderChange, OrderId, OrderStatus, Payment, RefundReason,
    RefundStatus, Route, SellerId, Units,
};

use self::plan::Plan;
pub(crate) use self::provider::send;
pub use self::provider::{RecordRefundResult, RefundCall, RefundResult};
use crate::orders::changed;
use crate::stock::merged;
use crate::{Command, Context, Decision, Refusal, Shop};

/// Some units of one of an order's lines.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LineUnits {
    pub line: usize,
    pub quantity: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Shipping {
    None,
    AllThatIsLeft,
    Amount(Money),
}

/// What to refund. The parts add up, and naming none means all that is left.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub lines: Vec<LineUnits>,
    pub shipping: Option<Shipping>,
    pub amount: Option<Money>,
    /// Confines the refund to one seller's part.
    pub seller_id: Option<SellerId>,
    pub restock: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refund {
    pub order_id: OrderId,
    pub wanted: Wanted,
}

impl Command for Refund {
    type Reply = events::Refund;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.orders.buyer_of(self.order_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<events::Refund>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        let mut wanted = self.wanted;
        if wanted.seller_id.as_ref().is_some_and(|named| context.scope.is_other_seller(named)) {
            return Err(Refusal::forbidden("A seller can refund only its own part of an order."));
        }
        wanted.seller_id = wanted.seller_id.or_else(|| context.scope.seller().cloned());
        if !matches!(order.status, OrderStatus::Paid | OrderStatus::Fulfilled) {
            let reason = format!("The order is {}, so nothing is left to refund.", order.status);
            return Err(Refusal::RefundExceedsPaid { reason });
        }

        let plan = Plan::new(order, &wanted)?;
        let is_last = plan.is_last;
        let refund = requested(order, plan, context);
        let mut events = vec![accepted(order, &refund, order.paid)];
        events.extend(restocks(order, &refund));
        if is_last {
            events.push(changed(order, OrderChange::Refunded));
            let coupons = order.terms.price.applied.iter().filter_map(|offer| offer.id.coupon());
            events.extend(
                coupons.map(|coupon_id| Event::from(Message::ReturnCoupon { order_id: order.id, coupon_id })),
            );
        }
        Ok(Decision::record(events, refund))
    }
}

fn requested(order: &Order, plan: Plan, context: &mut Context) -> events::Refund {
    let price = &order.terms.price;
    let amount = plan.sellers.iter().map(|part| part.amount).sum();
    // Rounding the running total, not each refund, makes the parts add up to what was paid in each.
    let coins_of = |refunded| price.coins.part(refunded, price.total);
    let coins = coins_of(plan.refunded_before + amount) - coins_of(plan.refunded_before);
    let cash = amount - coins;
    let payment = order.accepted_payment().filter(|_| !cash.is_zero());
    events::Refund {
        amount,
        cash,
        coins,
        lines: plan.lines,
        sellers: plan.sellers,
        ..blank(order, RefundReason::Requested, payment, context)
    }
}

/// Returns a payment that did not pay for the order. `paid` is the order's total with that payment in it.
pub(crate) fn give_back(order: &Order, payment: &Payment, paid: Money, context: &mut Context) -> Event {
    let blank = blank(order, RefundReason::UnwantedPayment, Some(payment), context);
    accepted(order, &events::Refund { amount: payment.amount, cash: payment.amount, ..blank }, paid)
}

/// A refund of nothing yet, whose cash goes back to `payment`. Without cash it is finished at once.
fn blank(
    order: &Order,
    reason: RefundReason,
    payment: Option<&Payment>,
    context: &mut Context,
) -> events::Refund {
    events::Refund {
        id: context.mint(order.id.route()),
        reason,
        status: if payment.is_some() { RefundStatus::Pending } else { RefundStatus::Succeeded },
        amount: Money::ZERO,
        cash: Money::ZERO,
        coins: Money::ZERO,
        currency: payment.map_or(order.terms.price.currency, |payment| payment.currency),
        lines: Vec::new(),
        sellers: Vec::new(),
        provider: payment.map(|payment| payment.provider),
        transaction_id: payment.map(|payment| payment.transaction_id.clone()),
        provider_refund_id: None,
        created_at: context.now,
    }
}

fn accepted(order: &Order, refund: &events::Refund, paid: Money) -> Event {
    let refunded = order.refunded + refund.amount;
    changed(order, OrderChange::RefundAccepted { refund: Box::new(refund.clone()), paid, refunded })
}

fn restocks(order: &Order, refund: &events::Refund) -> Vec<Event> {
    let price = &order.terms.price;
    let restock_at = |seller_id: &SellerId| {
        let returned = refund.lines.iter().map(|refunded| (&price.lines[refunded.line], refunded.restocked));
        let own = returned.filter(|(line, quantity)| line.seller_id == *seller_id && *quantity > 0);
        let lines =
            merged(own.map(|(line, quantity)| Units { product_id: line.product_id.clone(), quantity }));
        let restock =
            |lines| Message::Restock { order_id: order.id, seller_id: seller_id.clone(), lines }.into();
        (!lines.is_empty()).then(|| restock(lines))
    };
    price.sellers().into_iter().filter_map(restock_at).collect()
}
