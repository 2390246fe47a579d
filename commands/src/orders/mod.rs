//! Orders. They live with their buyer, and they alone decide whether what is held for them is sold.

mod books;
mod checkout;
mod draft;
mod eligibility;
mod fate;
mod holding;
mod preview;
mod prices;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;
use std::slice;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Cancellation, Digest, Order, OrderChange, OrderEvent, OrderId, OrderStatus, ProductKind,
    RefundStatus, Route, Settled, SettledId, Timestamp,
};

pub(crate) use self::checkout::{BeginCheckout, ReuseOrder};
pub use self::checkout::{Checkout, checkout};
pub(crate) use self::draft::Draft;
pub use self::fate::CancelOrder;
pub(crate) use self::fate::ExpireOrder;
pub(crate) use self::preview::{CheckCartBuyer, FindOpenOrder};
pub use self::preview::{OrderPreview, preview};
use self::prices::FlashPrices;
pub(crate) use self::verdict::{BarOrders, CheckFlashBuyer, PlaceOrder};
use crate::agenda::{Agenda, Chore};
use crate::buyers::Buyers;
use crate::fulfilment::awaited_suppliers;
use crate::payments::closing_time;
use crate::{Command, Context, Decision, Refusal, Scope, Shop};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    /// Boxed, because a tree that grows at one end leaves half of its room empty.
    by_id: BTreeMap<OrderId, Box<Order>>,
    unpaid: ByBuyer,
    /// Paid orders with goods that are not physical.
    unfulfilled: ByBuyer,
    #[serde(skip)]
    prices: FlashPrices,
}

#[derive(Default, Serialize, Deserialize)]
struct ByBuyer(HashMap<BuyerId, Vec<OrderId>>);

impl ByBuyer {
    fn of(&self, buyer_id: &BuyerId) -> &[OrderId] {
        self.0.get(buyer_id).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, order: &Order) {
        self.0.entry(order.buyer_id.clone()).or_insert_with(|| Vec::with_capacity(1)).push(order.id);
    }

    fn remove(&mut self, order: &Order) {
        let Some(own) = self.0.get_mut(&order.buyer_id) else { return };
        own.retain(|other| *other != order.id);
        if own.is_empty() {
            self.0.remove(&order.buyer_id);
        }
    }
}

impl Orders {
    pub(crate) fn get(&self, order_id: OrderId) -> Option<&Order> {
        self.by_id.get(&order_id).map(Box::as_ref)
    }

    /// By an id as a provider gave it, which may be none at all.
    pub(crate) fn named(&self, order_id: &str) -> Option<&Order> {
        self.get(order_id.parse().ok()?)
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

    fn unpaid_of(&self, buyer_id: &BuyerId) -> impl Iterator<Item = &Order> + use<'_> {
        self.unpaid.of(buyer_id).iter().map(|order_id| &*self.by_id[order_id])
    }

