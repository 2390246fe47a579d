//! The interface that PostgreSQL and SQLite implement to store checkpoints and the archive.

use async_trait::async_trait;
use tillroll_events::Partition;
use tillroll_events::log::Identity;

use super::postgres::Postgres;
use super::sqlite::Sqlite;
use crate::{Storage, StoreError};

/// A checkpoint is stored in parts, each far below the gigabyte that either database allows in a value.
pub(super) const BYTES_PER_PART: usize = 4 << 20;

pub(super) type KeyAndJson = (String, String);

/// Identifies a stored checkpoint by its log and the sequence number of the last entry that it includes.
pub(super) struct CheckpointVersion {
    pub(super) log_id: String,
    pub(super) watermark: i64,
}

pub(super) struct Checkpoint {
    pub(super) partition: Partition,
    /// The previous checkpoint, which must still be the stored one for this save to succeed.
    pub(super) replaces: CheckpointVersion,
    pub(super) watermark: i64,
    pub(super) state: Vec<u8>,
    /// The keys and the JSON of the archive rows that were evicted since the previous checkpoint.
    pub(super) records: (Vec<String>, Vec<String>),
}

#[async_trait]
pub(super) trait CheckpointStore: Send + Sync {
    /// Creates the tables, with an empty checkpoint for each partition that has none.
    async fn prepare(&self, identity: Identity) -> Result<(), StoreError>;

    /// Returns the versions in partition order. The list is empty before [`CheckpointStore::prepare`].
    async fn versions(&self) -> Result<Vec<CheckpointVersion>, StoreError>;

    async fn load(&self, partition: Partition) -> Result<(CheckpointVersion, Vec<u8>), StoreError>;

    /// Compares and sets: returns false, and changes nothing, if another checkpoint was saved first.
    async fn save(&self, checkpoint: Checkpoint) -> Result<bool, StoreError>;

    /// Returns the archive rows of these ids, and the checkpoint's version at the time of the read. A row's key is its
    /// id, alone or followed by a slash and digits.
    async fn fetch(
        &self,
        partition: Partition,
        ids: Vec<String>,
    ) -> Result<(CheckpointVersion, Vec<KeyAndJson>), StoreError>;

    async fn delete_all(&self) -> Result<(), StoreError>;

    /// Tells an operator how to do [`CheckpointStore::delete_all`] by hand.
    fn how_to_delete_all(&self) -> String;

    fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError;
}

pub(super) fn open(storage: &Storage) -> Result<Box<dyn CheckpointStore>, StoreError> {
    Ok(match storage {
        Storage::Embedded { data_dir } => Box::new(Sqlite::open(data_dir)?),
        Storage::Kafka { postgres_url, namespace, .. } => Box::new(Postgres::open(postgres_url, namespace)?),
    })
}
