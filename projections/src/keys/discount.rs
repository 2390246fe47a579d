//! The Redis keys of discounts that have not ended. Each discount's keys and members are written by its own partition.

use serde_json::{Value, json};
use tillroll_events::{
    Coverage, Discount, DiscountChange, DiscountEvent, DiscountRange, ProductId, RunState, SellerId, Window,
};

use super::{KeyFamily, KeyType, Keys};
use crate::offer_fields::TargetingFields;

/// The fields of the discount with this id.
pub(super) const FIELDS: KeyFamily = KeyFamily { pattern: "discount:disc_*", shape: KeyType::Hash };
pub(super) const TO_START: KeyFamily = KeyFamily { pattern: "discount:tostart", shape: KeyType::SortedSet };
pub(super) const TO_END: KeyFamily = KeyFamily { pattern: "discount:toend", shape: KeyType::SortedSet };
/// The fields of each of this seller's running discounts, under its id.
pub(super) const RUNNING: KeyFamily = KeyFamily { pattern: "discount:run:*", shape: KeyType::Hash };
/// The same for the discounts of the `platform` range. No seller's id has a colon, so this is no seller's key.
pub(super) const RUNNING_EVERYWHERE: KeyFamily =
    KeyFamily { pattern: "discount:run:range:platform", shape: KeyType::Hash };
/// What the running discount with this id covers.
pub(super) const PRODUCTS: KeyFamily = KeyFamily { pattern: "discount:run:pros:*", shape: KeyType::Hash };
/// The gifts of the running discount with this id, under their tier's rule.
pub(super) const GIFTS: KeyFamily = KeyFamily { pattern: "discount:run:gift:*", shape: KeyType::Hash };

pub(super) fn project(keys: &mut Keys, event: &DiscountEvent) {
    match event {
        DiscountEvent::Changed { change, discount } => {
            if *change == DiscountChange::Edited {
                // The edit may have dropped a tier, or changed the rule that its gifts are under.
                keys.remove_key(GIFTS.key(discount.id));
            }
            describe(keys, discount);
        }
        DiscountEvent::Covered(coverage) => cover(keys, coverage),
        DiscountEvent::Listed { .. } | DiscountEvent::Unlisted { .. } | DiscountEvent::Compared { .. } => {}
    }
}

fn describe(keys: &mut Keys, discount: &Discount) {
    let (id, Window { starts_at, ends_at }) = (discount.id, discount.window);
    let is_live = discount.state != RunState::Ended;
    for (field, value) in fields(discount) {
        keys.set(FIELDS.key(id).member(field), as_text(value).filter(|_| is_live));
    }
    keys.set(TO_START.key("").member(id), (is_live && !discount.started).then(|| starts_at.ms().to_string()));
    keys.set(TO_END.key("").member(id), is_live.then(|| ends_at.ms().to_string()));
    if discount.range == DiscountRange::Platform {
        keys.set(RUNNING_EVERYWHERE.key("").member(id), discount.is_running().then(|| summary(discount)));
    }
    for tier in discount.tiers.iter().filter(|tier| !tier.gifts.is_empty()) {
        let gifts: Value = tier.gifts.iter().map(|gift| product_name(discount, gift)).collect();
        keys.set(GIFTS.key(id).member(&tier.rule), discount.is_running().then(|| gifts.to_string()));
    }
}

fn cover(keys: &mut Keys, Coverage { discount, sellers, sellers_left, joined, left, .. }: &Coverage) {
    let summary = summary(discount);
    for seller_id in sellers {
        keys.set(RUNNING.key(seller_id).member(discount.id), Some(summary.clone()));
    }
    for seller_id in sellers_left {
        keys.set(RUNNING.key(seller_id).member(discount.id), None);
    }
    let products = PRODUCTS.key(discount.id);
    if !discount.is_running() {
        return keys.remove_key(products);
    }
    for name in joined.iter().map(|product| product_name(discount, product)) {
        keys.set(products.clone().member(&name), Some(name));
    }
    for name in left.iter().map(|product| product_name(discount, product)) {
        keys.set(products.clone().member(name), None);
    }
}

fn product_name(discount: &Discount, (seller_id, product_id): (&SellerId, &ProductId)) -> String {
    if discount.platform { format!("{seller_id}:{product_id}") } else { product_id.to_string() }
}

fn summary(discount: &Discount) -> String {
    Value::from_iter(fields(discount)).to_string()
}

/// The tally is left out, so that an order does not rewrite these fields.
fn fields(discount: &Discount) -> impl Iterator<Item = (&'static str, Value)> {
    let TargetingFields { r#match, segments } = (&*discount.targeting, discount.store()).into();
    [
        ("id", json!(discount.id)),
        ("name", json!(discount.name)),
        ("seller_id", json!(discount.seller_id)),
        ("venue_id", json!(discount.venue_id)),
        ("range", json!(discount.range)),
        ("type", json!(discount.kind)),
        ("rule", json!(discount.rule)),
        ("starts_at", json!(discount.window.starts_at)),
        ("ends_at", json!(discount.window.ends_at)),
        ("state", json!(discount.state)),
        ("started", json!(discount.started)),
        ("has_gift", json!(!discount.gifts().is_empty())),
        ("budget", json!(discount.limits.budget)),
        ("max_uses", json!(discount.limits.total)),
        ("max_uses_per_buyer", json!(discount.limits.per_buyer)),
        ("unique_key", json!(discount.unique_key)),
        ("layer", json!(discount.layer)),
        ("priority", json!(discount.priority)),
        ("match", json!(r#match)),
        ("segments", json!(segments)),
        ("version", json!(discount.version)),
    ]
    .into_iter()
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}
