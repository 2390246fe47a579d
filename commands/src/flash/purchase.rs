//! Buying a flash item. The seller's partition holds the units, and then the buyer's partition places the order. A
//! refused hold writes nothing. A refused order records an abort, which releases the hold.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerId, FlashCounts, FlashItemId, MovedUnits, Movement, Order, OrderId, Price, RequestKey, Route,
    StockEvent, Timestamp,
};

use super::{BuyerTally, Item, QuizAnswer};
use crate::catalogue::{Bucket, check_for_sale, stock_after_move};
use crate::offers::pricing;
use crate::orders::{FindOrderOrCheckBuyer, PlaceOrder};
use crate::{Command, Context, Decision, Found, PartitionState, Refusal, RefusalKind, Saga, Status, World};

#[derive(Debug, Clone)]
pub struct Purchase {
    pub item_id: FlashItemId,
    pub buyer_id: BuyerId,
    pub code: String,
    pub quantity: u64,
    pub reference: Option<String>,
    pub quiz: Option<QuizAnswer>,
}

pub async fn purchase(saga: &mut Saga<'_, impl World>, purchase: Purchase) -> Result<Order, Refusal> {
    match try_purchase(saga, &purchase).await {
        // A retry can be given an earlier attempt's order id just as that id is aborted. The refusal waits for the
        // hold's release, so a second attempt normally gets a new id.
        Err(Refusal::AttemptAbandoned) => try_purchase(saga, &purchase).await,
        outcome => outcome,
    }
}

async fn try_purchase(saga: &mut Saga<'_, impl World>, purchase: &Purchase) -> Result<Order, Refusal> {
    let Purchase { item_id, buyer_id, code, quantity, reference, quiz } = purchase.clone();
    let key = saga.key();
    let check_buyer = || FindOrderOrCheckBuyer { buyer_id: buyer_id.clone(), key };
    // Check the buyer first, so that one who would be refused never holds units that others want. The first read does
    // not wait for the log, so any answer but "no order, may buy" is confirmed by a durable read.
    if saga.read_uncommitted(check_buyer()).await != Ok(None)
        && let Some(first) = saga.query(check_buyer()).await?
    {
        return Ok(first.into_inner());
    }
    let held =
        saga.send(HoldFlashUnits { item_id, buyer_id: buyer_id.clone(), code, quantity, quiz, key }).await;
    match (held, key) {
        (Ok(FlashHold { order_id, price, payment_window }), _) => {
            let flash_item_id = Some(item_id);
            let place = PlaceOrder {
                order_id,
                buyer_id,
                price,
                payment_window: Some(payment_window),
                reference,
                flash_item_id,
                cart: None,
                key,
            };
            saga.send(place).await.map(Found::into_inner)
        }
        // A winner's retry gets its order, even one that was placed after the check above.
        (Err(refusal), Some(_)) if refusal.kind() == RefusalKind::Conflict => {
            order_under_key_or(saga, buyer_id, refusal).await.map(Found::into_inner)
        }
        (Err(refusal), _) => Err(refusal),
    }
}

