//! Suppliers and webhook listeners, with books of their own. They go down, recover, and lose their answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tillroll_commands::CallFailed;
use tillroll_commands::webhooks::{WebhookRequest, WebhookResponse};
use tillroll_events::{EndpointId, OrderId, RefundId};

use super::world::Sim;

/// The one listener that now and then asks for no more, and that operators switch off and on.
pub const FICKLE: &str = "https://fickle.example";

#[derive(Default)]
pub struct Endpoints {
    down_until: BTreeMap<EndpointId, Duration>,
    /// Whether each supplier took each order. It never changes its mind.
    pub verdicts: BTreeMap<(OrderId, EndpointId), bool>,
    /// The `webhook-id` under which each supplier first got each order.
    order_ids: BTreeMap<(OrderId, EndpointId), String>,
    /// The refunds that each supplier has been told of.
    pub cancelled: BTreeSet<(RefundId, EndpointId)>,
    /// The first body that a supplier got under each `webhook-id`.
    bodies: BTreeMap<String, Arc<str>>,
    /// What listeners took in, by `webhook-id`.
    pub heard: BTreeMap<String, (EndpointId, Arc<str>)>,
    /// The ids that were answered with a wish for no more.
    pub turned_away: BTreeSet<String>,
}

impl Endpoints {
    fn is_down(&mut self, id: EndpointId, sim: &Sim) -> bool {
        let until = self.down_until.entry(id).or_default();
        if sim.elapsed() >= *until && sim.strikes("endpoint: went down", 12) {
            *until = sim.elapsed() + sim.dice.millis(500..=8_000);
        }
        sim.elapsed() < *until
    }

    fn supply(&mut self, call: &WebhookRequest, sim: &Sim) -> (u16, Value) {
        let body: Value = serde_json::from_str(&call.body).unwrap();
        let first_body = self.bodies.entry(call.id.clone()).or_insert_with(|| call.body.clone());
        assert_eq!(*first_body, call.body, "a supplier got two bodies under one id");
        if body["type"] == "tillroll.supplier.cancellation" {
            self.cancelled
                .insert((body["data"]["refund_id"].as_str().unwrap().parse().unwrap(), call.endpoint.id));
            return (204, Value::Null);
        }
        let key = (body["data"]["order_id"].as_str().unwrap().parse().unwrap(), call.endpoint.id);
        let first_id = self.order_ids.entry(key).or_insert_with(|| call.id.clone());
        assert_eq!(*first_id, call.id, "a supplier got one order under two ids");
        if sim.strikes("supplier: its proxy answered", 6) {
            return (sim.dice.pick(&[200, 404, 502]), json!("Try again."));
        }
        sim.tally.note("supplier: asked again for an order it took", self.verdicts.get(&key) == Some(&true));
        match self.verdicts.entry(key).or_insert_with(|| !sim.strikes("supplier: refused", 4)) {
            true => (200, json!({ "order_number": call.id })),
            false => (409, json!({ "refusal": "discontinued" })),
        }
    }

    fn listen(&mut self, call: &WebhookRequest, sim: &Sim) -> (u16, Value) {
        if call.endpoint.url == FICKLE && sim.strikes("listener: asked for no more", 10) {
            self.turned_away.insert(call.id.clone());
            return (410, Value::Null);
        }
        if sim.strikes("listener: answered with an error", 8) {
            return (500, Value::Null);
        }
        let parcel = (call.endpoint.id, call.body.clone());
        let earlier = self.heard.insert(call.id.clone(), parcel.clone());
        sim.tally.note("listener: heard a delivery again", earlier.is_some());
        assert!(earlier.is_none_or(|earlier| earlier == parcel), "{} changed between two tries", call.id);
        (204, Value::Null)
    }
}

pub async fn post(sim: &Sim, call: &WebhookRequest) -> Result<WebhookResponse, CallFailed> {
    let is_supplier = call.endpoint.event_types.is_empty();
    let (slow, lost) = match is_supplier {
        true => ("supplier: slow", "supplier: answer lost"),
        false => ("listener: slow", "listener: answer lost"),
    };
    sim.travel_abroad(slow).await;
    if sim.endpoints.lock().is_down(call.endpoint.id, sim) {
        return Err(CallFailed("connection refused".into()));
    }
    let answer = if is_supplier { Endpoints::supply } else { Endpoints::listen };
    let (status, body) = answer(&mut sim.endpoints.lock(), call, sim);
    sim.travel_abroad(slow).await;
    if sim.strikes(lost, 6) {
        return Err(CallFailed("timed out".into()));
    }
    Ok(WebhookResponse { status, body: body.to_string().into() })
}
