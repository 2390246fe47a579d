//! Checkpoints of each partition's state, and the archive of what has left it. The log can remake both.
//!
//! A checkpoint and the records evicted since the last one are stored in one transaction, so the
//! checkpoint's entry is the archive's watermark.

mod postgres;
mod replay;
mod rows;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::runtime::owner::{Archived, Fetched};
use tillroll_events::log::Identity;
use tillroll_events::{ArchiveId, LogId, Partition};

pub(crate) use self::replay::Replay;
use self::store::{Mark, Store};
pub use self::verify::{Comparison, verify};
use crate::log::Log;
use crate::{Storage, StoreError};

/// Whoever waits for the store has something better to do: replay the log, or answer 503.
const PATIENCE: Duration = Duration::from_secs(2);

/// Deletes them all, as a shop must before it moves to another log.
pub(crate) async fn forget(storage: &Storage) -> Result<(), StoreError> {
    store::open(storage)?.forget().await
}

pub(crate) struct Checkpoints {
    store: Box<dyn Store>,
    log: Arc<dyn Log>,
    identity: Identity,
}

/// The store, before the log has been seen to match it.
pub(crate) struct Unchecked(Box<dyn Store>);

impl Unchecked {
    pub(crate) fn open(storage: &Storage) -> Result<Self, StoreError> {
        store::open(storage).map(Self)
    }

    /// A log that came back empty would look like a shop without orders, so no new one is begun unchecked.
    pub(crate) async fn check(&self, found: Option<Identity>) -> Result<(), StoreError> {
        let store = &*self.0;
        match within(PATIENCE, store, store.marks()).await {
            Ok(marks) => {
                marks.iter().try_for_each(|mark| vet(store, mark, found.map(|log| log.log_id)).map(drop))
            }
            Err(error) if error.is_passing() && found.is_some() => {
                tracing::warn!(%error, "starting without checkpoints");
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn of(self, log: Arc<dyn Log>, identity: Identity) -> Checkpoints {
        Checkpoints { store: self.0, log, identity }
    }
}

impl Checkpoints {
    /// Each partition's. It makes the store's tables if they are missing.
    pub(crate) async fn watermarks(&self) -> Result<Vec<u64>, StoreError> {
        let store = &*self.store;
        let mut marks = within(PATIENCE, store, store.marks()).await?;
        if marks.len() < self.identity.partitions.into() {
            within(PATIENCE, store, store.prepare(self.identity)).await?;
            marks = within(PATIENCE, store, store.marks()).await?;
        }
        marks.iter().map(|mark| self.vet(mark)).collect()
    }

    pub(crate) async fn fetch(&self, partition: Partition, ids: &[ArchiveId]) -> Result<Fetched, StoreError> {
        within(PATIENCE, &*self.store, self.fetch_slowly(partition, ids)).await
    }

    /// With no limit on its time.
    async fn fetch_slowly(&self, partition: Partition, ids: &[ArchiveId]) -> Result<Fetched, StoreError> {
        let (store, ids) = (&*self.store, ids.iter().map(ToString::to_string).collect());
        let (mark, rows) = store.fetch(partition, ids).await?;
        let damaged = |error| {
            let remedy = store.how_to_forget();
            StoreError::Unfit(format!(
                "a record of the archive is damaged ({error}); {remedy} to have it remade"
            ))
        };
        let mut rows = rows.iter().map(rows::read).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        rows.sort_by_key(Archived::key);
        rows.dedup_by_key(|row| row.key());
        Ok(Fetched { watermark: self.vet(&mark)?, rows })
    }

    fn vet(&self, mark: &Mark) -> Result<u64, StoreError> {
        vet(&*self.store, mark, Some(self.identity.log_id))
    }
}

/// The watermark, if it is one of this log.
fn vet(store: &dyn Store, mark: &Mark, log_id: Option<LogId>) -> Result<u64, StoreError> {
    let found = log_id.map_or_else(|| "empty".into(), |log_id| log_id.to_string());
    if mark.log_id == found {
        return Ok(mark.watermark as u64);
    }
    Err(StoreError::Unfit(format!(
        "the log has been recreated: this shop's was {}, and the one found is {found}. Restore a backup, or {} to \
         begin a new shop",
        mark.log_id,
        store.how_to_forget(),
    )))
}

async fn within<T>(
    patience: Duration,
    store: &dyn Store,
    call: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    tokio::time::timeout(patience, call).await.map_err(|late| store.unavailable(&late))?
}
