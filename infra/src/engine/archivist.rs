//! Makes checkpoints of the partitions that this node serves.
//!
//! It replays the log onto the last checkpoint, and never touches an owner's state. That costs a second
//! copy of one partition for a while, and spares buyers a pause as long as the state is large.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tillroll_events::Partition;

use super::{Engine, Shared};
use crate::StoreError;
use crate::checkpoints::Replay;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const MIN_REST: Duration = Duration::from_secs(10);
/// It rests this many times as long as it has worked.
const REST_PER_WORK: u32 = 10;

pub(super) async fn keep_checkpoints(engine: Engine) {
    let node = &*engine.0;
    let shortest_rest = MIN_REST.min(node.settings.configured.archive_after);
    let mut due = Instant::now() + shortest_rest;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let (behind, has_gone_back) = match look(node).await {
            Ok(found) => found,
            Err(error) => {
                tracing::warn!(%error, "cannot look at the checkpoints");
                tokio::time::sleep(shortest_rest).await;
                continue;
            }
        };
        let started = Instant::now();
        if behind.is_empty() || started < due && !has_gone_back {
            continue;
        }
        for partition in behind {
            if let Err(error) = make_checkpoint(node, partition).await {
                tracing::warn!(partition, %error, "cannot make a checkpoint");
            }
        }
        due = Instant::now() + shortest_rest.max(started.elapsed() * REST_PER_WORK);
    }
}

/// The partitions with entries after their checkpoints, and whether the store has lost any checkpoint.
async fn look(node: &Shared) -> Result<(Vec<Partition>, bool), StoreError> {
    let (mut behind, mut lag, mut has_gone_back) = (Vec::new(), 0, false);
    for ((partition, desk), watermark) in (0..).zip(&node.desks).zip(node.checkpoints.watermarks().await?) {
        let before = desk.archived.swap(watermark, Ordering::Relaxed);
        let entries = desk.known.load(Ordering::Relaxed).saturating_sub(watermark);
        if desk.is_serving() && entries > 0 {
            behind.push(partition);
            lag += entries;
            has_gone_back |= watermark < before;
        }
    }
    node.metrics.checkpoint_lag.set(lag as i64);
    Ok((behind, has_gone_back))
}

async fn make_checkpoint(node: &Shared, partition: Partition) -> Result<(), StoreError> {
    let state = Replay::resume(&node.checkpoints, partition).await?.save().await?.into_shop();
    // Freeing a large one takes a while.
    let _ = tokio::task::spawn_blocking(|| drop(state)).await;
    Ok(())
}
