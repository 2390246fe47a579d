//! Checkpoints of each partition's state, and the archive of records evicted from it. Both can be rebuilt from the log.
//!
//! A checkpoint is stored in one transaction with the records evicted since the previous one. The sequence number of
//! its last entry is therefore the archive's watermark: all that was evicted up to there is in the archive.

mod pace;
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
use self::store::{CheckpointStore, CheckpointVersion};
pub use self::verify::{Comparison, verify};
use crate::log::Log;
use crate::{Storage, StoreError};

/// The timeout is short because every caller has a fallback: replay the log, or answer 503.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

/// Deletes all checkpoints and the archive, which a shop must do before it moves to another log.
pub(crate) async fn delete_all(storage: &Storage) -> Result<(), StoreError> {
    store::open(storage)?.delete_all().await
}

pub(crate) struct Checkpoints {
    store: Box<dyn CheckpointStore>,
    log: Arc<dyn Log>,
    identity: Identity,
}

/// A checkpoint store that has not yet been matched with a log.
pub(crate) struct UncheckedStore(Box<dyn CheckpointStore>);

impl UncheckedStore {
    pub(crate) fn open(storage: &Storage) -> Result<Self, StoreError> {
        store::open(storage).map(Self)
    }

    /// Checks that the stored checkpoints belong to the log that was `found`. A log that was wiped would look like a
    /// shop without orders, so an empty log is accepted only if the store can be read.
    pub(crate) async fn check(&self, found: Option<Identity>) -> Result<(), StoreError> {
        let store = &*self.0;
        match with_timeout(STORE_TIMEOUT, store, store.versions()).await {
            Ok(versions) => versions
                .iter()
                .try_for_each(|version| check_log_id(store, version, found.map(|log| log.log_id)).map(drop)),
            Err(error) if error.is_transient() && found.is_some() => {
                tracing::warn!(%error, "starting without checkpoints");
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) fn attach(self, log: Arc<dyn Log>, identity: Identity) -> Checkpoints {
        Checkpoints { store: self.0, log, identity }
    }
}

impl Checkpoints {
    /// Returns each partition's watermark, and creates the store's tables if they are missing.
    pub(crate) async fn watermarks(&self) -> Result<Vec<u64>, StoreError> {
        let store = &*self.store;
        let mut versions = with_timeout(STORE_TIMEOUT, store, store.versions()).await?;
        if versions.len() < self.identity.partitions.into() {
            with_timeout(STORE_TIMEOUT, store, store.prepare(self.identity)).await?;
            versions = with_timeout(STORE_TIMEOUT, store, store.versions()).await?;
        }
        versions.iter().map(|version| self.check_log_id(version)).collect()
    }

    pub(crate) async fn fetch(&self, partition: Partition, ids: &[ArchiveId]) -> Result<Fetched, StoreError> {
        with_timeout(STORE_TIMEOUT, &*self.store, self.fetch_without_timeout(partition, ids)).await
    }

    async fn fetch_without_timeout(
        &self,
        partition: Partition,
        ids: &[ArchiveId],
    ) -> Result<Fetched, StoreError> {
        let (store, ids) = (&*self.store, ids.iter().map(ToString::to_string).collect());
        let (version, rows) = store.fetch(partition, ids).await?;
        let damaged = |error| {
            let remedy = store.how_to_delete_all();
            StoreError::Unfit(format!(
                "a record of the archive is damaged ({error}); {remedy} to have it remade"
            ))
        };
        let mut rows = rows.iter().map(rows::read).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        rows.sort_by_key(Archived::key);
        rows.dedup_by_key(|row| row.key());
        Ok(Fetched { watermark: self.check_log_id(&version)?, rows })
    }

    fn check_log_id(&self, version: &CheckpointVersion) -> Result<u64, StoreError> {
        check_log_id(&*self.store, version, Some(self.identity.log_id))
    }
}

/// Returns the checkpoint's watermark, or an error if the checkpoint belongs to another log.
fn check_log_id(
    store: &dyn CheckpointStore,
    version: &CheckpointVersion,
    log_id: Option<LogId>,
) -> Result<u64, StoreError> {
    let found = log_id.map_or_else(|| "empty".into(), |log_id| log_id.to_string());
    if version.log_id == found {
        return Ok(version.watermark as u64);
    }
    Err(StoreError::Unfit(format!(
        "the log has been recreated: this shop's was {}, and the one found is {found}. Restore a backup, or {} to \
         begin a new shop",
        version.log_id,
        store.how_to_delete_all(),
    )))
}

async fn with_timeout<T>(
    timeout: Duration,
    store: &dyn CheckpointStore,
    call: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    tokio::time::timeout(timeout, call).await.map_err(|late| store.unavailable(&late))?
}
