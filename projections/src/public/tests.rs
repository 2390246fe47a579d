use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tillroll_events::{Coupon, CouponChange, Discount, DiscountChange, Slot};

use super::*;
use crate::fixtures::{CODE, Step, coins, entries, id, offers, sample_log};

fn published() -> Vec<PublicEvent> {
    published_by(&sample_log())
}

fn published_at_once(events: Vec<Event>) -> Vec<PublicEvent> {
    published_by(&[Step { name: "", partition: 0, events }])
}

fn published_by(steps: &[Step]) -> Vec<PublicEvent> {
    entries(steps).iter().flat_map(|(position, entry)| public_events(*position, entry)).collect()
}

fn fields(object: &Value) -> BTreeSet<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn an_event_is_a_cloud_event_with_an_id_that_comes_from_its_position_and_writer() {
    let paid = published().into_iter().find(|event| event.event_type() == "tillroll.order.paid").unwrap();
    let (order_id, partition) = (id::<OrderId>(1), sample_log()[5].partition);
    let expected = json!({
        "specversion": "1.0",
        "id": format!("{partition}-2-1-0-1"),
        "source": "/tillroll",
        "type": "tillroll.order.paid",
        "subject": order_id,
        "time": "2030-03-17T17:46:40Z",
        "datacontenttype": "application/json",
        "actor": "admin",
        "data": { "version": 200_001, "order_id": order_id, "buyer_id": "ann", "reference": "address-1",
                  "status": "paid", "paid": 1_400 },
    });
    assert_eq!((json!(paid), paid.topic(), paid.order_id()), (expected, Topic::Orders, Some(order_id)));
}

/// Checks that ids are distinct and versions rise for each key, and counts the ids and the keys.
fn count_in_order(events: Vec<PublicEvent>) -> (usize, usize) {
    let (mut ids, mut versions) = (BTreeSet::new(), BTreeMap::new());
    for PublicEvent { event, .. } in events {
        assert!(ids.insert(event.id));
        assert!(versions.insert(event.subject, event.data.version) < Some(event.data.version));
    }
    (ids.len(), versions.len())
}

#[test]
fn ids_are_distinct_and_versions_rise_for_each_key() {
    assert_eq!(count_in_order(published()), (20, 4));
    assert_eq!(count_in_order(published_by(&offers::sample_log())), (29, 7));
}

#[test]
fn a_flash_code_is_never_published() {
    assert!(json!(sample_log()[2].events).to_string().contains(CODE));
    assert!(!json!(published()).to_string().contains(CODE));
}

#[test]
fn an_event_has_exactly_the_fields_of_its_schema() {
    let schemas = schemas();
    for event in
        [published(), published_by(&offers::sample_log()), published_by(&coins::sample_log())].concat()
    {
        let (schema, event) = (&schemas[event.event_type()], json!(event));
        let data = schema["properties"]["data"]["$ref"].as_str().unwrap();
        let data = schema.pointer(data.trim_start_matches('#')).unwrap();
        assert_eq!(fields(&schema["properties"]), fields(&event));
        assert_eq!(fields(&data["properties"]), fields(&event["data"]));
        assert_eq!(schema["properties"]["type"]["const"], event["type"]);
    }
}

#[test]
fn a_coupon_code_is_never_published() {
    assert!(
        json!(Vec::from_iter(offers::sample_log().iter().map(|step| &step.events)))
            .to_string()
            .contains(offers::COUPON_CODE)
    );
    assert!(!json!(published_by(&offers::sample_log())).to_string().contains(offers::COUPON_CODE));
}

#[test]
fn no_mandate_secret_webhook_or_booking_is_published() {
    let (stored, events) = (
        json!(Vec::from_iter(coins::sample_log().iter().map(|step| &step.events))),
        published_by(&coins::sample_log()),
    );
    assert_eq!(stored.to_string().matches(coins::SECRET).count(), 3);
    assert!(!json!(events).to_string().contains(coins::SECRET));
    assert!(events.iter().all(|event| event_types().contains(&event.event_type())));
    count_in_order(events);
    let private = coins::sample_log().into_iter().flat_map(|step| step.events);
    assert!(
        published_at_once(
            private.filter(|event| matches!(event, Event::Webhook(_) | Event::Booked(_))).collect()
        )
        .is_empty()
    );
}

#[test]
fn only_the_start_and_end_of_a_store_discount_are_pushed() {
    let pushed = |events: Vec<PublicEvent>| {
        let pushed = events.iter().filter(|event| event.topic() == Topic::DiscountPush);
        Vec::from_iter(pushed.map(|event| format!("{} {}", event.key(), event.event_type())))
    };
    let expected = ["acme tillroll.store_discount.started", "acme tillroll.store_discount.ended"];
    assert_eq!(pushed(published_by(&offers::sample_log())), expected);
    let never_started = offers::changed(DiscountChange::Ended, &offers::store_discount());
    let in_own_venue = Discount { seller_id: offers::store_discount().seller_id, ..offers::venue_discount() };
    let events = vec![never_started, offers::changed(DiscountChange::Started, &in_own_venue)];
    assert_eq!(pushed(published_at_once(events)), [""; 0]);
}

#[test]
fn a_long_list_comes_whole_in_small_events() {
    let names = Vec::from_iter((0..10_000).map(|number| format!("{number:064}")));
    let mut products = ProductSet::default();
    names.iter().for_each(|name| products.add_all(&offers::products(name, &[name])));
    let mut discount = offers::venue_discount();
    discount.tiers[0].gifts = products.clone();
    let events = published_at_once(vec![
        offers::changed(DiscountChange::Created, &discount),
        offers::listed(&discount, &products),
        offers::enrolled(Slot::default(), &products),
        offers::coupon_changed(
            CouponChange::Created,
            Coupon { products: products.into(), ..offers::coupon() },
        ),
    ]);
    let mut named = 0;
    for event in events.iter().map(|event| json!(event)) {
        assert!(event.to_string().len() < 150_000);
        named += event["data"]["products"].as_object().map_or(0, |sellers| sellers.len());
    }
    assert_eq!((named, count_in_order(events)), (40_000, (42, 3)));
}
