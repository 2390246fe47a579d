//! The rows behind `as_of` reads show what the log held at an instant, even where a clock jumped back.

use std::collections::BTreeMap;

use tillroll_events::log::Position;
use tillroll_events::{Event, FlashEvent, Order, ProductId, SellerId, Stock, StockEvent, Timestamp};
use tillroll_projections::sql::{Rows, Value, Write};
use tillroll_projections::{OrderView, Query, history};

use super::{Entries, Orders};
use crate::simulator::world::Sim;

pub fn rows_give_what_the_log_held_then(sim: &Sim, entries: &Entries, orders: &Orders) {
    let mut rows = Rows::default();
    for (partition, entry) in entries {
        rows.record(Position { partition: *partition, seq: entry.seq }, entry);
    }
    let tables = Tables(rows.into_writes());
    let instant = entries[sim.rng.next_u64() as usize % entries.len()].1.at;

    let (mut so_far, mut orders_then, mut stock_then) = (Orders::new(), BTreeMap::new(), BTreeMap::new());
    for (at, event) in
        entries.iter().flat_map(|(_, entry)| entry.events.iter().map(|event| (entry.at, event)))
    {
        if let Event::Order(event) = event {
            let Order { id, buyer_id, terms, .. } = &orders[&event.order_id];
            let order =
                so_far.entry(*id).or_insert_with(|| Order::placed(*id, buyer_id.clone(), terms.clone()));
            order.apply(&event.change);
            orders_then.extend((at <= instant).then(|| (*id, OrderView::from(&*order))));
        }
        stock_then.extend(stock_left_by(event).into_iter().filter(|_| at <= instant));
    }

    for (id, order) in orders {
        let changes = tables.read("order_events", &[id.to_string()], None, history::order_changes(*id));
        let read = history::order_at(instant, order, &changes).as_ref().map(OrderView::from);
        assert_eq!(read.as_ref(), orders_then.get(id), "{id} as of {instant}");
        sim.counters.count(
            "as_of: an order that changed later",
            read.is_some_and(|then| then.status != order.status),
        );
    }
    for ((seller_id, product_id), stock) in stock_then {
        let (subject, key) =
            ([format!("product:{seller_id}:{product_id}")], [seller_id.to_string(), product_id.to_string()]);
        let products = tables.read(
            "record_history",
            &subject,
            Some(instant),
            history::products(instant, seller_id, product_id),
        );
        let stocks = tables.read(
            "stock_history",
            &key,
            Some(instant),
            history::stocks(instant, seller_id, product_id),
        );
        // A clock that jumped back can date a movement before its product.
        if let Some(product) = history::latest_product(products, stocks) {
            assert_eq!(product.stock, stock, "{product_id} of {seller_id} as of {instant}");
            sim.counters.count("as_of: stock that was held", stock.reserved > 0);
        }
    }
}

fn stock_left_by(event: &Event) -> Vec<((&SellerId, &ProductId), Stock)> {
    match event {
        Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
            vec![((&product.seller_id, &product.product_id), product.stock)]
        }
        Event::Stock(StockEvent::StockAdjusted { seller_id, product_id, stock, .. }) => {
            vec![((seller_id, product_id), *stock)]
        }
        Event::Stock(
            StockEvent::Reserved { movement, .. }
            | StockEvent::Confirmed(movement)
            | StockEvent::Released(movement)
            | StockEvent::Returned(movement),
        ) => {
            movement.lines.iter().map(|line| ((&movement.seller_id, &line.product_id), line.stock)).collect()
        }
        Event::Flash(FlashEvent::Item { item, stock, .. }) => {
            vec![((&item.seller_id, &item.product_id), *stock)]
        }
        _ => Vec::new(),
    }
}

struct Tables(Vec<Write>);

impl Tables {
    /// Imitates the SQL query: selects the rows whose key starts with `key`, followed by a time up to `until`.
    fn read<T>(&self, table: &str, key: &[String], until: Option<Timestamp>, query: Query<T>) -> Vec<T> {
        let is_wanted = |row: &&Vec<Value>| {
            key.iter().zip(*row).all(|(text, value)| value.as_text() == Some(text))
                && until.is_none_or(|until| row[key.len()] <= Value::Time(until))
        };
        let rows = self.0.iter().filter(|write| write.table.name == table).flat_map(|write| &write.rows);
        query
            .page(&Vec::from_iter(rows.filter(is_wanted).cloned()), u32::MAX)
            .expect("the rows can be read")
            .data
    }
}
