use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tillroll_events::{
    Application, ApplicationStatus, Coupon, CouponChange, Discount, DiscountChange, PriceListChange, Slot,
    Wanted,
};

use super::*;
use crate::fixtures::{CODE, Step, coins, edits, entries, id, offers, sample_log};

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
fn an_event_has_the_fields_that_its_schema_requires_and_none_that_it_lacks() {
    let schemas = schemas();
    for event in [
        published(),
        published_by(&offers::sample_log()),
        published_by(&coins::sample_log()),
        published_by(&edits::sample_log()),
    ]
    .concat()
    {
        let (schema, event) = (&schemas[event.event_type()], json!(event));
        let data = schema["properties"]["data"]["$ref"].as_str().unwrap();
        let data = schema.pointer(data.trim_start_matches('#')).unwrap();
        assert_eq!(fields(&schema["properties"]), fields(&event));
        let mut due = fields(&data["properties"]);
        due.retain(|field| {
            event["data"].get(field).is_some() || data["required"].as_array().unwrap().contains(&json!(field))
        });
        assert_eq!(due, fields(&event["data"]));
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

#[test]
fn edits_price_lists_applications_and_shipping_rules_are_published() {
    for (step, expected) in [
        (
            "edit discount",
            "discount.products_removed discount.edited discount.gifts_added discount.products_added",
        ),
        ("list pin", "discount.products_added"),
        ("edit prices", "price_list.edited price_list.products_removed price_list.products_set"),
        ("edit coupon", "coupon.edited coupon.products_added"),
        ("set shipping", "shipping_rule.set"),
        ("remove shipping", "shipping_rule.removed"),
        ("apply", "application.submitted application.products_added"),
        ("approve", "application.approved"),
        ("edit venue", "venue.edited"),
        ("edit sale", "flash_sale.edited"),
        ("lower item", "flash_item.edited"),
    ] {
        let events = published_at_once(edits::until(step).pop().unwrap().events);
        let types = Vec::from_iter(events.iter().map(PublicEvent::event_type));
        assert_eq!(types.join(" ").replace("tillroll.", ""), expected);
    }
    let events = published_by(&edits::sample_log());
    for secret in [CODE, offers::COUPON_CODE, &edits::QUIZ_SECRET.to_string()] {
        assert!(!json!(events).to_string().contains(secret));
    }
    count_in_order(events);
}

#[test]
fn an_offers_match_names_a_product_with_its_seller_unless_that_is_the_offers_own() {
    let data = |step, index: usize| {
        json!(published_at_once(edits::until(step).pop().unwrap().events)[index])["data"].take()
    };
    let discount = data("edit discount", 1);
    let exclude =
        json!({ "categories": ["home/garden"], "brands": ["Bolt"], "tags": ["old"], "product_ids": ["jug"] });
    assert_eq!(
        discount["match"],
        json!({ "categories": ["home"], "brands": ["Acme"], "tags": ["new"], "exclude": exclude })
    );
    assert_eq!((&discount["segments"], &discount["record_version"]), (&json!(["gold"]), &json!(2)));
    assert_eq!(data("edit coupon", 0)["match"]["exclude"]["product_ids"], json!(["acme:jug"]));
    assert_eq!(data("create coupon", 0).get("match"), Some(&Value::Null));
}

#[test]
fn a_long_price_list_or_application_comes_whole_in_small_events() {
    let names = Vec::from_iter((0..10_000).map(|number| format!("{number:064}")));
    let prices = Vec::from_iter(names.iter().map(|name| (name.as_str(), i64::MAX)));
    let product_ids = std::sync::Arc::new(names.iter().map(|name| name.parse().unwrap()).collect());
    let wanted = Wanted::Enrolment { venue_id: id(1), product_ids, starts_at: None, ends_at: None };
    let events = published_at_once(vec![
        edits::priced(PriceListChange::Created, edits::price_list(), &prices, &[]),
        Event::Application(Box::new(Application {
            wanted,
            ..edits::application(ApplicationStatus::Pending)
        })),
    ]);
    let mut named = 0;
    for event in events.iter().map(|event| json!(event)) {
        assert!(event.to_string().len() < 150_000);
        named += event["data"]["prices"].as_object().map_or(0, |prices| prices.len());
        named += event["data"]["product_ids"].as_array().map_or(0, Vec::len);
    }
    assert_eq!((named, count_in_order(events)), (20_000, (22, 2)));
}
