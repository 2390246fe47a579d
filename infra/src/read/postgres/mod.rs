//! The SQL read models in PostgreSQL.

mod rebuild;
mod switch;
mod values;

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::{Object, Transaction};
use futures_util::future::try_join_all;
use tillroll_events::log::Cursor;
use tillroll_projections::sql::{Dialect, Schema, Select};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, IsolationLevel, Row};

use self::rebuild::Rebuild;
use super::database::{CHECKPOINTS, Database, ResultRows, RowVisitor, SqlCatalog, WritePlan};
use super::feed::Batch;
use super::store::{ReadModelStore, StoreStatus, is_caught_up};
use crate::postgres::Server;
use crate::{Namespace, StoreError};

/// Commits are asynchronous, because the log supplies again whatever a crash loses. The timeouts keep a frozen
/// projector from holding its checkpoint's lock. Plans are not cached, because one made for an empty table is bad for a
/// full one.
const WRITE_SETTINGS: &str = "SET LOCAL synchronous_commit = off;
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL lock_timeout = '10s';
    SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL random_page_cost = 1.1; SET LOCAL jit = off";

/// No PostgreSQL timeout ends a writer that froze in the middle of a COPY, so its successor terminates it.
const END_FROZEN_WRITERS: &str =
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND relation = to_regclass($1) AND mode = 'RowExclusiveLock'
    AND usename = current_user AND wait_event = 'ClientRead' AND xact_start < now() - interval '10s'";

/// Selects the columns of those of the named tables that exist in a schema.
const SELECT_COLUMNS: &str = "SELECT relname::text, array_agg(attname::text ORDER BY attnum)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE nspname = $1::text AND relname::text = ANY($2::text[]) AND attnum > 0 AND NOT attisdropped
    GROUP BY 1 ORDER BY 1";

pub struct Postgres {
    server: Server,
    catalog: SqlCatalog,
    /// `Some` if this store is a rebuild's target and not the live tables.
    rebuild: Option<Rebuild>,
}

impl Postgres {
    pub fn new(url: &str, namespace: &Namespace, partitions: u16) -> Result<Self, StoreError> {
        let schema = Schema { dialect: Dialect::Postgres, name: namespace.sql_schema().to_owned() };
        let server = Server::new(url, partitions)?;
        Ok(Self { server, catalog: SqlCatalog::new(schema, partitions), rebuild: None })
    }

    pub async fn check_connection(&self) -> Result<(), StoreError> {
        self.server.check_connection().await
    }

    /// Guards against a namespace that names someone else's schema, where creating the read models would replace tables
    /// of the same names.
    async fn check_tables_are_ours(&self) -> Result<(), StoreError> {
        let (schema, names) = (&self.schema().name, Vec::from_iter(SqlCatalog::tables()));
        let rows = self.server.client().await?.query(SELECT_COLUMNS, &[schema, &names]).await;
        let table = |row: &Row| Ok((row.try_get(0)?, row.try_get(1)?));
        let present: Vec<_> =
            self.server.map_error(rows.and_then(|rows| rows.iter().map(table).collect()))?;
        let foreign = SqlCatalog::foreign_tables(&present);
        if foreign.is_empty() {
            return Ok(());
        }
        Err(StoreError::Unfit(format!(
            "the schema {schema} has tables that Tillroll did not make, and that its read models would replace \
             ({}); drop them, or choose another --namespace",
            foreign.join(", ")
        )))
    }

    /// Starts a transaction during which no other projector creates, drops or moves this shop's tables.
    async fn begin_exclusive<'a>(&self, client: &'a mut Object) -> Result<Transaction<'a>, Error> {
        let live = &self.rebuild.as_ref().map_or(&self.catalog, |rebuild| &rebuild.live).schema.name;
        let transaction = client.transaction().await?;
        transaction
            .batch_execute("SET LOCAL client_min_messages = warning; SET LOCAL lock_timeout = '2s'")
            .await?;
        transaction
            .execute("SELECT pg_advisory_xact_lock(hashtext('tillroll'), hashtext($1))", &[live])
            .await?;
        Ok(transaction)
    }

    /// Locks the checkpoints before the snapshot is taken, so that the snapshot never straddles a switch to rebuilt
    /// tables.
    async fn read_status(&self, transaction: &Transaction<'_>) -> Result<StoreStatus, Error> {
        let lock = format!("LOCK {} IN ACCESS SHARE MODE", self.catalog.checkpoints());
        match transaction.batch_execute(&lock).await {
            Err(error) if is_missing(&error) => return Ok(StoreStatus::Missing),
            locked => locked?,
        }
        let names: Vec<_> = SqlCatalog::tables_and_views().collect();
        let sql = "SELECT name FROM unnest($2::text[]) AS name WHERE to_regclass(format('%I.%I', $1::text, name)) IS NOT NULL";
        let present = transaction.prepare_cached(sql).await?;
        let present = transaction.query(&present, &[&self.schema().name, &names]).await?;
        let checkpoints = transaction.prepare_cached(&self.catalog.select_checkpoints()).await?;
        let checkpoints = transaction.query(&checkpoints, &[]).await?;
        Ok(self.catalog.status_from(&values::texts(&present)?, &values::texts(&checkpoints)?))
    }

    async fn try_scan(
        &self,
        client: &mut Object,
        selects: &[Select],
        visit: RowVisitor<'_>,
    ) -> Result<StoreStatus, Error> {
        let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
        let transaction = snapshot.read_only(true).start().await?;
        let found = self.read_status(&transaction).await?;
        if matches!(found, StoreStatus::At(_)) {
            for (number, select) in selects.iter().enumerate() {
                values::for_each_row(&transaction, select, |row| visit(number, row)).await?;
            }
        }
        Ok(found)
    }

    async fn try_write(&self, client: &mut Object, plan: &WritePlan, may_copy: bool) -> Result<bool, Error> {
        let transaction = client.transaction().await?;
        transaction.batch_execute(WRITE_SETTINGS).await?;
        let swap = transaction.prepare_cached(&plan.swap).await?;
        if transaction.execute(&swap, &[&plan.new, &plan.old]).await? == 0 {
            return Ok(false);
        }
        let mut others = Vec::new();
        for write in &plan.writes {
            match self.schema().copy(write).filter(|_| may_copy) {
                Some(copy) => _ = values::copy(&transaction, &copy, write).await?,
                None if write.goes_first() => {
                    values::write(&transaction, &self.schema().write(write), write).await?;
                }
                None => others.push((self.schema().write(write), write)),
            }
        }
        // The statements are polled together, so that they share one round trip.
        try_join_all(others.iter().map(|(sql, write)| values::write(&transaction, sql, write))).await?;
        transaction.commit().await.map(|()| true)
    }

    async fn try_create(&self, client: &mut Object) -> Result<(), Error> {
        let transaction = self.begin_exclusive(client).await?;
        let (catalog, present) = (&self.catalog, switch::shapes(&transaction, self.schema()).await?);
        // `IF NOT EXISTS` would need the right to create schemas, even where an operator has created this one.
        if !has_schema(&transaction, &self.schema().name).await? {
            transaction.batch_execute(&format!("CREATE SCHEMA \"{}\"", self.schema().name)).await?;
        }
        if present.is_empty() {
            let indexes = if self.rebuild.is_none() { catalog.create_indexes() } else { String::new() };
            transaction.batch_execute(&(catalog.create_all() + &indexes)).await?;
        } else if !present.contains_key(CHECKPOINTS) {
            // The remaining tables are left for a rebuild, which keeps other people's views and grants on them.
            transaction.batch_execute(&catalog.create_checkpoints()).await?;
        }
        transaction.commit().await
    }
}

