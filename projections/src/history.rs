//! Reads an order, a product or a discount as it was at an earlier instant.
//!
//! The times are those that owners recorded, and a clock can be set back. So the state at an instant is defined as the
//! state after the last event, in the log's order, whose time is not later. That state always did exist.

use serde::de::DeserializeOwned;
use tillroll_events::{
    Discount, DiscountId, Order, OrderChange, OrderId, Product, ProductId, SellerId, Stock, Tally, Timestamp,
};

use crate::sql::{Query, TableRow, Value};
use crate::tables::{Subject, order_events, record_history, stock_history};

/// How many of the newest rows to pass to [`latest`]. They span at least a second, so the result is right even if a
/// clock was set back by that much.
pub const NEWEST_ROWS: u32 = 1_000;

/// The value that one event resulted in.
#[derive(Debug, Clone)]
pub struct Step<T> {
    at: Timestamp,
    version: u64,
    value: T,
}

pub fn latest<T>(steps: Vec<Step<T>>) -> Option<T> {
    last(steps).map(|step| step.value)
}

fn last<T>(steps: Vec<Step<T>>) -> Option<Step<T>> {
    steps.into_iter().max_by_key(|step| step.version)
}

/// An order's changes, oldest first.
pub fn order_changes(order_id: OrderId) -> Query<Step<Option<OrderChange>>> {
    let read = |values: &[Value]| {
        let order_events::Row { occurred_at, version, change, .. } = TableRow::read(values)?;
        let value = change.map_or(Some(None), |json| json.parse().map(Some))?;
        Some(Step { at: occurred_at, version, value })
    };
    Query::new::<u64>(order_events::TABLE, read).matching(Some(order_events::order_id(order_id)))
}

/// The order as it was at the instant. `order` is the current order, which is needed for its terms.
pub fn order_at(instant: Timestamp, order: &Order, changes: &[Step<Option<OrderChange>>]) -> Option<Order> {
    let until = changes.iter().rposition(|step| step.at <= instant)?;
    let mut then = Order::placed(order.id, order.buyer_id.clone(), order.terms.clone());
    changes[..=until].iter().flat_map(|step| &step.value).for_each(|change| then.apply(change));
    Some(then)
}

/// A product's versions, newest first. The queries below have the same order.
pub fn products(instant: Timestamp, seller_id: &SellerId, product_id: &ProductId) -> Query<Step<Product>> {
    records(instant, Subject::Product(seller_id, product_id))
}

pub fn stocks(instant: Timestamp, seller_id: &SellerId, product_id: &ProductId) -> Query<Step<Stock>> {
    let read = |values: &[Value]| {
        let stock_history::Row { occurred_at, version, available, reserved, in_flash_sales, sold, .. } =
            TableRow::read(values)?;
        Some(Step { at: occurred_at, version, value: Stock { available, reserved, in_flash_sales, sold } })
    };
    Query::new::<Timestamp>(stock_history::TABLE, read)
        .matching(Some(stock_history::seller_id(seller_id.clone())))
        .matching(Some(stock_history::product_id(product_id.clone())))
        .comparing("<=", Some(stock_history::occurred_at(instant)))
        .newest_first()
}

pub fn latest_product(products: Vec<Step<Product>>, stocks: Vec<Step<Stock>>) -> Option<Product> {
    let Step { version, value: product, .. } = last(products)?;
    let moved = last(stocks).filter(|moved| moved.version > version);
    Some(Product { stock: moved.map_or(product.stock, |moved| moved.value), ..product })
}

pub fn discounts(instant: Timestamp, discount_id: DiscountId) -> Query<Step<Discount>> {
    records(instant, Subject::Discount(discount_id))
}

pub fn tallies(instant: Timestamp, discount_id: DiscountId) -> Query<Step<Tally>> {
    records(instant, Subject::UsesOf(discount_id))
}

fn records<T: DeserializeOwned>(instant: Timestamp, subject: Subject) -> Query<Step<T>> {
    let read = |values: &[Value]| {
        let record_history::Row { occurred_at, version, record, .. } = TableRow::read(values)?;
        Some(Step { at: occurred_at, version, value: record.parse()? })
    };
    Query::new::<Timestamp>(record_history::TABLE, read)
        .matching(Some(record_history::subject(subject.name())))
        .comparing("<=", Some(record_history::occurred_at(instant)))
        .newest_first()
}
