use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::*;
use crate::fixtures::{CODE, entries, id, story};

fn published() -> Vec<PublicEvent> {
    entries(&story()).iter().flat_map(|(position, entry)| public_events(*position, entry)).collect()
}

fn fields(object: &Value) -> BTreeSet<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn an_event_is_a_cloud_event_with_an_id_that_comes_from_its_position() {
    let paid = published().into_iter().find(|event| event.event_type() == "tillroll.order.paid").unwrap();
    let (order_id, partition) = (id::<OrderId>(1), story()[5].partition);
    let expected = json!({
        "specversion": "1.0",
        "id": format!("{partition}-2-1-0"),
        "source": "/tillroll",
        "type": "tillroll.order.paid",
        "subject": order_id,
        "time": "2030-03-17T17:46:40Z",
        "datacontenttype": "application/json",
        "actor": "admin",
        "data": { "version": 200_001, "order_id": order_id, "buyer_id": "ann", "status": "paid" },
    });
    assert_eq!((json!(paid), paid.topic(), paid.order_id()), (expected, Topic::Orders, Some(order_id)));
}

#[test]
fn ids_are_distinct_and_versions_rise_for_each_key() {
    let (mut ids, mut versions) = (BTreeSet::new(), BTreeMap::new());
    for PublicEvent { event, .. } in published() {
        assert!(ids.insert(event.id));
        assert!(versions.insert(event.subject, event.data.version) < Some(event.data.version));
    }
    assert_eq!((ids.len(), versions.len()), (20, 4));
}

#[test]
fn a_flash_code_is_never_published() {
    assert!(json!(story()[2].events).to_string().contains(CODE));
    assert!(!json!(published()).to_string().contains(CODE));
}

#[test]
fn an_event_has_exactly_the_fields_of_its_schema() {
    let schemas = schemas();
    for event in published() {
        let (schema, event) = (&schemas[event.event_type()], json!(event));
        let data = schema["properties"]["data"]["$ref"].as_str().unwrap();
        let data = schema.pointer(data.trim_start_matches('#')).unwrap();
        assert_eq!(fields(&schema["properties"]), fields(&event));
        assert_eq!(fields(&data["properties"]), fields(&event["data"]));
        assert_eq!(schema["properties"]["type"]["const"], event["type"]);
    }
}
