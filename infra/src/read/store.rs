//! The interface between a projector and the store that it writes to.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tillroll_events::log::Cursor;
use tillroll_events::string_enum;

use super::feed::Batch;
use crate::StoreError;

string_enum! {
    /// A store that the log is projected into.
    pub enum ReadModelKind {
        Redis = "redis",
        Sql = "sql",
        Topics = "topics",
    }
}

/// Whether a store can be projected into, and from where.
pub enum StoreStatus {
    /// The store was never created, or was wiped.
    Missing,
    /// The store cannot be continued, for this reason.
    NeedsRebuild(&'static str),
    /// The store holds each partition of the log up to its cursor.
    At(Vec<Cursor>),
}

#[async_trait]
pub trait ReadModelStore: Send + Sync {
    async fn status(&self) -> Result<StoreStatus, StoreError>;

    /// Creates the store empty, unless another projector has just done so.
    async fn create(&self) -> Result<(), StoreError>;

    /// Writes the batch and moves its partition's checkpoint. Returns `false`, having changed nothing,
    /// if the checkpoint was not at the start of the batch.
    async fn write(&self, batch: &Batch) -> Result<bool, StoreError>;

    /// The longest that a busy partition's entries may accumulate for one write.
    fn max_batch_delay(&self) -> Duration {
        Duration::from_millis(250)
    }

    /// Ends a round of writes that `reached` these cursors. Returns whether readers can see everything that the log
    /// held before `ends`.
    async fn finish_round(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError>;

    /// Returns the empty store for a rebuild to fill: this one, or one that replaces it once caught up.
    async fn begin_rebuild(self: Arc<Self>) -> Result<Arc<dyn ReadModelStore>, StoreError>;

    /// Deletes what an unfinished rebuild has left beside the store. Returns `false` if one is still running.
    async fn clear_abandoned_rebuild(&self) -> Result<bool, StoreError> {
        Ok(true)
    }
}

/// How many records of each partition lie between its cursor and its end.
pub fn lags(cursors: &[Cursor], ends: &[i64]) -> impl Iterator<Item = i64> {
    cursors.iter().zip(ends).map(|(cursor, end)| end.saturating_sub(cursor.offset).max(0))
}

pub fn is_caught_up(cursors: &[Cursor], ends: &[i64]) -> bool {
    lags(cursors, ends).all(|lag| lag == 0)
}

/// A hash of the structure of a store's contents. It is part of each checkpoint, so that a projector of one release
/// cannot write to the store of another.
#[derive(Clone)]
pub struct LayoutVersion(String);

#[derive(Serialize, Deserialize)]
struct Checkpoint<'a> {
    layout: &'a str,
    cursor: Cursor,
}

impl LayoutVersion {
    pub fn of(description: &str) -> Self {
        Self(openssl::base64::encode_block(&openssl::sha::sha256(description.as_bytes())[..9]))
    }

    pub fn checkpoint(&self, cursor: Cursor) -> String {
        serde_json::to_string(&Checkpoint { layout: &self.0, cursor }).expect("a cursor is plain data")
    }

    /// Parses the checkpoints, which are in partition order.
    pub fn read(&self, checkpoints: &[String]) -> StoreStatus {
        let read = |text: &String| {
            let cursor = serde_json::from_str::<Checkpoint>(text).ok()?.cursor;
            (self.checkpoint(cursor) == *text).then_some(cursor)
        };
        let cursors: Option<_> = checkpoints.iter().map(read).collect();
        cursors.map_or(StoreStatus::NeedsRebuild("another release of Tillroll wrote it"), StoreStatus::At)
    }
}
