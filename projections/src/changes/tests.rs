use serde_json::json;

use super::*;
use crate::fixtures::{CODE, edits, entries, id, name, offers};
use crate::sql::{Rows, TableRow};
use crate::tables::record_changes;

fn stored_rows() -> Vec<Vec<crate::sql::Value>> {
    let mut rows = Rows::default();
    entries(&edits::sample_log()).iter().for_each(|(position, entry)| rows.record(*position, entry));
    rows.into_writes().into_iter().find(|write| write.table.name == record_changes::TABLE.name).unwrap().rows
}

/// Each event's type, version and changes. A change is `[before, after]`, or `{added, removed}`.
fn changes_of(subject: Changed) -> Vec<(String, u64, Value)> {
    let (stored, mut previous) = (stored_rows(), None);
    let read = |values: &Vec<_>| record_changes::Row::read(values).unwrap();
    let describe = |change: FieldChange| match change.added {
        Some(added) => (change.field, json!({ "added": added, "removed": change.removed })),
        None => (change.field, json!([change.before, change.after])),
    };
    let mut events = Vec::new();
    for values in stored.iter().filter(|values| read(values).subject == subject.to_string()) {
        let event = read(values).into_event(previous.and_then(|earlier| read(earlier).snapshot)).unwrap();
        previous = read(values).snapshot.map(|_| values).or(previous);
        let changes = event.changes.into_iter().map(describe).collect();
        events.push((event.event_type.replace("tillroll.", ""), event.version.0, changes));
    }
    events
}

#[test]
fn an_edit_is_one_event_with_its_fields_before_and_after() {
    let events = changes_of(Changed::Discount(id(1)));
    let steps = Vec::from_iter(events.iter().map(|(kind, version, _)| format!("{kind} {version}")));
    let expected = ["created 1", "edited 2", "products_added 3", "started 3", "edited 4"];
    assert_eq!(steps, expected.map(|step| format!("discount.{step}")));
    assert_eq!(events[0].2["rule"], json!([null, "10-1"]));
    let edit = &events[1].2;
    assert_eq!((&edit["type"], &edit["layer"]), (&json!(["spend_save", "buy_get"]), &json!([1, 2])));
    assert_eq!((&edit["budget"], edit.get("range")), (&json!([500, null]), None));
    assert_eq!(edit["product_ids"], json!({ "added": 1, "removed": 1 }));
    assert_eq!(edit["match"][1]["exclude"]["product_ids"], 1);
    assert_eq!(events[2].2, json!({ "product_ids": { "added": 1, "removed": 0 } }));
    assert_eq!((&events[3].2, &events[4].2), (&json!({}), &json!({ "rule": ["2-1", "30-3"] })));
}

#[test]
fn a_list_that_is_replaced_by_one_of_the_same_length_shows_as_changed() {
    assert_eq!(changes_of(Changed::Coupon(id(1)))[1].2["product_ids"], json!([1, 1]));
    assert_eq!(changes_of(Changed::Discount(id(1)))[1].2["gifts"], json!([1, 1]));
}

#[test]
fn every_kind_of_record_has_its_changes() {
    let classified =
        json!({ "brand": [null, "Acme"], "category": [null, "home/kitchen"], "tags": [[], ["new"]] });
    let opened = json!({ "enrolment": ["approval", "open"] });
    let count = |field: &str, added, removed| json!({ field: { "added": added, "removed": removed } });
    for (subject, step, kind, version, changes) in [
        (Changed::Product(name("acme"), name("mug")), 1, "product.changed", 2, classified),
        (Changed::PriceList(id(1)), 1, "price_list.edited", 2, count("prices", 1, 1)),
        (Changed::Venue(id(1)), 1, "venue.edited", 2, opened.clone()),
        (Changed::Venue(id(1)), 2, "venue.products_enrolled", 2, count("product_ids", 2, 0)),
        (Changed::FlashSale(id(1)), 1, "flash_sale.edited", 2, opened),
        (Changed::FlashItem(id(1)), 3, "flash_item.edited", 3, json!({ "quantity": [7, 4] })),
    ] {
        assert_eq!(changes_of(subject)[step], (kind.to_owned(), version, changes));
    }
}

#[test]
fn no_secret_and_no_listed_product_is_stored() {
    let logged = json!(Vec::from_iter(edits::sample_log().iter().map(|step| &step.events))).to_string();
    let stored = format!("{:?}", stored_rows());
    for hidden in [CODE, offers::COUPON_CODE, &edits::QUIZ_SECRET.to_string(), "nut", "jug"] {
        assert!(logged.contains(hidden) && !stored.contains(hidden), "{hidden}");
    }
}
