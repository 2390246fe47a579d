//! The kinds of event that the log's schema allows, and the kinds that a given log contains.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tillroll_events::log::Record;

use super::frozen_shop::FrozenShop;
use crate::support::*;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Record).to_value());

/// Names of event kinds, such as `OrderChange::paid`.
pub type Kinds = BTreeSet<String>;

pub async fn missing_from_frozen_logs() -> Kinds {
    let mut missing = Kinds::new();
    for (name, schema) in SCHEMA["$defs"].as_object().unwrap().iter().filter(|(name, _)| is_event_enum(name))
    {
        missing.extend(variants(schema).iter().map(|(variant, _)| format!("{name}::{variant}")));
    }
    assert!(missing.contains("OrderChange::paid") && missing.contains("WalletChange::held"), "{missing:?}");
    // Nothing changes a closed reservation, so none is ever recalled from the archive into the log.
    // `Settled` is the name of `ArchiveRecord` in the schema.
    missing.remove("Settled::reservation");
    // This needs a flash order of format 1, so `reads_the_same_and_carries_on` writes it and reads it back instead.
    missing.remove("Message::refund_flash_units");
    for frozen in FrozenShop::all() {
        missing = &missing - &held_by(frozen.data_folder().records().await.iter().flatten());
    }
    missing
}

/// Whether the enum lists kinds of event. Other enums, such as a provider or a period, are only values in an event.
fn is_event_enum(name: &str) -> bool {
    ["Event", "Change", "Message", "Settled", "FirstReply", "BookingKind"]
        .iter()
        .any(|end| name.ends_with(end))
}

pub fn held_by<'a>(records: impl IntoIterator<Item = &'a Value>) -> Kinds {
    let mut kinds = Kinds::new();
    records.into_iter().for_each(|record| collect_kinds("Record", &SCHEMA, record, &mut kinds));
    kinds
}

/// The name of each of an enum's variants, and the schema of what it carries.
fn variants(schema: &Value) -> Vec<(&str, &Value)> {
    let each = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let words = each("enum").chain(schema.get("const")).filter_map(Value::as_str);
    let mut all: Vec<_> = words.map(|word| (word, &Value::Null)).collect();
    for choice in each("oneOf") {
        match choice["properties"].as_object() {
            Some(tagged) => all.extend(tagged.iter().map(|(tag, content)| (&**tag, content))),
            None => all.extend(variants(choice)),
        }
    }
    all
}

fn collect_kinds(name: &str, schema: &Value, value: &Value, kinds: &mut Kinds) {
    if let Some(name) = schema["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/")) {
        return collect_kinds(name, &SCHEMA["$defs"][name], value, kinds);
    }
    for (variant, content) in variants(schema) {
        if value == variant || value.get(variant).is_some() {
            kinds.insert(format!("{name}::{variant}"));
            collect_kinds(name, content, &value[variant], kinds);
        }
    }
    for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
        collect_kinds(name, schema, &value[field], kinds);
    }
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| collect_kinds(name, &schema["items"], item, kinds));
}
