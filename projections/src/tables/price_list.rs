//! Price lists and their entries, written by the seller's partition.

use tillroll_events::{
    Digest, Money, Percent, PriceList, PriceListEvent, PriceListId, ProductId, RunState, SellerId, Timestamp,
    Version, Window,
};

use super::targeting;
use crate::sql::{Json, Rows, table};

table! {
    price_lists {
        key {
            id: PriceListId,
        }
        columns {
            seller_id: SellerId,
            name: String,
            percent_off_bps: Option<Percent>,
            has_entries: bool,
            r#match: Option<Json>,
            segments: Json,
            starts_at: Timestamp,
            ends_at: Timestamp,
            state: RunState,
            version: Version,
            ended_at: Option<Timestamp>,
            request_digest: Digest,
        }
        indexes {
            (seller_id, id),
            (state, id),
        }
    }
}

table! {
    price_list_entries {
        key {
            price_list_id: PriceListId,
            product_id: ProductId,
        }
        columns {
            seller_id: SellerId,
            /// Null if the list takes a percentage off.
            price: Option<Money>,
        }
        indexes {
            (seller_id, product_id),
        }
    }
}

pub(super) fn project(rows: &mut Rows, PriceListEvent { list, set, removed, .. }: &PriceListEvent) {
    let (r#match, segments) = targeting::to_columns(&list.targeting);
    rows.put(price_lists::Row {
        id: list.id,
        seller_id: list.seller_id.clone(),
        name: list.name.clone(),
        percent_off_bps: list.percent_off,
        has_entries: list.has_entries,
        r#match,
        segments,
        starts_at: list.window.starts_at,
        ends_at: list.window.ends_at,
        state: list.state,
        version: list.version,
        ended_at: list.ended_at,
        request_digest: list.request,
    });
    for product_id in removed {
        rows.delete(price_list_entries::key(list.id, product_id.clone()));
    }
    for (product_id, &price) in set {
        let (product_id, seller_id) = (product_id.clone(), list.seller_id.clone());
        rows.put(price_list_entries::Row { price_list_id: list.id, product_id, seller_id, price });
    }
}

impl price_lists::Row {
    pub(crate) fn into_record(self) -> Option<PriceList> {
        Some(PriceList {
            id: self.id,
            seller_id: self.seller_id,
            name: self.name,
            percent_off: self.percent_off_bps,
            has_entries: self.has_entries,
            targeting: targeting::from_columns(self.r#match, &self.segments)?,
            window: Window { starts_at: self.starts_at, ends_at: self.ends_at },
            state: self.state,
            version: self.version,
            ended_at: self.ended_at,
            request: self.request_digest,
        })
    }
}
