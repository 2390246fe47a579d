//! The verdict on an order id: the order, or a bar. Only a durable verdict settles what is held under an id.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Digest, Event, FirstReply, FlashItemId, Holder, Message, Order, OrderChange, OrderId,
    OrderTerms, Price, RequestKey, Route, SettledId,
};

use super::Draft;
use super::eligibility::{check_cart_buyer, check_flash_buyer};
use super::fate::holders;
use crate::fulfilment::is_all_there;
use crate::receipts::ScopedKey;
use crate::{Command, Context, Decision, Found, Refusal, Shop};

/// The order as the first answer showed it.
fn as_placed(order: &Order) -> Order {
    let mut first = Order::placed(order.id, order.buyer_id.clone(), order.terms.clone());
    if let Some(at) = order.paid_at.filter(|_| order.terms.price.amount_due.is_zero()) {
        first.apply(&OrderChange::Paid { paid: order.terms.price.coins, at });
        if is_all_there(&first) {
            first.apply(&OrderChange::Fulfilled);
        }
    }
    first
}

/// What this key has already got the buyer.
pub(super) fn first_order(shop: &Shop, key: Option<ScopedKey>) -> Result<Option<Found<Order>>, Refusal> {
    let Some(key) = key else { return Ok(None) };
    let order = |order_id: &OrderId| {
        shop.orders
            .get(*order_id)
            .map(as_placed)
            .ok_or_else(|| Refusal::unavailable("The archive has lost an order."))
    };
    match shop.receipts.first_reply(key)? {
        None => Ok(None),
        Some(FirstReply::Placed(order_id)) => Ok(Some(Found::New(order(order_id)?))),
        Some(FirstReply::Reused(order_id)) => Ok(Some(Found::Existing(order(order_id)?))),
        Some(_) => Err(Refusal::IdempotencyKeyReused),
    }
}

/// The order that [`first_order`] may need. Its key can outlast its time in memory.
pub(super) fn keyed_order(
    shop: &Shop,
    key: Option<RequestKey>,
    buyer_id: &BuyerId,
) -> impl Iterator<Item = SettledId> + use<> {
    scoped(key.filter(|_| shop.archive.has_evicted()), buyer_id)
        .and_then(|key| shop.receipts.created_under(key))
        .into_iter()
}

pub(super) fn scoped(key: Option<RequestKey>, buyer_id: &BuyerId) -> Option<ScopedKey> {
    key.map(|key| ScopedKey::new(key, buyer_id.as_str()))
}

/// Ends the id and lets go of what is held under it. A bar ends an id, not a key, so a retry can succeed.
fn bar(shop: &Shop, order_id: OrderId, holders: Vec<Holder>) -> Vec<Event> {
    let barred = (!shop.barred.contains(&order_id)).then_some(Event::OrderBarred(order_id));
    barred
        .into_iter()
        .chain(holders.into_iter().map(|holder| Message::ReleaseHold { order_id, holder }.into()))
        .collect()
}

/// Makes an order of what its holders have already set aside.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlaceOrder {
    pub(crate) order_id: OrderId,
    pub(crate) buyer_id: BuyerId,
    pub(crate) price: Price,
    /// How long the buyer has to pay, if not as long as the rules say.
    pub(crate) ttl: Option<Duration>,
    pub(crate) reference: Option<String>,
    pub(crate) flash_item_id: Option<FlashItemId>,
    pub(crate) cart: Option<Digest>,
    pub(crate) key: Option<RequestKey>,
}

impl PlaceOrder {
    /// Any answer but this id's own order bars the id, so that its holders let go.
    fn verdict(self, shop: &Shop, context: &mut Context) -> Decision<Found<Order>> {
        if let Some(order) = shop.orders.get(self.order_id) {
            return Decision::answer(Found::New(as_placed(order)));
        }
        let key = scoped(self.key, &self.buyer_id);
        match first_order(shop, key) {
            Ok(None) => {}
            Ok(Some(first)) => return Decision::record(self.barred(shop), first),
            Err(refusal) => return Decision::record_and_refuse(self.barred(shop), refusal),
        }
        if let Some(open) = shop.orders.open_cart(&self.buyer_id, self.cart, context.now) {
            let mut events = self.barred(shop);
            events.extend(key.map(|key| key.receipt(FirstReply::Reused(open.id)).into()));
            return Decision::record(events, Found::Existing(open.clone()));
        }
        match self.check(shop, context) {
            Ok(()) => self.placed(shop, key, context),
            Err(refusal) => Decision::record_and_refuse(self.barred(shop), refusal),
        }
    }

    fn check(&self, shop: &Shop, context: &Context) -> Result<(), Refusal> {
        if shop.barred.contains(&self.order_id) || shop.archive.is_behind_horizon(self.order_id.born()) {
            return Err(Refusal::AttemptAbandoned);
        }
        match self.flash_item_id {
            Some(_) => check_flash_buyer(shop, &self.buyer_id, context),
            None => check_cart_buyer(shop, &self.buyer_id, &self.price, context),
        }
    }

    fn barred(&self, shop: &Shop) -> Vec<Event> {
        bar(shop, self.order_id, holders(&self.price))
    }

    fn placed(self, shop: &Shop, key: Option<ScopedKey>, context: &mut Context) -> Decision<Found<Order>> {
        let Self { order_id, buyer_id, price, ttl, reference, flash_item_id, cart, .. } = self;
        let ttl = ttl.unwrap_or(context.settings.order_ttl);
        let (placed_at, expires_at, subscription_id) = (context.now, context.now + ttl, None);
        let price = Arc::new(price);
        let terms =
            OrderTerms { price, placed_at, expires_at, reference, flash_item_id, subscription_id, cart };
        let mut draft = Draft::place(shop, order_id, buyer_id, terms, context);
        draft.events.extend(key.map(|key| key.receipt(FirstReply::Placed(order_id)).into()));
        Decision::record(draft.events, Found::New(draft.order))
    }
}

impl Command for PlaceOrder {
    type Reply = Found<Order>;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn names(&self, shop: &Shop) -> Vec<SettledId> {
        keyed_order(shop, self.key, &self.buyer_id).chain([self.order_id.into()]).collect()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let record_key = format!("{}+{}", self.order_id, self.buyer_id);
        Ok(self.verdict(shop, context).under(record_key))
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

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        self.holds.iter().map(|(order_id, _)| SettledId::Order(*order_id)).collect()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let mut orphans: BTreeMap<OrderId, Vec<Holder>> = BTreeMap::new();
        for (order_id, holder) in
            self.holds.into_iter().filter(|(order_id, _)| shop.orders.get(*order_id).is_none())
        {
            orphans.entry(order_id).or_default().push(holder);
        }
        Ok(Decision::record(
            orphans.into_iter().flat_map(|(order_id, holders)| bar(shop, order_id, holders)).collect(),
            (),
        ))
    }
}

/// Finds the order that this key has already got the buyer, or else refuses a buyer who may not buy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckFlashBuyer {
    pub(crate) buyer_id: BuyerId,
    pub(crate) key: Option<RequestKey>,
}

impl Command for CheckFlashBuyer {
    type Reply = Option<Found<Order>>;

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn names(&self, shop: &Shop) -> Vec<SettledId> {
        keyed_order(shop, self.key, &self.buyer_id).collect()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let first = first_order(shop, scoped(self.key, &self.buyer_id))?;
        if first.is_none() {
            check_flash_buyer(shop, &self.buyer_id, context)?;
        }
        Ok(Decision::answer(first))
    }
}
