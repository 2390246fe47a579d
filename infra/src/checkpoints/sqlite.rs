//! The checkpoints in an SQLite file of their own, beside the log's.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rusqlite::{Connection, Row, TransactionBehavior, params};
use tillroll_events::Partition;
use tillroll_events::log::Identity;

use super::store::{BYTES_PER_PART, Checkpoint, CheckpointStore, CheckpointVersion, KeyAndJson};
use crate::StoreError;
use crate::sqlite::{MayLose, SharedConnection};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS checkpoints (
        partition INTEGER PRIMARY KEY, log_id TEXT NOT NULL, watermark INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS parts (
        partition INTEGER, number INTEGER, bytes BLOB NOT NULL, PRIMARY KEY (partition, number)) STRICT;
    CREATE TABLE IF NOT EXISTS archive (id TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;";

pub(super) struct Sqlite {
    path: PathBuf,
    writing: SharedConnection,
    reading: SharedConnection,
}

impl Sqlite {
    pub(super) fn open(data_dir: &Path) -> Result<Self, StoreError> {
        let path = data_dir.join("state.sqlite");
        let writing = SharedConnection::open(&path, MayLose::LastTransactions)?;
        writing.call(|connection| connection.execute_batch(SCHEMA))?;
        Ok(Self { reading: SharedConnection::open(&path, MayLose::LastTransactions)?, writing, path })
    }

    /// Returns the checkpoint's version and the result of `read`, both from one transaction.
    async fn read_with_version<T: Send + 'static>(
        &self,
        partition: Partition,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<(CheckpointVersion, T), StoreError> {
        let both = move |connection: &mut Connection| {
            let transaction = connection.transaction()?;
            let select = "SELECT log_id, watermark FROM checkpoints WHERE partition = ?1";
            Ok((transaction.query_row(select, [partition], version)?, read(&transaction)?))
        };
        self.reading.run(both).await
    }
}

fn version(row: &Row) -> rusqlite::Result<CheckpointVersion> {
    Ok(CheckpointVersion { log_id: row.get(0)?, watermark: row.get(1)? })
}

fn replace(connection: &mut Connection, checkpoint: Checkpoint) -> rusqlite::Result<bool> {
    let Checkpoint { partition, replaces, watermark, state, records: (ids, records) } = checkpoint;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let advance = "UPDATE checkpoints SET watermark = ?4 WHERE (partition, log_id, watermark) = (?1, ?2, ?3)";
    if transaction.execute(advance, params![partition, replaces.log_id, replaces.watermark, watermark])? == 0
    {
        return Ok(false);
    }
    transaction.execute("DELETE FROM parts WHERE partition = ?1", [partition])?;
    for (number, bytes) in (0..).zip(state.chunks(BYTES_PER_PART)) {
        transaction.execute("INSERT INTO parts VALUES (?1, ?2, ?3)", params![partition, number, bytes])?;
    }
    for row in ids.iter().zip(&records) {
        transaction.prepare_cached("INSERT OR REPLACE INTO archive VALUES (?1, ?2)")?.execute(row)?;
    }
    transaction.commit().map(|()| true)
}

#[async_trait]
impl CheckpointStore for Sqlite {
    async fn prepare(&self, Identity { log_id, partitions, .. }: Identity) -> Result<(), StoreError> {
        let insert = "INSERT OR IGNORE INTO checkpoints VALUES (?1, ?2, 0)";
        let insert_all = move |connection: &mut Connection| {
            (0..partitions)
                .try_for_each(|each| connection.execute(insert, (each, log_id.to_string())).map(drop))
        };
        self.writing.run(insert_all).await
    }

    async fn versions(&self) -> Result<Vec<CheckpointVersion>, StoreError> {
        let select = "SELECT log_id, watermark FROM checkpoints ORDER BY partition";
        self.reading
            .run(|connection| connection.prepare_cached(select)?.query_map([], version)?.collect())
            .await
    }

    async fn load(&self, partition: Partition) -> Result<(CheckpointVersion, Vec<u8>), StoreError> {
        let read = move |connection: &Connection| {
            let mut select =
                connection.prepare("SELECT bytes FROM parts WHERE partition = ?1 ORDER BY number")?;
            let parts = select.query_map([partition], |row| row.get(0))?;
            Ok(parts.collect::<Result<Vec<Vec<u8>>, _>>()?.concat())
        };
        self.read_with_version(partition, read).await
    }

    async fn save(&self, checkpoint: Checkpoint) -> Result<bool, StoreError> {
        self.writing.run(|connection| replace(connection, checkpoint)).await
    }

    async fn fetch(
        &self,
        partition: Partition,
        ids: Vec<String>,
    ) -> Result<(CheckpointVersion, Vec<KeyAndJson>), StoreError> {
        let read = move |connection: &Connection| {
            let mut select = connection
                .prepare_cached("SELECT id, record FROM archive WHERE id BETWEEN ?1 AND ?1 || '/:'")?;
            let mut rows = Vec::new();
            for id in &ids {
                for row in select.query_map([id], |row| row.try_into())? {
                    rows.push(row?);
                }
            }
            Ok(rows)
        };
        self.read_with_version(partition, read).await
    }

    async fn delete_all(&self) -> Result<(), StoreError> {
        let script = "BEGIN; DELETE FROM checkpoints; DELETE FROM parts; DELETE FROM archive; COMMIT";
        self.writing.run(|connection| connection.execute_batch(script)).await
    }

    fn how_to_delete_all(&self) -> String {
        format!("stop the server and delete {}*", self.path.display())
    }

    fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError {
        StoreError::unavailable("SQLite", &self.path.to_string_lossy(), cause)
    }
}
