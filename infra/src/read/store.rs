//! What a projector needs of a store.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tillroll_events::log::Cursor;
use tillroll_events::words;

use super::feed::Batch;
use crate::StoreError;

words! {
    /// A store that the log is projected into.
    pub enum Model {
        Redis = "redis",
        Sql = "sql",
        Topics = "topics",
    }
}

/// What a look at a store finds.
pub enum Found {
    /// It was never made, or it was wiped.
    Nothing,
    /// It cannot be continued, for this reason.
    Unfit(&'static str),
    /// It holds each partition of the log up to its cursor.
    At(Vec<Cursor>),
}

#[async_trait]
pub trait Store: Send + Sync {
    async fn look(&self) -> Result<Found, StoreError>;

    /// Makes it, empty, unless another projector just has.
    async fn create(&self) -> Result<(), StoreError>;

    /// Writes the batch and moves its partition's checkpoint. Returns `false`, having changed nothing,
    /// if the checkpoint was not at the start of the batch.
    async fn write(&self, batch: &Batch) -> Result<bool, StoreError>;

    /// How long a busy partition's entries may gather for one write.
    fn longest_gather(&self) -> Duration {
        Duration::from_millis(250)
    }

    /// Ends a round of writes that `reached` these cursors, and says whether readers now find all that
    /// the log held before `ends`.
    async fn conclude(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError>;

    /// The empty store for a rebuild to fill: this one, or one that takes its place once caught up.
    async fn start_over(self: Arc<Self>) -> Result<Arc<dyn Store>, StoreError>;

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

/// Stands for the form of a store's contents. It is part of each checkpoint, so that a projector of
/// one release cannot write to the store of another.
#[derive(Clone)]
pub struct Layout(String);

#[derive(Serialize, Deserialize)]
struct Checkpoint<'a> {
    layout: &'a str,
    cursor: Cursor,
}

impl Layout {
    pub fn of(description: &str) -> Self {
        Self(openssl::base64::encode_block(&openssl::sha::sha256(description.as_bytes())[..9]))
    }

    pub fn checkpoint(&self, cursor: Cursor) -> String {
        serde_json::to_string(&Checkpoint { layout: &self.0, cursor }).expect("a cursor is plain data")
    }

    /// Takes each partition's checkpoint, in order.
    pub fn read(&self, checkpoints: &[String]) -> Found {
        let read = |text: &String| {
            let cursor = serde_json::from_str::<Checkpoint>(text).ok()?.cursor;
            (self.checkpoint(cursor) == *text).then_some(cursor)
        };
        let cursors: Option<_> = checkpoints.iter().map(read).collect();
        cursors.map_or(Found::Unfit("another release of Tillroll wrote it"), Found::At)
    }
}
