//! Follows a partition, and has its owner queue a delivery for each public event that an endpoint wants.

use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::webhooks::{GetDispatched, GetEndpoints, NewDelivery, QueueDeliveries};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::log::{Cursor, Entry, Position};
use tillroll_events::{Endpoint, EndpointId, Partition};
use tillroll_projections::public_events;

use crate::log::{Follower, Log};
use crate::{Engine, StoreError};

const IDLE: Duration = Duration::from_millis(500);
/// Of bodies in one record, well under Kafka's size limit.
const BYTES_PER_RECORD: usize = 256 * 1024;
/// Progress is logged at least this often, so that a restart does not read far back.
const OFFSETS_PER_MARK: i64 = 10_000;

/// Never returns. While no endpoint wants anything, it reads nothing.
pub(crate) async fn dispatch(engine: Engine, log: Arc<dyn Log>, partition: Partition) {
    loop {
        match follow(&engine, &*log, partition).await {
            Err(Interruption::Store(error)) => {
                tracing::warn!(partition, %error, "cannot read the log for webhooks")
            }
            Err(Interruption::Owner(refusal)) => {
                tracing::debug!(partition, %refusal, "cannot queue webhooks yet")
            }
            Ok(()) => {}
        }
        tokio::time::sleep(IDLE).await;
    }
}

#[derive(Debug, thiserror::Error)]
enum Interruption {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Owner(#[from] Refusal),
}

/// A delivery, and its place among all of the partition's.
type Found = ((u64, usize, EndpointId), NewDelivery);

/// Returns when nobody wants events any more, or when another dispatcher has got ahead.
async fn follow(engine: &Engine, log: &dyn Log, partition: Partition) -> Result<(), Interruption> {
    let saga = || Saga::new(engine, Caller::SYSTEM, None);
    let subscribers = async || {
        let mut endpoints = saga().ask(GetEndpoints { only: None }).await?;
        endpoints.retain(|endpoint| !endpoint.disabled && !endpoint.event_types.is_empty());
        Ok::<_, Refusal>(endpoints)
    };
    if subscribers().await?.is_empty() {
        return Ok(());
    }
    let mut done = saga().ask(GetDispatched { partition }).await?;
    // The cursor comes from the log itself, whose id a restore has changed if it was copied.
    let mut follower = Follower::start(log, partition, Cursor { log_id: None, ..done.cursor }).await?;
    loop {
        let entries = follower.entries(IDLE).await?;
        // Asked after the read, so that an endpoint added before any of these entries is among them.
        let endpoints = subscribers().await?;
        if endpoints.is_empty() {
            return Ok(());
        }
        let found = entries.iter().flat_map(|entry| wanted(partition, entry, &endpoints));
        let mut found =
            found.filter(|(place, _)| Some(*place) > done.last).collect::<Vec<_>>().into_iter().peekable();
        while found.peek().is_some() || follower.cursor().offset - done.cursor.offset >= OFFSETS_PER_MARK {
            let (mut to, mut deliveries, mut bytes) = (done, Vec::new(), 0);
            while let Some((place, new)) =
                found.next_if(|(_, new)| bytes == 0 || bytes + new.body.len() <= BYTES_PER_RECORD)
            {
                (to.last, bytes) = (Some(place), bytes + new.body.len());
                deliveries.push(new);
            }
            if found.peek().is_none() {
                to.cursor = follower.cursor();
            }
            done = saga().ask(QueueDeliveries { partition, from: done, to, deliveries }).await?;
            if done != to {
                return Ok(());
            }
        }
    }
}

fn wanted(partition: Partition, entry: &Entry, endpoints: &[Endpoint]) -> Vec<Found> {
    let mut found = Vec::new();
    for (index, event) in public_events(Position { partition, seq: entry.seq }, entry).iter().enumerate() {
        let mut body: Option<Arc<str>> = None;
        for endpoint in endpoints.iter().filter(|endpoint| endpoint.wants(event.event_type(), entry.at)) {
            let body = body.get_or_insert_with(|| {
                serde_json::to_string(event).expect("events have only string keys").into()
            });
            let (event_id, event_type) = (event.id().to_owned(), event.event_type().to_owned());
            let delivery = NewDelivery { endpoint_id: endpoint.id, event_id, event_type, body: body.clone() };
            found.push(((entry.seq, index, endpoint.id), delivery));
        }
    }
    found
}
