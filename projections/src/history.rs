//! What was true at an earlier instant: the rows to read, and what to make of them.
//!
//! Times are those that owners recorded, and a clock can be set back. So the state at an instant is the one
//! after the last event, in the log's order, whose time is no later. It is always a state that did exist.

use serde::de::DeserializeOwned;
use tillroll_events::{
    Discount, DiscountId, Order, OrderChange, OrderId, Product, ProductId, SellerId, Stock, Tally, Timestamp,
};

use crate::sql::{Query, TableRow, Value};
use crate::tables::{Subject, order_events, record_history, stock_history};

/// How many of the newest rows to give [`latest`]. They span a second at least, so it sees past a clock that
/// was set back by that much.
pub const NEWEST_ROWS: u32 = 1_000;

/// What one event left behind.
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

/// Oldest first.
pub fn order_changes(order_id: OrderId) -> Query<Step<Option<OrderChange>>> {
    let read = |values: &[Value]| {
        let order_events::Row { occurred_at, version, change, .. } = TableRow::read(values)?;
        let value = change.map_or(Some(None), |json| json.parse().map(Some))?;
        Some(Step { at: occurred_at, version, value })
    };
    Query::new::<u64>(order_events::TABLE, read).matching(Some(order_events::order_id(order_id)))
}

/// Takes the order as it is now, for its terms, and all of its changes.
pub fn order_at(instant: Timestamp, order: &Order, changes: &[Step<Option<OrderChange>>]) -> Option<Order> {
    let until = changes.iter().rposition(|step| step.at <= instant)?;
    let mut then = Order::placed(order.id, order.buyer_id.clone(), order.terms.clone());
    changes[..=until].iter().flat_map(|step| &step.value).for_each(|change| then.apply(change));
    Some(then)
}

/// Newest first, like those that follow.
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
