//! Products and the stock ledger, written by the seller's partition.

use std::sync::Arc;

use tillroll_events::{
    Category, Classification, EndpointId, FlashItemId, HoldId, Label, Money, Movement, Period, Product,
    ProductId, ProductKind, SellerId, Stock, StockEvent, Timestamp, Version,
};

use super::flash;
use super::history::{self, Subject};
use crate::origin::Origin;
use crate::sql::{Json, Rows, table};

table! {
    sellers {
        key {
            id: SellerId,
        }
        columns {}
        indexes {}
    }
}

table! {
    products {
        key {
            seller_id: SellerId,
            product_id: ProductId,
        }
        columns {
            name: String,
            price: Money,
            floor_price: Option<Money>,
            kind: ProductKind,
            coins_granted: Option<Money>,
            coins_follow_price: Option<bool>,
            period: Option<Period>,
            supplier_id: Option<EndpointId>,
            listed: bool,
            available: u64,
            reserved: u64,
            in_flash_sales: u64,
            sold: u64,
            category: Option<Category>,
            brand: Option<Label>,
            tags: Json,
            version: Version,
        }
        indexes {}
    }
}

table! {
    /// A row for each product of each hold, and a further row each time that some of it is returned.
    stock_ledger {
        key {
            /// The id of the order, or of the reservation.
            order_id: HoldId,
            seller_id: SellerId,
            product_id: ProductId,
            /// 0 for the hold itself. For a return, the version of its event.
            return_version: u64,
        }
        columns {
            quantity: u64,
            state: u32,
            flash_item_id: Option<FlashItemId>,
            created_at: Timestamp,
            deadline: Option<Timestamp>,
            settled_at: Option<Timestamp>,
        }
        indexes {
            (seller_id, product_id),
        }
    }
}

const RESERVED: u32 = 0;
const DEDUCTED: u32 = 1;
const RELEASED: u32 = 2;
const RETURNED: u32 = 3;

pub(super) fn project(rows: &mut Rows, origin: Origin, event: &StockEvent) {
    match event {
        StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product) => {
            history::save_version(
                rows,
                origin,
                Subject::Product(&product.seller_id, &product.product_id),
                product,
            );
            rows.put(sellers::Row { id: product.seller_id.clone() });
            let Product { seller_id, product_id, name, price, floor_price, kind, listed, stock, .. } =
                product.clone();
            let Product { coins_granted, coins_follow_price, period, supplier_id, .. } = *product;
            let Stock { available, reserved, in_flash_sales, sold } = stock;
            rows.put(products::Row {
                seller_id,
                product_id,
                name,
                price,
                floor_price,
                kind,
                coins_granted,
                coins_follow_price,
                period,
                supplier_id,
                listed,
                available,
                reserved,
                in_flash_sales,
                sold,
                category: product.classification.category.clone(),
                brand: product.classification.brand.clone(),
                tags: Json::of(&product.classification.tags),
                version: product.version,
            });
        }
        StockEvent::StockAdjusted { seller_id, product_id, stock, .. } => {
            set_stock(rows, origin, seller_id, product_id, *stock);
        }
        StockEvent::Reserved { movement, deadline, .. } => {
            add_ledger_rows(rows, origin, movement, 0, Some(*deadline))
        }
        StockEvent::Confirmed(movement) => close_hold(rows, origin, movement, DEDUCTED),
        StockEvent::Released(movement) => close_hold(rows, origin, movement, RELEASED),
        StockEvent::Returned(movement) => add_ledger_rows(rows, origin, movement, origin.version(), None),
        StockEvent::Tombstoned { .. } => {}
    }
}

pub(super) fn set_stock(
    rows: &mut Rows,
    origin: Origin,
    seller_id: &SellerId,
    product_id: &ProductId,
    stock: Stock,
) {
    history::save_stock(rows, origin, seller_id, product_id, stock);
    let counts = [
        products::available(stock.available),
        products::reserved(stock.reserved),
        products::in_flash_sales(stock.in_flash_sales),
        products::sold(stock.sold),
    ];
    rows.patch(products::key(seller_id.clone(), product_id.clone()), counts);
}

fn add_ledger_rows(
    rows: &mut Rows,
    origin: Origin,
    movement: &Movement,
    return_version: u64,
    deadline: Option<Timestamp>,
) {
    let (at, is_return) = (origin.entry.at, return_version > 0);
    for line in &movement.lines {
        rows.add(stock_ledger::Row {
            order_id: movement.hold_id,
            seller_id: movement.seller_id.clone(),
            product_id: line.product_id.clone(),
            return_version,
            quantity: line.quantity,
            state: if is_return { RETURNED } else { RESERVED },
            flash_item_id: movement.flash.as_ref().map(|flash| flash.item_id),
            created_at: at,
            deadline,
            settled_at: is_return.then_some(at),
        });
    }
    set_counts(rows, origin, movement);
}

fn close_hold(rows: &mut Rows, origin: Origin, movement: &Movement, state: u32) {
    for line in &movement.lines {
        let hold =
            stock_ledger::key(movement.hold_id, movement.seller_id.clone(), line.product_id.clone(), 0);
        rows.patch(hold, [stock_ledger::state(state), stock_ledger::settled_at(Some(origin.entry.at))]);
    }
    set_counts(rows, origin, movement);
}

fn set_counts(rows: &mut Rows, origin: Origin, movement: &Movement) {
    for line in &movement.lines {
        set_stock(rows, origin, &movement.seller_id, &line.product_id, line.stock);
    }
    if let Some(moved) = &movement.flash {
        flash::set_counts(rows, moved.item_id, moved.counts);
    }
}

impl products::Row {
    pub(crate) fn into_record(self) -> Option<Product> {
        let products::Row { seller_id, product_id, name, price, floor_price, kind, listed, .. } = self;
        let products::Row {
            available, reserved, in_flash_sales, sold, category, brand, tags, version, ..
        } = self;
        let products::Row { coins_granted, coins_follow_price, period, supplier_id, .. } = self;
        let stock = Stock { available, reserved, in_flash_sales, sold };
        Some(Product {
            seller_id,
            product_id,
            name,
            price,
            floor_price,
            kind,
            coins_granted,
            coins_follow_price,
            period,
            supplier_id,
            listed,
            stock,
            classification: Arc::new(Classification { category, brand, tags: tags.parse()? }),
            version,
        })
    }
}
