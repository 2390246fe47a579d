//! What products and discounts were at each instant, written by the partition that owns them.
//!
//! A row holds the last state of its millisecond, so even a rush on one product writes at most a thousand rows a
//! second.

use serde::Serialize;
use tillroll_events::{DiscountId, ProductId, SellerId, Stock, Timestamp};

use crate::origin::Origin;
use crate::sql::{Json, Rows, table};

table! {
    /// The stock after each movement. A product's initial stock is in its first row of `record_history`.
    stock_history {
        key {
            seller_id: SellerId,
            product_id: ProductId,
            occurred_at: Timestamp,
        }
        columns {
            version: u64,
            available: u64,
            reserved: u64,
            in_flash_sales: u64,
            sold: u64,
        }
        indexes {}
    }
}

table! {
    record_history {
        key {
            subject: String,
            occurred_at: Timestamp,
        }
        columns {
            version: u64,
            /// The record as the log stores it.
            record: Json,
        }
        indexes {}
    }
}

/// What a row of `record_history` is about.
pub(crate) enum Subject<'a> {
    Product(&'a SellerId, &'a ProductId),
    Discount(DiscountId),
    UsesOf(DiscountId),
}

impl Subject<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Product(seller_id, product_id) => format!("product:{seller_id}:{product_id}"),
            Self::Discount(discount_id) => format!("discount:{discount_id}"),
            Self::UsesOf(discount_id) => format!("uses:{discount_id}"),
        }
    }
}

pub(super) fn save_version(rows: &mut Rows, origin: Origin, subject: Subject, record: &impl Serialize) {
    let (subject, occurred_at, version) = (subject.name(), origin.entry.at, origin.version());
    rows.put(record_history::Row { subject, occurred_at, version, record: Json::of(record) });
}

pub(super) fn save_stock(
    rows: &mut Rows,
    origin: Origin,
    seller_id: &SellerId,
    product_id: &ProductId,
    stock: Stock,
) {
    let Stock { available, reserved, in_flash_sales, sold } = stock;
    rows.put(stock_history::Row {
        seller_id: seller_id.clone(),
        product_id: product_id.clone(),
        occurred_at: origin.entry.at,
        version: origin.version(),
        available,
        reserved,
        in_flash_sales,
        sold,
    });
}
