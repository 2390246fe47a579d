//! Webhook endpoints, and an operator at the delivery list.

use std::sync::Arc;

use tillroll_commands::webhooks::{
    DisableEndpoint, GetDelivery, GetEndpoints, Redeliver, add_endpoint, enable_endpoint,
};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{DeliveryStatus, Endpoint, EndpointId, Event, WebhookDelivery, WebhookEvent};

use super::{Attempt, Outcome, Reader, Tally};
use crate::simulator::endpoints::FICKLE;
use crate::simulator::network::Link;
use crate::simulator::world::Sim;

acts! {
    1 => switch_endpoint,
    2 => redeliver,
}

#[derive(Clone)]
pub struct Supplier(pub EndpointId);

/// Adds three listeners, whose wishes overlap, and two suppliers, whom it returns.
pub async fn add_endpoints(sim: &Arc<Sim>) -> [EndpointId; 2] {
    add(sim, "https://ledger.example", &["order.refunded", "order.cancelled"]).await;
    add(sim, "https://mailer.example", &["order.refunded", "subscription.ended"]).await;
    let fickle = add(sim, FICKLE, &["order.fulfilled"]).await;
    let suppliers =
        [add(sim, "https://north.example", &[]).await.id, add(sim, "https://south.example", &[]).await.id];
    let mut memory = sim.memory.lock();
    memory.remember(fickle);
    suppliers.into_iter().for_each(|id| memory.remember(Supplier(id)));
    suppliers
}

async fn add(sim: &Arc<Sim>, url: &str, event_types: &[&str]) -> Endpoint {
    let event_types = event_types.iter().map(ToString::to_string).collect();
    let link = Link::new(sim);
    let mut saga = Saga::new(&link, Caller::SYSTEM, None);
    add_endpoint(&mut saga, url.into(), event_types, "secret".into()).await.expect("the storm has not begun")
}

async fn switch_endpoint(attempt: &Attempt) -> Outcome {
    let id = attempt.recall::<Endpoint>()?.id;
    if attempt.dice.one_in(4) {
        return attempt.send(DisableEndpoint { id }).await;
    }
    Ok(attempt.publish(enable_endpoint(&mut attempt.saga(), id).await?))
}

async fn redeliver(attempt: &Attempt) -> Outcome {
    attempt.send(Redeliver { id: attempt.recall::<WebhookDelivery>()?.id }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    match event {
        Event::Webhook(WebhookEvent::EndpointSaved(_)) => reader.query(GetEndpoints { only: None }).await,
        Event::Webhook(WebhookEvent::Queued { delivery, .. }) => {
            reader.query(GetDelivery { id: delivery.id }).await
        }
        _ => {}
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Webhook(WebhookEvent::Updated(WebhookDelivery { status, attempts, .. })) = event else {
        return;
    };
    tally.note("delivery: made at once", *status == DeliveryStatus::Delivered && *attempts == 1);
    tally.note("delivery: made after failures", *status == DeliveryStatus::Delivered && *attempts > 2);
    tally.note("delivery: given up", *status == DeliveryStatus::Failed);
}
