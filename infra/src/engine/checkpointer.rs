//! The checkpointer, which saves checkpoints of the partitions that this node owns.
//!
//! It replays the log onto the last checkpoint and never touches an owner's state. That costs a second copy of one
//! partition for a while, but the owner never has to pause while a large state is written out.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tillroll_events::Partition;

use super::{Engine, NodeState};
use crate::StoreError;
use crate::checkpoints::Replay;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MIN_PAUSE: Duration = Duration::from_secs(10);
/// The checkpointer pauses this many times as long as its last round took. It works at half pace, so it takes at most
/// about a tenth of a core.
const PAUSE_TO_WORK_RATIO: u32 = 4;

pub(super) async fn run(engine: Engine) {
    let node = &*engine.0;
    let min_pause = MIN_PAUSE.min(node.settings.configured.rules.archive_after);
    let mut due = Instant::now() + min_pause;
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let (lagging, has_lost_checkpoint) = match refresh_watermarks(node).await {
            Ok(found) => found,
            Err(error) => {
                tracing::warn!(%error, "cannot look at the checkpoints");
                tokio::time::sleep(min_pause).await;
                continue;
            }
        };
        let started = Instant::now();
        if lagging.is_empty() || started < due && !has_lost_checkpoint {
            continue;
        }
        for partition in lagging {
            if let Err(error) = make_checkpoint(node, partition).await {
                tracing::warn!(partition, %error, "cannot make a checkpoint");
            }
        }
        due = Instant::now() + min_pause.max(started.elapsed() * PAUSE_TO_WORK_RATIO);
    }
}

/// Passes the stored watermarks to the partitions' handles. Returns the owned partitions that have entries after their
/// checkpoints, and whether the store has lost a checkpoint of one.
async fn refresh_watermarks(node: &NodeState) -> Result<(Vec<Partition>, bool), StoreError> {
    let (mut lagging, mut lag, mut has_lost_checkpoint) = (Vec::new(), 0, false);
    for ((partition, handle), watermark) in (0..).zip(&node.handles).zip(node.checkpoints.watermarks().await?)
    {
        let before = handle.archive_watermark.swap(watermark, Ordering::Relaxed);
        let entries = handle.highest_known_seq.load(Ordering::Relaxed).saturating_sub(watermark);
        if handle.is_serving() && entries > 0 {
            lagging.push(partition);
            lag += entries;
            has_lost_checkpoint |= watermark < before;
        }
    }
    node.metrics.checkpoint_lag.set(lag as i64);
    Ok((lagging, has_lost_checkpoint))
}

async fn make_checkpoint(node: &NodeState, partition: Partition) -> Result<(), StoreError> {
    let state = Replay::resume(&node.checkpoints, partition).await?.save().await?.into_state();
    // Freeing a large state is slow, so it is done off the async threads.
    let _ = tokio::task::spawn_blocking(|| drop(state)).await;
    Ok(())
}
