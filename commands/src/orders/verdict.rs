//! The verdict on an order id: the order, or a bar. Only a durable verdict settles what is held under an id.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Digest, Event, FirstReply, FlashItemId, Holder, Message, Order, OrderChange, OrderId,
    OrderStatus, OrderTerms, Price, RequestKey, Route, Timestamp,
};

use super::changed;
use super::fate::{holders, paid};
use crate::receipts::ScopedKey;
use crate::{Command, Context, Decision, Found, Refusal, Shop};

/// The order as the first answer showed it.
fn as_placed(order: &Order) -> Order {
    let mut first = Order::placed(order.id, order.buyer_id.clone(), order.terms.clone());
    if first.terms.price.amount_due.is_zero() {
        first.status = OrderStatus::Paid;
    }
    first
}

/// What this key has already got the buyer.
pub(super) fn first_order(
    shop: &Shop,
    key: Option<ScopedKey>,
    now: Timestamp,
) -> Result<Option<Found<Order>>, Refusal> {
    let Some(key) = key else { return Ok(None) };
    let order = |order_id| as_placed(&shop.orders.by_id[order_id]);
    match shop.receipts.first_reply(key, now)? {
        None => Ok(None),
        Some(FirstReply::Placed(order_id)) => Ok(Some(Found::New(order(order_id)))),
        Some(FirstReply::Reused(order_id)) => Ok(Some(Found::Existing(order(order_id)))),
        Some(FirstReply::Json(_)) => Err(Refusal::IdempotencyKeyReused),
    }
}

pub(super) fn scoped(key: Option<RequestKey>, buyer_id: &BuyerId) -> Option<ScopedKey> {
    key.map(|key| ScopedKey::new(key, buyer_id.as_str()))
}

/// Ends the ids and lets go of what is held under them. A bar ends an id, not a key, so a retry can succeed.
fn bar(shop: &Shop, holds: impl IntoIterator<Item = (OrderId, Holder)>) -> Vec<Event> {
    let (mut events, mut barred_here) = (Vec::new(), BTreeSet::new());
    for (order_id, holder) in holds {
        if !shop.barred.contains(&order_id) && barred_here.insert(order_id) {
            events.push(Event::OrderBarred(order_id));
        }
        events.push(Message::ReleaseHold { order_id, holder }.into());
    }
    events
}

/// Makes an order of what its holders have already set aside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlaceOrder {
    pub(crate) order_id: OrderId,
    pub(crate) buyer_id: BuyerId,
    pub(crate) price: Price,
    pub(crate) ttl: Duration,
    pub(crate) reference: Option<String>,
    pub(crate) flash_item_id: Option<FlashItemId>,
    pub(crate) cart: Option<Digest>,
    pub(crate) key: Option<RequestKey>,
}

impl PlaceOrder {
    fn check(&self, shop: &Shop, context: &Context) -> Result<(), Refusal> {
        if shop.barred.contains(&self.order_id) {
            return Err(Refusal::AttemptAbandoned);
        }
        shop.orders.check_room(&self.buyer_id, context)
    }

    fn barred(&self, shop: &Shop) -> Vec<Event> {
        bar(shop, holders(&self.price).map(|holder| (self.order_id, holder)))
    }

    fn placed(self, key: Option<ScopedKey>, now: Timestamp) -> Decision<Found<Order>> {
        let Self { order_id, buyer_id, price, ttl, reference, flash_item_id, cart, .. } = self;
        let terms =
            OrderTerms { price, placed_at: now, expires_at: now + ttl, reference, flash_item_id, cart };
        let order = Order::placed(order_id, buyer_id, Arc::new(terms));
        let mut events = vec![changed(&order, OrderChange::Placed(order.terms.clone()))];
        events.extend(key.map(|key| key.receipt(FirstReply::Placed(order_id)).into()));
        if order.terms.price.amount_due.is_zero() {
            events.extend(paid(&order));
        }
        Decision::record(events, Found::New(as_placed(&order)))
    }
}

impl Command for PlaceOrder {
    type Reply = Found<Order>;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn record_key(&self) -> Option<String> {
        Some(format!("{}+{}", self.order_id, self.buyer_id))
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        if let Some(order) = shop.orders.get(self.order_id) {
            return Ok(Decision::answer(Found::New(as_placed(order))));
        }
        let key = scoped(self.key, &self.buyer_id);
        match first_order(shop, key, context.now) {
            Ok(None) => {}
            Ok(Some(first)) => return Ok(Decision::record(self.barred(shop), first)),
            Err(refusal) => return Ok(Decision::record_and_refuse(self.barred(shop), refusal)),
        }
        if let Some(open) = shop.orders.open_cart(&self.buyer_id, self.cart, context.now) {
            let mut events = self.barred(shop);
            events.extend(key.map(|key| key.receipt(FirstReply::Reused(open.id)).into()));
            return Ok(Decision::record(events, Found::Existing(open.clone())));
        }
        Ok(match self.check(shop, context) {
            Ok(()) => self.placed(key, context.now),
            Err(refusal) => Decision::record_and_refuse(self.barred(shop), refusal),
        })
    }
}

/// Bars each of the ids that has no order. Sent by a try that failed, and by holders who have waited too long.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BarOrders {
    /// At least one, and all of one partition.
    pub(crate) holds: Vec<(OrderId, Holder)>,
}

impl Command for BarOrders {
    type Reply = ();

    fn route(&self) -> Route {
        self.holds.first().map_or(Route::CONTROL, |(order_id, _)| order_id.route())
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let orphans = self.holds.into_iter().filter(|(order_id, _)| shop.orders.get(*order_id).is_none());
        Ok(Decision::record(bar(shop, orphans), ()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FindFirstOrder {
    pub(crate) buyer_id: BuyerId,
    pub(crate) key: RequestKey,
}

impl Command for FindFirstOrder {
    type Reply = Option<Found<Order>>;

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        first_order(shop, scoped(Some(self.key), &self.buyer_id), context.now).map(Decision::answer)
    }
}
