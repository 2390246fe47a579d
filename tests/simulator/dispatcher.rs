//! Follows a partition and queues its webhook deliveries. Sometimes a second dispatcher competes with the first.

use std::sync::Arc;

use tillroll_commands::webhooks::{GetDispatched, GetEndpoints, NewDelivery, QueueDeliveries};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::log::{Entry, Position};
use tillroll_events::{Dispatched, Endpoint, EndpointId, Partition};
use tillroll_projections::{PublicEvent, public_events};

use super::network::Link;
use super::world::Sim;

pub async fn keep_dispatching(sim: Arc<Sim>, partition: Partition) {
    loop {
        if sim.inject_fault("dispatcher: joined by a rival", 3) {
            sim.start(|sim| async move { _ = follow(&sim, partition).await });
        }
        sim.timeout(sim.rng.millis(5_000..=30_000), follow(&sim, partition)).await;
        sim.sleep(sim.rng.millis(1..=500)).await;
    }
}

/// Returns when another dispatcher has got ahead.
async fn follow(sim: &Arc<Sim>, partition: Partition) -> Result<(), Refusal> {
    let link = Link::new(sim);
    let mut saga = Saga::new(&link, Caller::SYSTEM, None);
    let mut from = saga.query(GetDispatched { partition }).await?;
    let mut cursor = from.cursor;
    loop {
        sim.sleep(sim.rng.millis(200..=1_500)).await;
        let first = cursor.offset;
        if sim.log.read(partition, &mut cursor, sim.log.end(partition)).is_empty() {
            continue;
        }
        let endpoints = saga.query(GetEndpoints { only: None }).await?;
        let mut deliveries = Vec::new();
        for offset in first..cursor.offset {
            let Some(entry) = sim.log.entry_at(partition, offset) else { continue };
            deliveries.extend(wanted(partition, &entry, &endpoints).into_iter().map(
                |(endpoint_id, event)| NewDelivery {
                    endpoint_id,
                    event_id: event.id().into(),
                    event_type: event.event_type().into(),
                    offset,
                },
            ));
        }
        let to = Dispatched { cursor, is_past_format_1: true, last: None };
        let queue = QueueDeliveries { partition, from, to, deliveries };
        if !queue.deliveries.is_empty() {
            from = saga.send(queue).await?;
            if sim.counters.count("dispatcher: overtaken", from != to) {
                return Ok(());
            }
        }
    }
}

pub fn wanted(partition: Partition, entry: &Entry, endpoints: &[Endpoint]) -> Vec<(EndpointId, PublicEvent)> {
    let (position, mut wanted) = (Position { partition, seq: entry.seq }, Vec::new());
    for event in public_events(position, entry) {
        let wants =
            |endpoint: &&Endpoint| endpoint.follows(position, None) && endpoint.wants(event.event_type());
        wanted.extend(endpoints.iter().filter(wants).map(|endpoint| (endpoint.id, event.clone())));
    }
    wanted
}

pub fn body(partition: Partition, entry: &Entry, event_id: &str) -> Option<Arc<str>> {
    let events = public_events(Position { partition, seq: entry.seq }, entry);
    events
        .iter()
        .find(|event| event.id() == event_id)
        .map(|event| serde_json::to_string(event).unwrap().into())
}
