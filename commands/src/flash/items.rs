//! An item's life: added, listed, paused, raised, and closed once.

use rand::RngExt;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use tillroll_events::{
    Digest, Event, FlashCounts, FlashEvent, FlashItem, FlashItemId, FlashSaleId, ItemChange, Message, Money,
    ProductId, Quiz, Route, RunState, SellerId, Stock,
};

use super::{GetSaleRoom, SaleRoom, SaleTurn};
use crate::stock::{Place, moved, take_available};
use crate::{Command, Context, Decision, Refusal, Saga, Shop, Status, Steer, World};

const CODE_LENGTH: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewItem {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub price: Money,
    pub quantity: u64,
    pub limit_per_buyer: u64,
    pub shipping: Money,
}

pub async fn add_item(
    saga: &mut Saga<'_, impl World>,
    sale_id: FlashSaleId,
    new: NewItem,
) -> Result<FlashItem, Refusal> {
    let room = saga.ask(GetSaleRoom { sale_id }).await?;
    if room.is_ample() || saga.is_dry_run() {
        return saga.decide(AddFlashItem { room, new }).await;
    }
    let turn = SaleTurn::take(saga, sale_id).await?;
    let added = match saga.ask(GetSaleRoom { sale_id }).await {
        Ok(room) => saga.decide(AddFlashItem { room, new }).await,
        Err(refusal) => Err(refusal),
    };
    turn.end().await;
    added
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AddFlashItem {
    pub room: SaleRoom,
    pub new: NewItem,
}

impl Command for AddFlashItem {
    type Reply = FlashItem;

    fn route(&self) -> Route {
        self.new.seller_id.route()
    }

    fn addressee(&self, _: &Shop) -> &str {
        self.new.seller_id.as_str()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<FlashItem>, Refusal> {
        let Self { room, new } = self;
        let sale = &room.sale;
        let NewItem { seller_id, product_id, price, quantity, limit_per_buyer, shipping } = new;
        if Status::at(context.now, sale.state, sale.window) == Status::Ended {
            return Err(Refusal::wrong_state("flash sale", Status::Ended, "given more items"));
        }
        if let Some(item_id) = shop.flash.unclosed.get(&(sale.id, seller_id.clone(), product_id.clone())) {
            return Err(Refusal::AlreadyInSale { item_id: item_id.to_string() });
        }
        room.check()?;
        let product = shop.inventory.for_sale(&seller_id, &product_id)?;
        let stock = take_available(product, quantity, Place::InFlashSales)?;

        let item_id = context.mint(seller_id.route());
        let item = FlashItem {
            id: item_id,
            sale_id: sale.id,
            seller_id: seller_id.clone(),
            product_id: product_id.clone(),
            product_name: product.name.clone(),
            price,
            shipping,
            quantity,
            limit_per_buyer,
            window: sale.window,
            payment_window_seconds: sale.payment_window_seconds,
            quiz: sale.quiz_seconds.map(|seconds| Quiz { seconds, secret: Digest(context.random.random()) }),
            code: Alphanumeric
                .sample_string(context.random, CODE_LENGTH)
                .parse()
                .expect("letters and digits"),
            state: RunState::Active,
            sale_paused: sale.state == RunState::Paused,
            listing_name: None,
            lists_at: sale.window.starts_at - context.settings.listing_lead,
            listed: false,
            counts: FlashCounts { left: quantity, ..FlashCounts::default() },
        };
        let enter = Message::EnterItem { sale_id: sale.id, item_id, seller_id, product_id };
        Ok(Decision::record(vec![changed(ItemChange::Added, &item, stock), enter.into()], item))
    }
}

fn changed(change: ItemChange, item: &FlashItem, stock: Stock) -> Event {
    FlashEvent::Item { change, item: Box::new(item.clone()), stock }.into()
}

fn stock_behind(shop: &Shop, item: &FlashItem) -> Stock {
    shop.inventory.known(&item.seller_id, &item.product_id).stock
}

/// Closes the item and gives back what is left.
fn close(shop: &Shop, item: &mut FlashItem) -> Event {
    let left = std::mem::take(&mut item.counts.left);
    (item.state, item.listed) = (RunState::Ended, false);
    changed(
        ItemChange::Closed,
        item,
        moved(stock_behind(shop, item), left, Place::InFlashSales, Place::Available),
    )
}

fn paused_or_resumed(shop: &Shop, item: &FlashItem, state: RunState) -> Event {
    let change = if state == RunState::Paused { ItemChange::Paused } else { ItemChange::Resumed };
    changed(change, item, stock_behind(shop, item))
}

pub(crate) fn follow_sale(
    shop: &Shop,
    item_id: FlashItemId,
    sale: RunState,
    listing_name: Option<String>,
) -> Vec<Event> {
    let mut item = shop.flash.stocked(item_id).record.clone();
    let mut events = Vec::new();
    if item.state == RunState::Ended {
        return events;
    }
    if listing_name.is_some() {
        item.listing_name = listing_name;
        events.push(changed(ItemChange::Named, &item, stock_behind(shop, &item)));
    }
    if sale == RunState::Ended {
        events.push(close(shop, &mut item));
    } else if item.sale_paused != (sale == RunState::Paused) {
        item.sale_paused = sale == RunState::Paused;
        events.push(paused_or_resumed(shop, &item, sale));
    }
    events
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetFlashItem {
    pub item_id: FlashItemId,
}

impl Command for GetFlashItem {
    type Reply = FlashItem;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<FlashItem>, Refusal> {
        Ok(Decision::answer(shop.flash.item(self.item_id, context.scope)?.record.clone()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SteerFlashItem {
    pub item_id: FlashItemId,
    pub steer: Steer,
}

impl Command for SteerFlashItem {
    type Reply = FlashItem;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.flash.seller_of(self.item_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<FlashItem>, Refusal> {
        let mut item = shop.flash.item(self.item_id, context.scope)?.record.clone();
        let events = match self.steer.applied_to(item.state, "flash item")? {
            state if state == item.state => vec![],
            RunState::Ended if context.now >= item.window.ends_at => vec![close(shop, &mut item)],
            RunState::Ended => {
                let leave = Message::LeaveSale { sale_id: item.sale_id, item_id: item.id };
                vec![close(shop, &mut item), leave.into()]
            }
            state => {
                item.state = state;
                vec![paused_or_resumed(shop, &item, state)]
            }
        };
        Ok(Decision::record(events, item))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaiseFlashQuantity {
    pub item_id: FlashItemId,
    pub add: u64,
}

impl Command for RaiseFlashQuantity {
    type Reply = FlashItem;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.flash.seller_of(self.item_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<FlashItem>, Refusal> {
        let mut item = shop.flash.item(self.item_id, context.scope)?.record.clone();
        if Status::of_item(context.now, &item) == Status::Ended {
            return Err(Refusal::wrong_state("flash item", Status::Ended, "given more units"));
        }
        let product = shop.inventory.known(&item.seller_id, &item.product_id);
        let stock = take_available(product, self.add, Place::InFlashSales)?;
        item.quantity += self.add;
        item.counts.left += self.add;
        Ok(Decision::record(vec![changed(ItemChange::Raised, &item, stock)], item))
    }
}

pub(super) fn awaits_listing(item: &FlashItem) -> bool {
    item.listing_name.is_some() && !item.listed && item.state != RunState::Ended
}

/// Puts the item in Redis. Only its owner decides that, so it happens once however many nodes run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListFlashItem {
    pub(crate) item_id: FlashItemId,
}

impl Command for ListFlashItem {
    type Reply = ();

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let item = &shop.flash.item(self.item_id, context.scope)?.record;
        if !awaits_listing(item) {
            return Ok(Decision::answer(()));
        }
        let listed = FlashItem { listed: true, ..item.clone() };
        Ok(Decision::record(vec![changed(ItemChange::Listed, &listed, stock_behind(shop, item))], ()))
    }
}
