//! Public events about a product. Their subject is `{seller_id}/{product_id}`.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    EndpointId, FlashCounts, FlashItemId, HoldId, Money, MovedUnits, Movement, Period, Product, ProductId,
    ProductKind, SellerId, Stock, StockEvent, Timestamp,
};

use super::{Data, News};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ProductData {
    seller_id: SellerId,
    product_id: ProductId,
    name: String,
    price: Money,
    kind: ProductKind,
    coins_granted: Option<Money>,
    period: Option<Period>,
    supplier_id: Option<EndpointId>,
    listed: bool,
    stock: Stock,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct AdjustmentData {
    seller_id: SellerId,
    product_id: ProductId,
    /// Units put in or, if negative, taken out.
    change: i64,
    /// Afterwards.
    stock: Stock,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct MovementData {
    seller_id: SellerId,
    product_id: ProductId,
    /// The order or reservation that the units are held for.
    hold_id: HoldId,
    quantity: u64,
    /// Afterwards.
    stock: Stock,
    /// Given when the units are reserved.
    deadline: Option<Timestamp>,
    flash_item_id: Option<FlashItemId>,
    /// The flash item's counts afterwards.
    flash_counts: Option<FlashCounts>,
}

pub(super) fn news(event: &StockEvent) -> Vec<News> {
    match event {
        StockEvent::ProductAdded(product) => vec![product_news(product, Data::ProductAdded)],
        StockEvent::ProductChanged(product) => vec![product_news(product, Data::ProductChanged)],
        StockEvent::StockAdjusted { seller_id, product_id, change, stock } => {
            let subject = subject(seller_id, product_id);
            let (seller_id, product_id) = (seller_id.clone(), product_id.clone());
            let data = AdjustmentData { seller_id, product_id, change: *change, stock: *stock };
            vec![News::about(subject, Data::StockAdjusted(data))]
        }
        StockEvent::Reserved { movement, deadline, .. } => {
            movement_news(movement, Some(*deadline), Data::StockReserved)
        }
        StockEvent::Confirmed(movement) => movement_news(movement, None, Data::StockConfirmed),
        StockEvent::Released(movement) => movement_news(movement, None, Data::StockReleased),
        StockEvent::Returned(movement) => movement_news(movement, None, Data::StockReturned),
        StockEvent::Tombstoned { .. } => Vec::new(),
    }
}

fn subject(seller_id: &SellerId, product_id: &ProductId) -> String {
    format!("{seller_id}/{product_id}")
}

fn product_news(product: &Product, kind: fn(ProductData) -> Data) -> News {
    let subject = subject(&product.seller_id, &product.product_id);
    let data = ProductData {
        seller_id: product.seller_id.clone(),
        product_id: product.product_id.clone(),
        name: product.name.clone(),
        price: product.price,
        kind: product.kind,
        coins_granted: product.coins_granted,
        period: product.period,
        supplier_id: product.supplier_id,
        listed: product.listed,
        stock: product.stock,
    };
    News::about(subject, kind(data))
}

fn movement_news(
    movement: &Movement,
    deadline: Option<Timestamp>,
    kind: fn(MovementData) -> Data,
) -> Vec<News> {
    let order_id = match movement.hold_id {
        HoldId::Order(order_id) => Some(order_id),
        HoldId::Reservation(_) => None,
    };
    let of_line = |line: &MovedUnits| {
        let data = MovementData {
            seller_id: movement.seller_id.clone(),
            product_id: line.product_id.clone(),
            hold_id: movement.hold_id,
            quantity: line.quantity,
            stock: line.stock,
            deadline,
            flash_item_id: movement.flash.as_ref().map(|flash| flash.item_id),
            flash_counts: movement.flash.as_ref().map(|flash| flash.counts),
        };
        News { subject: subject(&movement.seller_id, &line.product_id), order_id, data: kind(data) }
    };
    movement.lines.iter().map(of_line).collect()
}
