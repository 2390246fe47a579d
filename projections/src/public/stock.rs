//! Public events about a product, whose subject is `{seller_id}/{product_id}`, and about a seller's shipping rule.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Classification, EndpointId, FlashCounts, FlashItemId, HoldId, Money, MovedUnits, Movement, Period,
    Product, ProductId, ProductKind, SellerId, ShippingEvent, Stock, StockEvent, Timestamp, Version,
};

use super::{EventData, EventDraft};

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
    #[serde(flatten)]
    classification: Classification,
    /// The `version` that the API shows.
    record_version: Version,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ShippingData {
    seller_id: SellerId,
    /// Null if the rule was removed.
    fee: Option<Money>,
    /// Shipping is free once the seller's goods cost this much, after all reductions.
    free_over: Option<Money>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct AdjustmentData {
    seller_id: SellerId,
    product_id: ProductId,
    /// Units put in or, if negative, taken out.
    change: i64,
    /// The product's stock after this event.
    stock: Stock,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct MovementData {
    seller_id: SellerId,
    product_id: ProductId,
    /// The order or reservation that the units are held for.
    hold_id: HoldId,
    quantity: u64,
    /// The product's stock after this event.
    stock: Stock,
    /// When the hold expires. Set only when the units are reserved.
    deadline: Option<Timestamp>,
    flash_item_id: Option<FlashItemId>,
    /// The flash item's counts after this event.
    flash_counts: Option<FlashCounts>,
}

pub(super) fn drafts(event: &StockEvent) -> Vec<EventDraft> {
    match event {
        StockEvent::ProductAdded(product) => vec![product_draft(product, EventData::ProductAdded)],
        StockEvent::ProductChanged(product) => vec![product_draft(product, EventData::ProductChanged)],
        StockEvent::StockAdjusted { seller_id, product_id, change, stock } => {
            let subject = subject(seller_id, product_id);
            let (seller_id, product_id) = (seller_id.clone(), product_id.clone());
            let data = AdjustmentData { seller_id, product_id, change: *change, stock: *stock };
            vec![EventDraft::new(subject, EventData::StockAdjusted(data))]
        }
        StockEvent::Reserved { movement, deadline, .. } => {
            movement_drafts(movement, Some(*deadline), EventData::StockReserved)
        }
        StockEvent::Confirmed(movement) => movement_drafts(movement, None, EventData::StockConfirmed),
        StockEvent::Released(movement) => movement_drafts(movement, None, EventData::StockReleased),
        StockEvent::Returned(movement) => movement_drafts(movement, None, EventData::StockReturned),
        StockEvent::Tombstoned { .. } => Vec::new(),
    }
}

pub(super) fn shipping_draft(ShippingEvent { seller_id, rule }: &ShippingEvent) -> EventDraft {
    let kind = if rule.is_some() { EventData::ShippingRuleSet } else { EventData::ShippingRuleRemoved };
    let (fee, free_over) = (rule.map(|rule| rule.fee), rule.and_then(|rule| rule.free_over));
    let data = ShippingData { seller_id: seller_id.clone(), fee, free_over };
    EventDraft::new(format_args!("shipping:{seller_id}"), kind(data))
}

fn subject(seller_id: &SellerId, product_id: &ProductId) -> String {
    format!("{seller_id}/{product_id}")
}

fn product_draft(product: &Product, kind: fn(ProductData) -> EventData) -> EventDraft {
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
        classification: Classification::clone(&product.classification),
        record_version: product.version,
    };
    EventDraft::new(subject, kind(data))
}

fn movement_drafts(
    movement: &Movement,
    deadline: Option<Timestamp>,
    kind: fn(MovementData) -> EventData,
) -> Vec<EventDraft> {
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
        EventDraft { subject: subject(&movement.seller_id, &line.product_id), order_id, data: kind(data) }
    };
    movement.lines.iter().map(of_line).collect()
}
