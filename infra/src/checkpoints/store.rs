//! What PostgreSQL and SQLite each do for the checkpoints.

use async_trait::async_trait;
use tillroll_events::Partition;
use tillroll_events::log::Identity;

use super::postgres::Postgres;
use super::sqlite::Sqlite;
use crate::{Storage, StoreError};

/// Far below the gigabyte that either database allows a value.
pub(super) const BYTES_PER_PART: usize = 4 << 20;

pub(super) type KeyAndJson = (String, String);

/// Whose checkpoint it is, and after which entry it was made.
pub(super) struct Mark {
    pub(super) log_id: String,
    pub(super) watermark: i64,
}

pub(super) struct Checkpoint {
    pub(super) partition: Partition,
    /// The checkpoint that its records follow on from.
    pub(super) replaces: Mark,
    pub(super) watermark: i64,
    pub(super) state: Vec<u8>,
    /// Keys and their JSON.
    pub(super) records: (Vec<String>, Vec<String>),
}

#[async_trait]
pub(super) trait Store: Send + Sync {
    /// Makes the tables, with an empty checkpoint for each partition that has none.
    async fn prepare(&self, identity: Identity) -> Result<(), StoreError>;

    /// By partition. None before [`Store::prepare`].
    async fn marks(&self) -> Result<Vec<Mark>, StoreError>;

    async fn load(&self, partition: Partition) -> Result<(Mark, Vec<u8>), StoreError>;

    /// Changes nothing, and answers false, if another checkpoint has got in first.
    async fn save(&self, checkpoint: Checkpoint) -> Result<bool, StoreError>;

    /// The rows that it has of these ids, and the mark as it stood when they were read. A row's key is its id,
    /// alone or followed by a slash and digits.
    async fn fetch(
        &self,
        partition: Partition,
        ids: Vec<String>,
    ) -> Result<(Mark, Vec<KeyAndJson>), StoreError>;

    async fn forget(&self) -> Result<(), StoreError>;

    /// [`Store::forget`], for an operator.
    fn how_to_forget(&self) -> String;

    fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError;
}

pub(super) fn open(storage: &Storage) -> Result<Box<dyn Store>, StoreError> {
    Ok(match storage {
        Storage::Embedded { data_dir } => Box::new(Sqlite::open(data_dir)?),
        Storage::Cluster { postgres_url, namespace, .. } => {
            Box::new(Postgres::open(postgres_url, namespace)?)
        }
    })
}
