//! Shipping rules, written by the seller's partition.

use tillroll_events::{Money, SellerId, ShippingEvent, ShippingRule};

use crate::sql::{Rows, table};

table! {
    shipping_rules {
        key {
            seller_id: SellerId,
        }
        columns {
            fee: Money,
            free_over: Option<Money>,
        }
        indexes {}
    }
}

pub(super) fn project(rows: &mut Rows, event: &ShippingEvent) {
    let seller_id = event.seller_id.clone();
    match event.rule {
        Some(ShippingRule { fee, free_over }) => rows.put(shipping_rules::Row { seller_id, fee, free_over }),
        None => rows.delete(shipping_rules::key(seller_id)),
    }
}
