//! The Redis keys of price lists that have not ended, written by the seller's partition.

use serde_json::json;
use tillroll_events::{PriceList, PriceListEvent, RunState};

use super::{KeyFamily, KeyType, Keys};
use crate::offer_fields::TargetingFields;

/// The fields of each of this seller's price lists, under its id.
pub(super) const OF_SELLER: KeyFamily = KeyFamily { pattern: "price_list:seller:*", shape: KeyType::Hash };
/// The price of each product that the list with this id names. It is empty if the list takes a percentage off.
pub(super) const PRICES: KeyFamily = KeyFamily { pattern: "price_list:prices:*", shape: KeyType::Hash };

pub(super) fn project(keys: &mut Keys, PriceListEvent { list, set, removed, .. }: &PriceListEvent) {
    let (is_live, prices) = (list.state != RunState::Ended, PRICES.key(list.id));
    keys.set(OF_SELLER.key(&list.seller_id).member(list.id), is_live.then(|| summary(list)));
    if !is_live {
        return keys.remove_key(prices);
    }
    for product_id in removed {
        keys.set(prices.clone().member(product_id), None);
    }
    for (product_id, price) in set {
        let price = price.map(|price| price.0.to_string()).unwrap_or_default();
        keys.set(prices.clone().member(product_id), Some(price));
    }
}

fn summary(list: &PriceList) -> String {
    let TargetingFields { r#match, segments } = (&*list.targeting, Some(&list.seller_id)).into();
    json!({
        "id": list.id,
        "name": list.name,
        "seller_id": list.seller_id,
        "percent_off": list.percent_off.map(|percent| percent.as_f64()),
        "has_entries": list.has_entries,
        "match": r#match,
        "segments": segments,
        "starts_at": list.window.starts_at,
        "ends_at": list.window.ends_at,
        "state": list.state,
        "version": list.version,
    })
    .to_string()
}