/// Returns the order that the buyer already has under the saga's idempotency key, or else the refusal.
pub async fn order_under_key_or(
    saga: &mut Saga<'_, impl World>,
    buyer_id: BuyerId,
    refusal: Refusal,
) -> Result<Found<Order>, Refusal> {
    match saga.query(FindOrderOrCheckBuyer { buyer_id, key: saga.key() }).await {
        // The buyer has no order under this key, so report the original refusal.
        Err(other) if other.kind() == RefusalKind::Conflict => Err(refusal),
        found => found?.ok_or(refusal),
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HoldFlashUnits {
    pub(crate) item_id: FlashItemId,
    pub(crate) buyer_id: BuyerId,
    pub(crate) code: String,
    pub(crate) quantity: u64,
    pub(crate) quiz: Option<QuizAnswer>,
    pub(crate) key: Option<RequestKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FlashHold {
    pub(crate) order_id: OrderId,
    price: Price,
    payment_window: Duration,
}

impl HoldFlashUnits {
    /// Finds the open hold that an earlier attempt of this request made. Another body under the same key gets a new
    /// hold.
    fn earlier_hold(&self, state: &PartitionState, item: &Item) -> Option<OrderId> {
        let key = self.key?;
        let is_ours = |order_id: &OrderId| {
            let hold = state.inventory.open_hold((*order_id).into(), &item.record.seller_id);
            hold.is_some_and(|hold| hold.request_key == Some(key))
        };
        item.buyers.get(&self.buyer_id)?.unpaid.iter().copied().find(is_ours)
    }
}

impl Item {
    pub(super) fn check_open(&self, now: Timestamp) -> Result<(), Refusal> {
        let (starts_at, ends_at) = (self.record.window.starts_at, self.record.window.ends_at);
        match Status::of_item(now, &self.record) {
            Status::Running => Ok(()),
            status => Err(Refusal::SaleNotOpen { state: status.to_string(), starts_at, ends_at }),
        }
    }

    /// Checks a purchase against the item. `tally` is what the buyer has of the item so far.
    pub(super) fn check(
        &self,
        tally: Option<&BuyerTally>,
        code: &str,
        quantity: u64,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        if quantity == 0 {
            return Err(Refusal::invalid("quantity", "must be at least 1"));
        }
        self.check_open(now)?;
        let record = &self.record;
        if code != record.code.as_str() {
            return Err(Refusal::WrongCode);
        }
        let (limit, taken) = (record.limit_per_buyer, tally.map_or(0, |tally| tally.held_or_bought));
        if taken.saturating_add(quantity) > limit {
            let unpaid_order_ids = tally.map(|tally| tally.unpaid.clone()).unwrap_or_default();
            return Err(Refusal::BuyerLimitReached { limit, taken, unpaid_order_ids });
        }
        if quantity > record.counts.left {
            return Err(Refusal::SoldOut { left: record.counts.left });
        }
        Ok(())
    }
}

impl Command for HoldFlashUnits {
    const NAME: &str = "HoldFlashUnits";

    type Reply = FlashHold;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<FlashHold>, Refusal> {
        let item = state.flash.item(self.item_id, context.scope)?;
        let record = &item.record;
        let own_window = record.payment_window_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let payment_window = own_window.unwrap_or(context.settings.rules.order_ttl);
        let product = state.inventory.existing(&record.seller_id, &record.product_id);
        let price = || pricing::flash_price(record, product, self.quantity, context.settings.currency);
        if let Some(order_id) = self.earlier_hold(state, item) {
            return Ok(Decision::answer(FlashHold { order_id, price: price()?, payment_window }));
        }
        item.check(item.buyers.get(&self.buyer_id), &self.code, self.quantity, context.now)?;
        item.check_quiz(&self.buyer_id, self.quiz.as_ref(), context.now)?;
        check_for_sale(Some(product), &record.seller_id, &record.product_id)?;
        let price = price()?;

        let Self { buyer_id, quantity, key, .. } = self;
        let order_id = context.mint_order_id(buyer_id.route());
        let stock = stock_after_move(product.stock, quantity, Bucket::InFlashSales, Bucket::Reserved);
        let FlashCounts { left, held, .. } = record.counts;
        let movement = Movement {
            hold_id: order_id.into(),
            seller_id: record.seller_id.clone(),
            lines: vec![MovedUnits { product_id: record.product_id.clone(), quantity, stock }],
            flash: Some(item.movement(
                buyer_id,
                FlashCounts { left: left - quantity, held: held + quantity, ..record.counts },
            )),
        };
        let reserved =
            StockEvent::Reserved { movement, deadline: context.now + payment_window, request: key };
        Ok(Decision::record(vec![reserved.into()], FlashHold { order_id, price, payment_window }))
    }
}
