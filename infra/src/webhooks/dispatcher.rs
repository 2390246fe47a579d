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

const IDLE: Duration = Duration::from_millis(500);
/// Each takes under 400 bytes, whatever the size of its event.
const DELIVERIES_PER_RECORD: usize = 500;
/// Progress is logged at least this often, so that a restart does not read far back.
const OFFSETS_PER_MARK: i64 = 10_000;

/// Never returns. While no endpoint wants anything, it reads nothing.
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
        let mut endpoints = saga().query(GetEndpoints { only: None }).await?;
        endpoints.retain(|endpoint| !endpoint.disabled && !endpoint.event_types.is_empty());
        Ok::<_, Refusal>(endpoints)
    };
    if subscribers().await?.is_empty() {
        return Ok(());
    }
    let mut done = saga().query(GetDispatched { partition }).await?;
    // The cursor comes from the log itself, whose id a restore has changed if it was copied.
    let mut follower = Follower::start(log, partition, Cursor { log_id: None, ..done.cursor }).await?;
    let mut is_past_format_1 = done.is_past_format_1;
    loop {
        let mut entries = Vec::new();
        for (offset, record) in follower.records(IDLE).await? {
            match record {
                Record::Claim(claim) => is_past_format_1 = claim.format > 1,
                Record::Data(entry) => entries.push(Logged { offset, is_past_format_1, entry }),
            }
        }
        // Asked after the read, so that an endpoint added before any of these entries is among them.
        let endpoints = subscribers().await?;
        if endpoints.is_empty() {
            return Ok(());
        }
        let mut unqueued = VecDeque::new();
        for logged in &entries {
            let found = wanted(partition, logged, &endpoints).into_iter();
            unqueued.extend(found.filter(|(place, _)| Some(*place) > done.last));
            // The last few go with the cursor.
            while unqueued.len() > DELIVERIES_PER_RECORD {
                let some = unqueued.drain(..DELIVERIES_PER_RECORD).collect();
                let Some(reached) = queue(engine, partition, done, done, some).await? else { return Ok(()) };
                done = reached;
            }
        }
        if !unqueued.is_empty() || follower.cursor().offset - done.cursor.offset >= OFFSETS_PER_MARK {
            let to = Dispatched { cursor: follower.cursor(), is_past_format_1, ..done };
            let Some(reached) = queue(engine, partition, done, to, unqueued.into()).await? else {
                return Ok(());
            };
            done = reached;
        }
    }
}

/// How far the partition then is, unless another dispatcher has got ahead.
async fn queue(
    engine: &Engine,
    partition: Partition,
    from: Dispatched,
    mut to: Dispatched,
    found: Vec<Found>,
) -> Result<Option<Dispatched>, Refusal> {
    to.last = found.last().map(|(place, _)| *place).or(to.last);
    let deliveries = found.into_iter().map(|(_, delivery)| delivery).collect();
    let queue = QueueDeliveries { partition, from, to, deliveries };
    let reached = Saga::new(engine, Caller::SYSTEM, None).send(queue).await?;
    Ok((reached == to).then_some(to))
}

struct Logged {
    offset: i64,
    is_past_format_1: bool,
    entry: Entry,
}

fn wanted(partition: Partition, logged: &Logged, endpoints: &[Endpoint]) -> Vec<Found> {
    let Logged { offset, is_past_format_1, ref entry } = *logged;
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
