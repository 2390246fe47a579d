//! The SQL tables, and what each event does to them.

mod exception;
mod flash;
mod order;
mod payment;
mod stock;

use tillroll_events::Event;

pub(crate) use self::exception::exceptions;
pub(crate) use self::flash::{flash_items, flash_sales};
pub(crate) use self::order::{order_events, order_lines, orders};
pub(crate) use self::payment::{payments, refunds};
pub(crate) use self::stock::{products, stock_ledger};
use crate::origin::Origin;
use crate::sql::{Rows, Table, View};

/// Raise it when old events should give other rows, and stored tables are rebuilt. A change to a
/// declaration has that effect by itself.
pub const REVISION: u32 = 1;

pub const TABLES: &[&Table] = &[
    products::TABLE,
    stock_ledger::TABLE,
    flash_sales::TABLE,
    flash_items::TABLE,
    orders::TABLE,
    order_lines::TABLE,
    order_events::TABLE,
    payments::TABLE,
    refunds::TABLE,
    exceptions::TABLE,
];

pub const VIEWS: &[View] = &[payment::REFUND_RECORD];

pub(crate) fn project(rows: &mut Rows, origin: Origin, event: &Event) {
    match event {
        Event::Stock(event) => stock::project(rows, origin, event),
        Event::Flash(event) => flash::project(rows, event),
        Event::Order(event) => {
            order::project(rows, origin, event);
            payment::project(rows, event);
        }
        Event::Exception(event) => exception::project(rows, event),
        Event::Discount(_)
        | Event::Venue(_)
        | Event::Claim(_)
        | Event::Coupon(_)
        | Event::Usage(_)
        | Event::Access(_)
        | Event::OrderBarred(_)
        | Event::Mail(_)
        | Event::Receipt(_) => {}
    }
}
