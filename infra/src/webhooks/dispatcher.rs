//! Follows a partition, and has its owner queue a delivery for each public event that an endpoint wants.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::webhooks::{GetDispatched, GetEndpoints, NewDelivery, QueueDeliveries};
use tillroll_commands::{Caller, Refusal, RefusalKind, Saga};
use tillroll_events::log::{Cursor, Entry, Position, Record};
use tillroll_events::{Dispatched, Endpoint, EndpointId, Partition};
use tillroll_projections::public_events;

use crate::log::{Follower, Log};
use crate::{Engine, StoreError};

const IDLE_INTERVAL: Duration = Duration::from_millis(500);
/// A delivery takes under 400 bytes in a record, whatever the size of its event.
const DELIVERIES_PER_RECORD: usize = 500;
/// Progress is logged at least this often, so that a restart does not read far back.
const MAX_UNSAVED_OFFSETS: i64 = 10_000;

/// Runs forever. While no endpoint subscribes to anything, the log is not read.
pub(crate) async fn dispatch(engine: Engine, log: Arc<dyn Log>, partition: Partition) {
    loop {
        match follow(&engine, &*log, partition).await {
            Err(Interruption::Store(error)) => {
                tracing::warn!(partition, %error, "cannot read the log for webhooks")
            }
            Err(Interruption::Owner(refusal))
                if matches!(refusal.kind(), RefusalKind::Busy | RefusalKind::Down) =>
            {
                tracing::debug!(partition, %refusal, "cannot queue webhooks yet")
            }
            Err(Interruption::Owner(refusal)) => {
                tracing::error!(partition, %refusal, "cannot queue webhooks")
            }
            Ok(()) => {}
        }
        tokio::time::sleep(IDLE_INTERVAL).await;
    }
}

#[derive(Debug, thiserror::Error)]
enum Interruption {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Owner(#[from] Refusal),
}

/// A delivery, and its sort key among all of the partition's deliveries.
type PendingDelivery = ((u64, usize, EndpointId), NewDelivery);

/// Returns when no endpoint subscribes any more, or when another dispatcher has got ahead.
async fn follow(engine: &Engine, log: &dyn Log, partition: Partition) -> Result<(), Interruption> {
    let saga = || Saga::new(engine, Caller::SYSTEM, None);
    let subscribers = async || {
        let mut endpoints = saga().query(GetEndpoints { only: None }).await?;
        endpoints.retain(|endpoint| !endpoint.disabled && !endpoint.event_types.is_empty());
        Ok::<_, Refusal>(endpoints)
    };
    if subscribers().await?.is_empty() {
        return Ok(());
    }
    let mut done = saga().query(GetDispatched { partition }).await?;
    // The saved cursor's log id is ignored, because a restore from backup gives the log a new one.
    let mut follower = Follower::start(log, partition, Cursor { log_id: None, ..done.cursor }).await?;
    let mut is_past_format_1 = done.is_past_format_1;
    loop {
        let mut entries = Vec::new();
        for (offset, record) in follower.records(IDLE_INTERVAL).await? {
            match record {
                Record::Claim(claim) => is_past_format_1 = claim.format > 1,
                Record::Data(entry) => entries.push(LoggedEntry { offset, is_past_format_1, entry }),
            }
        }
        // The endpoints are fetched after the read, so that any endpoint added before these entries is included.
        let endpoints = subscribers().await?;
        if endpoints.is_empty() {
            return Ok(());
        }
        let mut unqueued = VecDeque::new();
        for logged in &entries {
            let found = deliveries_for(partition, logged, &endpoints).into_iter();
            unqueued.extend(found.filter(|(order, _)| Some(*order) > done.last));
            // The remainder is queued below, together with the new cursor.
            while unqueued.len() > DELIVERIES_PER_RECORD {
                let some = unqueued.drain(..DELIVERIES_PER_RECORD).collect();
                let Some(reached) = queue(engine, partition, done, done, some).await? else { return Ok(()) };
                done = reached;
            }
        }
        if !unqueued.is_empty() || follower.cursor().offset - done.cursor.offset >= MAX_UNSAVED_OFFSETS {
            let to = Dispatched { cursor: follower.cursor(), is_past_format_1, ..done };
            let Some(reached) = queue(engine, partition, done, to, unqueued.into()).await? else {
                return Ok(());
            };
            done = reached;
        }
    }
}

/// Queues the deliveries and returns the new position, or `None` if another dispatcher has got ahead.
async fn queue(
    engine: &Engine,
    partition: Partition,
    from: Dispatched,
    mut to: Dispatched,
    found: Vec<PendingDelivery>,
) -> Result<Option<Dispatched>, Refusal> {
    to.last = found.last().map(|(order, _)| *order).or(to.last);
    let deliveries = found.into_iter().map(|(_, delivery)| delivery).collect();
    let queue = QueueDeliveries { partition, from, to, deliveries };
    let reached = Saga::new(engine, Caller::SYSTEM, None).send(queue).await?;
    Ok((reached == to).then_some(to))
}

struct LoggedEntry {
    offset: i64,
    is_past_format_1: bool,
    entry: Entry,
}

fn deliveries_for(
    partition: Partition,
    logged: &LoggedEntry,
    endpoints: &[Endpoint],
) -> Vec<PendingDelivery> {
    let LoggedEntry { offset, is_past_format_1, ref entry } = *logged;
    let (position, format_1_time) =
        (Position { partition, seq: entry.seq }, (!is_past_format_1).then_some(entry.at));
    let followers =
        Vec::from_iter(endpoints.iter().filter(|endpoint| endpoint.follows(position, format_1_time)));
    let events = if followers.is_empty() { Vec::new() } else { public_events(position, entry) };
    let mut found = Vec::new();
    for (index, event) in events.iter().enumerate() {
        for endpoint in followers.iter().filter(|endpoint| endpoint.wants(event.event_type())) {
            let (event_id, event_type) = (event.id().to_owned(), event.event_type().to_owned());
            let delivery = NewDelivery { endpoint_id: endpoint.id, event_id, event_type, offset };
            found.push(((entry.seq, index, endpoint.id), delivery));
        }
    }
    found
}
