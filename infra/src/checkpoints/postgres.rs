//! The checkpoints in a PostgreSQL schema of their own, which a rebuild of the read models leaves alone.

use async_trait::async_trait;
use deadpool_postgres::Object;
use tillroll_events::Partition;
use tillroll_events::log::Identity;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Row};

use super::store::{BYTES_PER_PART, Checkpoint, CheckpointStore, CheckpointVersion, KeyAndJson};
use crate::postgres::Server;
use crate::{Namespace, StoreError};

pub(super) struct Postgres {
    server: Server,
    /// The schema's name, already in double quotes.
    schema: String,
}

impl Postgres {
    pub(super) fn open(url: &str, namespace: &Namespace) -> Result<Self, StoreError> {
        Ok(Self { server: Server::new(url, 1)?, schema: format!("\"{}\"", namespace.state_schema()) })
    }

    /// Converts a driver error. The tables are only consistent as a set, so a single missing one is not recreated.
    fn map_error<T>(&self, outcome: Result<T, Error>) -> Result<T, StoreError> {
        match outcome {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                Err(StoreError::Unfit(format!(
                    "a table of the archive is missing; if this goes on, {} to have it remade",
                    self.how_to_delete_all()
                )))
            }
            outcome => self.server.map_error(outcome),
        }
    }

    async fn replace(&self, client: &mut Object, checkpoint: Checkpoint) -> Result<bool, Error> {
        let Checkpoint { partition, replaces, watermark, state, records: (ids, records) } = checkpoint;
        let (schema, partition) = (&self.schema, i32::from(partition));
        let transaction = client.transaction().await?;
        // A frozen node must not keep the row locked.
        transaction.batch_execute("SET LOCAL idle_in_transaction_session_timeout = '10s'").await?;
        let advance = format!(
            "UPDATE {schema}.checkpoints SET watermark = $4 WHERE (partition, log_id, watermark) = ($1, $2, $3)"
        );
        if transaction
            .execute(&advance, &[&partition, &replaces.log_id, &replaces.watermark, &watermark])
            .await?
            == 0
        {
            return Ok(false);
        }
        transaction
            .execute(&format!("DELETE FROM {schema}.parts WHERE partition = $1"), &[&partition])
            .await?;
        let add_part = format!("INSERT INTO {schema}.parts VALUES ($1, $2, $3)");
        for (number, bytes) in (0i32..).zip(state.chunks(BYTES_PER_PART)) {
            transaction.execute(&add_part, &[&partition, &number, &bytes]).await?;
        }
        let archive = format!(
            "INSERT INTO {schema}.archive SELECT * FROM unnest($1::text[], $2::text[])
             ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        );
        for (ids, records) in ids.chunks(5_000).zip(records.chunks(5_000)) {
            transaction.execute(&archive, &[&ids, &records]).await?;
        }
        transaction.commit().await.map(|()| true)
    }
}

fn version(row: &Row) -> Result<CheckpointVersion, Error> {
    Ok(CheckpointVersion { log_id: row.try_get("log_id")?, watermark: row.try_get("watermark")? })
}

#[async_trait]
impl CheckpointStore for Postgres {
    async fn prepare(&self, Identity { log_id, partitions, .. }: Identity) -> Result<(), StoreError> {
        let schema = &self.schema;
        let script = format!(
            "SET LOCAL client_min_messages = warning;
             SELECT pg_advisory_xact_lock(hashtext('tillroll'), hashtext('{schema}'));
             CREATE SCHEMA IF NOT EXISTS {schema};
             CREATE TABLE IF NOT EXISTS {schema}.checkpoints (
                 partition integer PRIMARY KEY, log_id text NOT NULL, watermark bigint NOT NULL);
             CREATE TABLE IF NOT EXISTS {schema}.parts (
                 partition integer, number integer, bytes bytea NOT NULL, PRIMARY KEY (partition, number));
             ALTER TABLE {schema}.parts ALTER bytes SET STORAGE EXTERNAL;
             CREATE TABLE IF NOT EXISTS {schema}.archive (id text COLLATE \"C\" PRIMARY KEY, record text NOT NULL);
             INSERT INTO {schema}.checkpoints SELECT generate_series(0, {partitions} - 1), '{log_id}', 0
             ON CONFLICT DO NOTHING"
        );
        self.server.map_error(self.server.client().await?.batch_execute(&script).await)
    }

    async fn versions(&self) -> Result<Vec<CheckpointVersion>, StoreError> {
        let select = format!("SELECT log_id, watermark FROM {}.checkpoints ORDER BY partition", self.schema);
        match self.server.client().await?.query_typed(&select, &[]).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(Vec::new()),
            rows => self.server.map_error(rows.and_then(|rows| rows.iter().map(version).collect())),
        }
    }

    async fn load(&self, partition: Partition) -> Result<(CheckpointVersion, Vec<u8>), StoreError> {
        let (client, schema) = (self.server.client().await?, &self.schema);
        let select = format!(
            "SELECT log_id, watermark, bytes FROM {schema}.checkpoints LEFT JOIN {schema}.parts USING (partition)
             WHERE partition = $1 ORDER BY number"
        );
        let rows = self.server.map_error(client.query(&select, &[&i32::from(partition)]).await)?;
        let first = rows
            .first()
            .ok_or_else(|| self.unavailable(&std::io::Error::other("a checkpoint is missing")))?;
        let parts = rows.iter().map(|row| row.try_get("bytes").map(Option::unwrap_or_default));
        self.server.map_error(
            version(first)
                .and_then(|version| Ok((version, parts.collect::<Result<Vec<&[u8]>, _>>()?.concat()))),
        )
    }

    async fn save(&self, checkpoint: Checkpoint) -> Result<bool, StoreError> {
        self.map_error(self.replace(&mut self.server.client().await?, checkpoint).await)
    }

    async fn fetch(
        &self,
        partition: Partition,
        ids: Vec<String>,
    ) -> Result<(CheckpointVersion, Vec<KeyAndJson>), StoreError> {
        let schema = &self.schema;
        let select = format!(
            "SELECT log_id, watermark, coalesce(ids, '{{}}') AS ids, coalesce(records, '{{}}') AS records
             FROM {schema}.checkpoints, (
                 SELECT array_agg(id) AS ids, array_agg(record) AS records
                 FROM unnest($2::text[]) AS wanted JOIN {schema}.archive ON id BETWEEN wanted AND wanted || '/:'
             ) AS found WHERE partition = $1"
        );
        let row = self.server.client().await?.query_one(&select, &[&i32::from(partition), &ids]).await;
        self.map_error(row.and_then(|row| {
            let (keys, records): (Vec<String>, Vec<String>) = (row.try_get("ids")?, row.try_get("records")?);
            Ok((version(&row)?, keys.into_iter().zip(records).collect()))
        }))
    }

    async fn delete_all(&self) -> Result<(), StoreError> {
        let script =
            format!("SET LOCAL client_min_messages = warning; DROP SCHEMA IF EXISTS {} CASCADE", self.schema);
        self.server.map_error(self.server.client().await?.batch_execute(&script).await)
    }

    fn how_to_delete_all(&self) -> String {
        format!("run DROP SCHEMA {} CASCADE", self.schema)
    }

    fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError {
        self.server.unavailable(cause)
    }
}
