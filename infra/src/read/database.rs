//! What the PostgreSQL and SQLite read models have in common.

use async_trait::async_trait;
use tillroll_events::log::Cursor;
use tillroll_projections::sql::{Column, REVISION, Rows, Schema, Select, TABLES, VIEWS, Value, Write};

use super::feed::Batch;
use super::store::{Found, Layout, Store};
use crate::StoreError;

/// Every transaction locks this table before any other, so that no two can deadlock.
pub const CHECKPOINTS: &str = "checkpoints";

/// The rows that one statement returned.
pub type Selected = Vec<Vec<Value>>;

/// Takes a row, and the number of the statement that returned it.
pub type Visit<'a> = &'a mut (dyn FnMut(usize, Vec<Value>) + Send);

#[async_trait]
pub trait Database: Store {
    fn schema(&self) -> &Schema;

    /// Reads the checkpoints and, if they are fit, runs the statements, all at one instant.
    async fn read(&self, selects: Vec<Select>) -> Result<(Found, Vec<Selected>), StoreError>;

    /// Like [`Database::read`], a row at a time. It may block its thread.
    async fn scan(&self, selects: &[Select], visit: Visit<'_>) -> Result<Found, StoreError>;
}

/// The statements that make, drop and keep track of the tables in one schema.
#[derive(Clone)]
pub struct Catalogue {
    pub schema: Schema,
    layout: Layout,
    partitions: u16,
}

impl Catalogue {
    pub fn new(schema: Schema, partitions: u16) -> Self {
        let nameless = Schema { name: String::new(), ..schema };
        let layout = Layout::of(&format!("{REVISION} {} {}", declarations(&nameless), indexes(&nameless)));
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

    /// Takes tables of our names, with their columns. Our checkpoints vouch for them all, since another
    /// release's have other columns.
    pub fn foreign_among(present: &[(String, Vec<String>)]) -> Vec<&str> {
        if present
            .iter()
            .any(|(name, columns)| name == CHECKPOINTS && *columns == ["log_partition", "checkpoint"])
        {
            return Vec::new();
        }
        let is_ours = |name: &str, columns: &[String]| {
            let table = TABLES.iter().find(|table| table.name == name);
            // An upgrade adds columns at the end, so their order says nothing.
            let has = |column: &Column| columns.iter().any(|name| name == column.name);
            table.is_some_and(|table| table.columns.len() == columns.len() && table.columns.iter().all(has))
        };
        present.iter().filter(|(name, columns)| !is_ours(name, columns)).map(|(name, _)| &**name).collect()
    }

    pub fn checkpoints(&self) -> String {
        self.schema.qualified(CHECKPOINTS)
    }

    /// Drops whichever of ours exist. Without `CASCADE`, which would take other people's views along.
    fn drop_all(&self) -> String {
        let drop = |kind, name| format!("DROP {kind} IF EXISTS {};", self.schema.qualified(name));
        let views = VIEWS.iter().map(|view| drop("VIEW", view.name));
        let tables = TABLES.iter().map(|table| drop("TABLE", table.name));
        [drop("TABLE", CHECKPOINTS)].into_iter().chain(views).chain(tables).collect()
    }

    /// Replaces whichever of ours exist with empty ones, at the start of the log. They lack their indexes.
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

    /// Without rows, which makes the other tables unfit.
    pub fn create_checkpoints(&self) -> String {
        format!(
            "CREATE TABLE {} (log_partition integer PRIMARY KEY, checkpoint text NOT NULL);",
            self.checkpoints()
        )
    }

    /// Those that are lacking. Built after a load, they cost a fraction of what they do row by row.
    pub fn create_indexes(&self) -> String {
        indexes(&self.schema)
    }

    pub fn select_checkpoints(&self) -> String {
        format!("SELECT checkpoint FROM {} ORDER BY log_partition", self.checkpoints())
    }

    /// `present` names the tables and views in the schema.
    pub fn judge(&self, present: &[String], checkpoints: &[String]) -> Found {
        let is_whole = Self::tables_and_views().all(|name| present.iter().any(|found| found == name));
        match checkpoints {
            _ if !is_whole => Found::Unfit("a table or view is missing"),
            [] => Found::Unfit("its checkpoints are missing"),
            _ => self.layout.read(checkpoints),
        }
    }

    pub fn plan(&self, batch: &Batch) -> Plan {
        let mut rows = Rows::default();
        batch.entries().for_each(|(position, entry)| rows.record(position, entry));
        let (table, partition) = (self.checkpoints(), batch.partition);
        Plan {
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
pub struct Plan {
    /// Takes the new checkpoint and the old. It changes no row if the old one is not there.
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
