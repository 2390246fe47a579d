//! Each event is queued once for each endpoint that subscribes to it, and reaches that endpoint.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{DeliveryStatus, Event, WebhookEvent};

use super::{Entries, events};
use crate::simulator::dispatcher;
use crate::simulator::endpoints::Endpoints;

const MAX_ATTEMPTS: u32 = 12;

/// An endpoint that was ever disabled is allowed to miss events.
pub fn listeners_receive_each_event_under_one_id(entries: &Entries, listeners: &Endpoints) {
    let (mut endpoints, mut ever_disabled) = (BTreeMap::new(), BTreeSet::new());
    let (mut queued, mut latest) = (BTreeMap::new(), BTreeMap::new());
    for event in events(entries) {
        match event {
            Event::Webhook(WebhookEvent::EndpointSaved(endpoint)) if endpoint.disabled => {
                ever_disabled.insert(endpoint.id);
            }
            Event::Webhook(WebhookEvent::EndpointSaved(endpoint)) => {
                endpoints.entry(endpoint.id).or_insert_with(|| endpoint.clone());
            }
            Event::Webhook(WebhookEvent::Queued { delivery, .. }) => {
                let earlier = queued.insert((delivery.endpoint_id, delivery.event_id.clone()), delivery);
                assert_eq!(earlier, None, "an event was queued twice");
            }
            Event::Webhook(WebhookEvent::Updated(delivery)) => _ = latest.insert(delivery.id, delivery),
            _ => {}
        }
    }

    let endpoints: Vec<_> = endpoints.into_values().collect();
    for (endpoint_id, event) in
        entries.iter().flat_map(|(partition, entry)| dispatcher::wanted(*partition, entry, &endpoints))
    {
        let may_miss = ever_disabled.contains(&endpoint_id);
        let Some(delivery) = queued.remove(&(endpoint_id, event.id().to_owned())) else {
            assert!(may_miss, "never queued for {endpoint_id}: {event:#?}");
            continue;
        };
        let delivery = latest.get(&delivery.id).unwrap_or(&delivery);
        match delivery.status {
            DeliveryStatus::Delivered => {
                let received = listeners.received.get(&delivery.id.to_string());
                let body = serde_json::to_string(&event).unwrap();
                assert_eq!(received, Some(&(endpoint_id, body.into())), "{delivery:#?}");
            }
            DeliveryStatus::Failed
                if may_miss || listeners.answered_gone.contains(&delivery.id.to_string()) => {}
            // Manual redeliveries count as attempts, and can use them all up within one outage.
            DeliveryStatus::Failed if delivery.attempts >= MAX_ATTEMPTS => {}
            _ => panic!("never delivered: {delivery:#?}"),
        }
    }
    assert_eq!(queued, [].into(), "nobody wanted these");
}