#[async_trait]
impl ReadModelStore for Postgres {
    async fn status(&self) -> Result<StoreStatus, StoreError> {
        Ok(self.read(Vec::new()).await?.0)
    }

    async fn create(&self) -> Result<(), StoreError> {
        self.check_tables_are_ours().await?;
        if let Some(rebuild) = &self.rebuild {
            self.server.map_error(self.try_mark_in_use(self.server.client().await?, rebuild).await)?;
        }
        self.server.map_error(self.try_create(&mut self.server.client().await?).await)
    }

    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let plan = self.catalog.plan(batch);
        let mut written = self.try_write(&mut self.server.client().await?, &plan, true).await;
        // Retry without COPY, so that a row inserted by hand does not stop the projector.
        if written.as_ref().is_err_and(|error| error.code() == Some(&SqlState::UNIQUE_VIOLATION)) {
            written = self.try_write(&mut self.server.client().await?, &plan, false).await;
        }
        match written {
            Err(error) if is_missing(&error) => Ok(false),
            Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
                let (client, checkpoints) = (self.server.client().await?, self.catalog.checkpoints());
                let ended =
                    self.server.map_error(client.execute(END_FROZEN_WRITERS, &[&checkpoints]).await)?;
                tracing::warn!(
                    ended,
                    "a write has waited long for a lock; ending frozen projectors' sessions"
                );
                Ok(false)
            }
            written => self.server.map_error(written),
        }
    }

    async fn finish_round(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        let is_done = is_caught_up(reached, ends);
        let Some(Rebuild { live, .. }) = self.rebuild.as_ref().filter(|_| is_done) else {
            return Ok(is_done);
        };
        match self.try_switch(&mut self.server.client().await?, live, ends).await {
            Err(error)
                if matches!(
                    error.code(),
                    Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED)
                ) =>
            {
                tracing::warn!("a long transaction is reading the old tables, so the rebuild waits for it");
                // List queries queue behind a waiting switch, so pause to let them through before the next attempt.
                tokio::time::sleep(std::time::Duration::from_secs(2)).await;
                Ok(false)
            }
            replaced => self.server.map_error(replaced),
        }
    }

    async fn begin_rebuild(self: Arc<Self>) -> Result<Arc<dyn ReadModelStore>, StoreError> {
        self.check_tables_are_ours().await?;
        self.server.map_error(self.try_discard(&mut self.server.client().await?, true).await)?;
        Ok(Arc::new(self.rebuild_target()))
    }

    async fn clear_abandoned_rebuild(&self) -> Result<bool, StoreError> {
        self.server.map_error(self.try_discard(&mut self.server.client().await?, false).await)
    }
}

#[async_trait]
impl Database for Postgres {
    fn schema(&self) -> &Schema {
        &self.catalog.schema
    }

    async fn read(&self, selects: Vec<Select>) -> Result<(StoreStatus, Vec<ResultRows>), StoreError> {
        let mut results = vec![Vec::new(); selects.len()];
        let found = self.scan(&selects, &mut |number, row| results[number].push(row)).await?;
        Ok((found, results))
    }

    async fn scan(&self, selects: &[Select], visit: RowVisitor<'_>) -> Result<StoreStatus, StoreError> {
        self.server.map_error(self.try_scan(&mut self.server.client().await?, selects, visit).await)
    }
}

async fn has_schema(client: &impl deadpool_postgres::GenericClient, name: &str) -> Result<bool, Error> {
    Ok(client.query_opt("SELECT FROM pg_namespace WHERE nspname = $1", &[&name]).await?.is_some())
}

fn is_missing(error: &Error) -> bool {
    matches!(error.code(), Some(&SqlState::UNDEFINED_TABLE | &SqlState::INVALID_SCHEMA_NAME))
}
