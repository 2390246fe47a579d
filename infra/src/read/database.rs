//! What the PostgreSQL and SQLite read models have in common.

use async_trait::async_trait;
use tillroll_events::log::Cursor;
use tillroll_projections::sql::{Column, REVISION, Rows, Schema, Select, TABLES, VIEWS, Value, Write};

use super::feed::Batch;
use super::store::{LayoutVersion, ReadModelStore, StoreStatus};
use crate::StoreError;

/// Every transaction locks this table before any other, so that no two can deadlock.
pub const CHECKPOINTS: &str = "checkpoints";

/// The rows that one statement returned.
pub type ResultRows = Vec<Vec<Value>>;

/// A callback that takes the index of a statement and one of its rows.
pub type RowVisitor<'a> = &'a mut (dyn FnMut(usize, Vec<Value>) + Send);

#[async_trait]
pub trait Database: ReadModelStore {
    fn schema(&self) -> &Schema;

    /// Reads the checkpoints and, if the store is usable, runs the statements, all in one snapshot.
    async fn read(&self, selects: Vec<Select>) -> Result<(StoreStatus, Vec<ResultRows>), StoreError>;

    /// Like [`Database::read`], but visits one row at a time. This call may block its thread.
    async fn scan(&self, selects: &[Select], visit: RowVisitor<'_>) -> Result<StoreStatus, StoreError>;
}

/// Builds the statements that create, drop and track the tables in one schema.
#[derive(Clone)]
pub struct SqlCatalog {
    pub schema: Schema,
    layout: LayoutVersion,
    partitions: u16,
}

impl SqlCatalog {
    pub fn new(schema: Schema, partitions: u16) -> Self {
        let nameless = Schema { name: String::new(), ..schema };
        let layout =
            LayoutVersion::of(&format!("{REVISION} {} {}", declarations(&nameless), indexes(&nameless)));
        Self { layout, schema, partitions }
    }

    pub fn named(&self, name: String) -> Self {
        Self { schema: Schema { name, ..self.schema }, ..self.clone() }
    }

    pub fn tables() -> impl Iterator<Item = &'static str> {
        [CHECKPOINTS].into_iter().chain(TABLES.iter().map(|table| table.name))
    }

    pub fn tables_and_views() -> impl Iterator<Item = &'static str> {
        Self::tables().chain(VIEWS.iter().map(|view| view.name))
    }

    /// Given the existing tables that have our names, with their columns, returns those that Tillroll did not create.
    /// If our checkpoints table is there, all count as ours, since another release's tables may have other columns.
    pub fn foreign_tables(present: &[(String, Vec<String>)]) -> Vec<&str> {
        if present
            .iter()
            .any(|(name, columns)| name == CHECKPOINTS && *columns == ["log_partition", "checkpoint"])
        {
            return Vec::new();
        }
        let is_ours = |name: &str, columns: &[String]| {
            let table = TABLES.iter().find(|table| table.name == name);
            // Column order is ignored, because an upgrade adds columns at the end.
            let has = |column: &Column| columns.iter().any(|name| name == column.name);
            table.is_some_and(|table| table.columns.len() == columns.len() && table.columns.iter().all(has))
        };
        present.iter().filter(|(name, columns)| !is_ours(name, columns)).map(|(name, _)| &**name).collect()
    }

    pub fn checkpoints(&self) -> String {
        self.schema.qualified(CHECKPOINTS)
    }

    /// Drops those of our tables and views that exist. There is no `CASCADE`, which would also drop other people's
    /// views.
    fn drop_all(&self) -> String {
        let drop = |kind, name| format!("DROP {kind} IF EXISTS {};", self.schema.qualified(name));
        let views = VIEWS.iter().map(|view| drop("VIEW", view.name));
        let tables = TABLES.iter().map(|table| drop("TABLE", table.name));
        [drop("TABLE", CHECKPOINTS)].into_iter().chain(views).chain(tables).collect()
    }

    /// Replaces our tables with empty ones whose checkpoints are at the start of the log. Indexes are not created.
    pub fn create_all(&self) -> String {
        let (table, start) = (self.checkpoints(), self.layout.checkpoint(Cursor::default()));
        let rows: Vec<_> =
            (0..self.partitions).map(|partition| format!("({partition}, '{start}')")).collect();
        format!(
            "{} {} INSERT INTO {table} VALUES {}; {}",
            self.drop_all(),
            self.create_checkpoints(),
            rows.join(", "),
            declarations(&self.schema),
        )
    }

    /// Creates only an empty checkpoints table, which marks the other tables as needing a rebuild.
    pub fn create_checkpoints(&self) -> String {
        format!(
            "CREATE TABLE {} (log_partition integer PRIMARY KEY, checkpoint text NOT NULL);",
            self.checkpoints()
        )
    }

    /// Creates the missing indexes. Building them after a load costs a fraction of maintaining them row by row.
    pub fn create_indexes(&self) -> String {
        indexes(&self.schema)
    }

    pub fn select_checkpoints(&self) -> String {
        format!("SELECT checkpoint FROM {} ORDER BY log_partition", self.checkpoints())
    }

    /// `present` names the tables and views in the schema.
    pub fn status_from(&self, present: &[String], checkpoints: &[String]) -> StoreStatus {
        let is_complete = Self::tables_and_views().all(|name| present.iter().any(|found| found == name));
        match checkpoints {
            _ if !is_complete => StoreStatus::NeedsRebuild("a table or view is missing"),
            [] => StoreStatus::NeedsRebuild("its checkpoints are missing"),
            _ => self.layout.read(checkpoints),
        }
    }

    pub fn plan(&self, batch: &Batch) -> WritePlan {
        let mut rows = Rows::default();
        batch.entries().for_each(|(position, entry)| rows.record(position, entry));
        let (table, partition) = (self.checkpoints(), batch.partition);
        WritePlan {
            swap: format!(
                "UPDATE {table} SET checkpoint = $1 WHERE log_partition = {partition} AND checkpoint = $2"
            ),
            new: self.layout.checkpoint(batch.to),
            old: self.layout.checkpoint(batch.from),
            writes: rows.into_writes(),
        }
    }
}

/// One batch's transaction.
pub struct WritePlan {
    /// The compare-and-set statement, which takes the new checkpoint and the old. It changes no row if the stored
    /// checkpoint is not the old one.
    pub swap: String,
    pub new: String,
    pub old: String,
    pub writes: Vec<Write>,
}

fn declarations(schema: &Schema) -> String {
    let tables = TABLES.iter().map(|table| schema.create_table(table));
    tables.chain(VIEWS.iter().map(|view| schema.create_view(view))).collect()
}

fn indexes(schema: &Schema) -> String {
    TABLES.iter().map(|table| schema.create_indexes(table)).collect()
}
