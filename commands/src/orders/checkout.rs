//! Turning a cart into an order: ask the buyer, price it, hold every part, then record the verdict.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, Digest, FirstReply, Holder, Money, Order, OrderId, OrderStatus, Price, RequestKey, Route,
    SellerId, Units,
};

use super::verdict::{first_order, scoped};
use super::{BarOrders, CancelOrder, PlaceOrder};
use crate::pricing::{Cart, quote};
use crate::receipts::md5;
use crate::stock::HoldStock;
use crate::{Command, Context, Decision, Found, Refusal, RefusalKind, Saga, Shop, World};

#[derive(Debug, Clone)]
pub struct Checkout {
    pub cart: Cart,
    pub expected_total: Option<Money>,
    pub reuse_open_order: bool,
    pub reference: Option<String>,
}

impl Checkout {
    /// The same for the same cart and reference, in whatever order the lines come.
    fn digest(&self) -> Option<Digest> {
        let mut cart = self.cart.clone();
        cart.lines.sort();
        let json = serde_json::to_vec(&(cart, &self.reference)).expect("a cart has only string keys");
        self.reuse_open_order.then(|| md5(&[&json]))
    }

    fn check_total(&self, price: &Price) -> Result<(), Refusal> {
        match self.expected_total {
            Some(expected_total) if expected_total != price.total => {
                Err(Refusal::PriceChanged { expected_total, price: Box::new(price.clone()) })
            }
            _ => Ok(()),
        }
    }
}

pub async fn checkout(saga: &mut Saga<'_, impl World>, checkout: Checkout) -> Result<Found<Order>, Refusal> {
    saga.take_turn(&checkout.cart.buyer_id).await?;
    let outcome = check_out_in_turn(saga, &checkout).await;
    saga.end_turn(&checkout.cart.buyer_id).await;
    outcome
}

async fn check_out_in_turn(
    saga: &mut Saga<'_, impl World>,
    checkout: &Checkout,
) -> Result<Found<Order>, Refusal> {
    let (buyer_id, cart, key) = (checkout.cart.buyer_id.clone(), checkout.digest(), saga.key());
    let (order_id, open) = match saga.ask(BeginCheckout { buyer_id: buyer_id.clone(), cart, key }).await? {
        Beginning::Done(first) => return Ok(first),
        Beginning::Go { order_id, open } => (order_id, open),
    };

    let price = quote(saga, &checkout.cart).await;
    if let Some(open) = open
        && !give_way(saga, checkout, &open, &price).await?
    {
        checkout.check_total(&open.terms.price)?;
        return saga.ask(ReuseOrder { order_id: open.id, key }).await;
    }
    let price = price?;
    checkout.check_total(&price)?;

    hold_everything(saga, order_id, &price).await?;
    let (ttl, reference) = (saga.settings().order_ttl, checkout.reference.clone());
    saga.ask(PlaceOrder { order_id, buyer_id, price, ttl, reference, flash_item_id: None, cart, key }).await
}

/// Cancels the cart's open order if the price has fallen and nobody is paying for it. Says whether it did.
async fn give_way(
    saga: &mut Saga<'_, impl World>,
    checkout: &Checkout,
    open: &Order,
    price: &Result<Price, Refusal>,
) -> Result<bool, Refusal> {
    match price {
        Ok(price) if price.total < open.terms.price.total && open.attempts.is_empty() => {
            checkout.check_total(price)?;
            let cancel = CancelOrder { order_id: open.id, unless_payment_started: true };
            Ok(saga.ask(cancel).await?.status == OrderStatus::Cancelled)
        }
        _ => Ok(false),
    }
}

/// All holders hold their part, or the id is barred and none does for long.
async fn hold_everything(
    saga: &mut Saga<'_, impl World>,
    order_id: OrderId,
    price: &Price,
) -> Result<(), Refusal> {
    let sellers = price.sellers();
    let part_of = |seller_id: &&SellerId| {
        let own = price.lines.iter().filter(|line| line.seller_id == **seller_id);
        let lines =
            own.map(|line| Units { product_id: line.product_id.clone(), quantity: line.quantity }).collect();
        HoldStock { order_id, seller_id: (*seller_id).clone(), lines }
    };
    let answers = saga.ask_all(sellers.iter().map(part_of).collect()).await;
    let Some(refusal) = answers.iter().find_map(|answer| answer.clone().err()) else { return Ok(()) };

    let may_hold =
        |answer: &Result<(), Refusal>| !answer.as_ref().is_err_and(|no| no.kind() == RefusalKind::Conflict);
    let holding = sellers.into_iter().zip(&answers).filter(|(_, answer)| may_hold(answer));
    let holds: Vec<_> = holding.map(|(seller_id, _)| (order_id, Holder::Seller(seller_id.clone()))).collect();
    if !holds.is_empty() {
        // If this is lost, the holders ask for the same bar once they have waited.
        let _ = saga.ask(BarOrders { holds }).await;
    }
    // No order was asked for, so the outcome is known whatever became of the holds.
    Err(if refusal == Refusal::OutcomeUnknown { Refusal::AttemptAbandoned } else { refusal })
}

/// Answers a repeated key or finds an open cart before anything is reserved, and mints the order's id.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BeginCheckout {
    buyer_id: BuyerId,
    cart: Option<Digest>,
    key: Option<RequestKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Beginning {
    Done(Found<Order>),
    Go { order_id: OrderId, open: Option<Order> },
}

impl Command for BeginCheckout {
    type Reply = Beginning;

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Beginning>, Refusal> {
        if let Some(first) = first_order(shop, scoped(self.key, &self.buyer_id), context.now)? {
            return Ok(Decision::answer(Beginning::Done(first)));
        }
        let open = shop.orders.open_cart(&self.buyer_id, self.cart, context.now).cloned();
        if open.is_none() {
            shop.orders.check_room(&self.buyer_id, context)?;
        }
        Ok(Decision::answer(Beginning::Go { order_id: context.mint(self.route()), open }))
    }
}

/// Answers a cart with its open order, and ties the key to that order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReuseOrder {
    order_id: OrderId,
    key: Option<RequestKey>,
}

impl Command for ReuseOrder {
    type Reply = Found<Order>;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let order = shop.orders.find(self.order_id, context.scope)?;
        let key = scoped(self.key, &order.buyer_id);
        if let Some(first) = first_order(shop, key, context.now)? {
            return Ok(Decision::answer(first));
        }
        let events = key.map(|key| key.receipt(FirstReply::Reused(order.id)).into()).into_iter().collect();
        Ok(Decision::record(events, Found::Existing(order.clone())))
    }
}