    fn unfulfilled_of(&self, buyer_id: &BuyerId) -> impl Iterator<Item = &Order> + use<'_> {
        self.unfulfilled.of(buyer_id).iter().map(|order_id| &*self.by_id[order_id])
    }

    /// The buyer's order for this cart, while it can still be paid.
    fn open_cart(&self, buyer_id: &BuyerId, cart: Option<Digest>, now: Timestamp) -> Option<&Order> {
        cart?;
        self.unpaid_of(buyer_id).find(|order| order.terms.cart == cart && now < order.terms.expires_at)
    }

    fn check_room(&self, buyer_id: &BuyerId, context: &Context) -> Result<(), Refusal> {
        let limit = context.settings.max_open_orders;
        if self.unpaid.of(buyer_id).len() < limit {
            Ok(())
        } else {
            Err(Refusal::TooManyOpenOrders { limit })
        }
    }

    /// Whether no timer and no rule about its buyer's other orders needs it any more.
    fn is_settled(order: &Order, unfulfilled: &ByBuyer) -> bool {
        order.status != OrderStatus::AwaitingPayment
            && order.refunds.iter().all(|refund| refund.status == RefundStatus::Succeeded)
            && !order.has_open_payments()
            && awaited_suppliers(order).is_empty()
            && order.cancellations.is_empty()
            && !unfulfilled.of(&order.buyer_id).contains(&order.id)
    }

    pub(crate) fn evict(&mut self, born_before: Timestamp) -> Vec<Settled> {
        self.prices = FlashPrices::default();
        let old = ..OrderId::first_born_at(born_before);
        let settled = self.by_id.extract_if(old, |_, order| Self::is_settled(order, &self.unfulfilled));
        settled.map(|(_, order)| Settled::Order(*order)).collect()
    }

    /// A checkpoint gives each order a price of its own.
    pub(crate) fn share_prices(&mut self) {
        self.by_id.values_mut().for_each(|order| self.prices.share(order));
    }

    pub(crate) fn recall(&mut self, order: &Order) {
        self.by_id.insert(order.id, Box::new(order.clone()));
    }

    pub(crate) fn remove(&mut self, order_id: OrderId) {
        self.by_id.remove(&order_id);
    }

    pub(crate) fn apply(
        &mut self,
        event: &OrderEvent,
        at: Timestamp,
        buyers: &mut Buyers,
        agenda: &mut Agenda,
    ) {
        let OrderEvent { order_id, buyer_id, change, .. } = event;
        if let OrderChange::Placed(terms) = change {
            let mut order = Order::placed(*order_id, buyer_id.clone(), terms.clone());
            self.prices.share(&mut order);
            self.unpaid.add(&order);
            self.by_id.insert(*order_id, Box::new(order));
            return agenda.add(terms.expires_at, Chore::ExpireOrder(*order_id));
        }
        let order = self.by_id.get_mut(order_id).expect("an order is placed before it changes");
        order.apply(change);
        if let OrderChange::Paid { .. } | OrderChange::Cancelled | OrderChange::Expired = change {
            agenda.remove(order.terms.expires_at, Chore::ExpireOrder(*order_id));
            self.unpaid.remove(order);
            if order.has_open_payments() {
                agenda.add(closing_time(order, at), Chore::ClosePayments(*order_id));
            }
            if fate::is_strike(order) {
                buyers.strike(buyer_id, at);
            }
        }
        let paid_at = order.paid_at.unwrap_or(at);
        // Cancellations wait for their supplier's answer, or for the refund of all that the supplier had.
        let released = match change {
            OrderChange::SupplyCancelled(new) if order.supply(new.supplier_id).is_some() => {
                slice::from_ref(new)
            }
            OrderChange::SupplyCancelled(new) if awaited_suppliers(order).contains(&new.supplier_id) => &[],
            OrderChange::SupplyCancelled(_) | OrderChange::Supplied(_) => order.cancellations.as_slice(),
            _ => &[],
        };
        for cancellation in released {
            agenda.add(paid_at, Chore::SendCancellation(*order_id, Box::new(*cancellation)));
        }
        match change {
            OrderChange::Paid { .. } => {
                for supplier_id in awaited_suppliers(order) {
                    agenda.add(paid_at, Chore::CallSupplier(*order_id, supplier_id));
                }
                if order.terms.price.lines.iter().any(|line| line.kind != ProductKind::Physical) {
                    self.unfulfilled.add(order);
                }
            }
            OrderChange::Supplied(supply) => {
                agenda.remove(paid_at, Chore::CallSupplier(*order_id, supply.supplier_id))
            }
            OrderChange::Fulfilled | OrderChange::Refunded => self.unfulfilled.remove(order),
            _ => {}
        }
    }
}

/// These timers follow from the event alone, because the order may be in the archive.
pub(crate) fn set_refund_timers(OrderEvent { order_id, change, .. }: &OrderEvent, agenda: &mut Agenda) {
    match change {
        OrderChange::RefundAccepted { refund, .. }
        | OrderChange::RefundSucceeded(refund)
        | OrderChange::RefundFailed(refund) => {
            let is_pending = refund.status == RefundStatus::Pending;
            agenda.set(refund.created_at, Chore::SendRefund(*order_id, refund.id), is_pending);
        }
        OrderChange::SupplyCancelled(owed) => set_cancellation_timer(*order_id, *owed, true, agenda),
        OrderChange::CancellationDelivered(told) => set_cancellation_timer(*order_id, *told, false, agenda),
        _ => {}
    }
}

fn set_cancellation_timer(order_id: OrderId, cancellation: Cancellation, is_owed: bool, agenda: &mut Agenda) {
    agenda.set(
        cancellation.refund_id.born(),
        Chore::SendCancellation(order_id, Box::new(cancellation)),
        is_owed,
    );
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

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.order_id.into()]
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Order>, Refusal> {
        shop.orders.find(self.order_id, context.scope).cloned().map(Decision::answer)
    }
}
