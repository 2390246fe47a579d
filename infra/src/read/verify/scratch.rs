//! A temporary SQLite file for everything that grows with the number of orders: the rows that were found, the rows that
//! the log says are due, and the audit's facts.

use rusqlite::{Connection, params_from_iter};
use tillroll_projections::sql::{Column, Dialect, Kind, Rows, Schema, Select, TABLES, Table, Value};
use tillroll_projections::{Audit, DeferredEvent};

use crate::read::database::ResultRows;
use crate::read::sqlite::{Parameter, for_each_row, write_all};
use crate::{Progress, StoreError};

/// The file has no name, so SQLite deletes it however the process ends. Nothing in it is ever committed.
const SETTINGS: &str = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768; BEGIN;
    CREATE TABLE facts (subject TEXT NOT NULL, fact BLOB NOT NULL);";
/// The limit is for each table, so that a table that is all wrong does not fill the memory or the screen.
const MAX_ROWS_REPORTED: usize = 1_000;
const FACTS_PER_REVIEW: usize = 20_000;

pub struct ScratchDb {
    connection: Connection,
    schema: Schema,
    /// For each table, the statement that inserts a row that was found.
    inserts: Vec<String>,
    deferred_events: u64,
}

impl ScratchDb {
    pub fn new() -> Result<Self, StoreError> {
        let schema = Schema { dialect: Dialect::Sqlite, name: "main".into() };
        let (mut script, mut inserts) = (SETTINGS.to_owned(), Vec::new());
        for table @ Table { name, columns, .. } in TABLES {
            script += &schema.create_table(table);
            // The copy has no constraints, because rows that were altered by hand may break them.
            script += &format!("CREATE TABLE found_{name} AS SELECT * FROM {name};");
            inserts
                .push(format!("INSERT INTO found_{name} VALUES ({})", vec!["?"; columns.len()].join(", ")));
        }
        let connection = Connection::open("").map_err(failed)?;
        connection.set_prepared_statement_cache_capacity(256);
        connection.execute_batch(&script).map_err(failed)?;
        Ok(Self { connection, schema, inserts, deferred_events: 0 })
    }

    /// `table` is an index into [`TABLES`].
    pub fn add_found_row(&mut self, table: usize, row: &[Value]) -> Result<(), StoreError> {
        let mut insert = self.connection.prepare_cached(&self.inserts[table]).map_err(failed)?;
        insert.execute(params_from_iter(row.iter().map(Parameter))).map(drop).map_err(failed)
    }

    pub fn add_expected_rows(&mut self, rows: Rows) -> Result<(), StoreError> {
        write_all(&self.connection, &self.schema, &rows.into_writes()).map_err(failed)
    }

    pub fn take_deferred_events(&mut self, audit: &mut Audit) -> Result<(), StoreError> {
        let mut insert = self.connection.prepare_cached("INSERT INTO facts VALUES (?, ?)").map_err(failed)?;
        let mut bytes = Vec::new();
        for (subject, deferred) in audit.take_deferred_events() {
            bytes.clear();
            serde_json::to_writer(&mut bytes, &deferred).map_err(failed)?;
            insert.execute((subject, &bytes)).map_err(failed)?;
            self.deferred_events += 1;
        }
        Ok(())
    }

    /// Passes the stored facts back to the audit, in batches that never split one subject's facts.
    pub fn review(&mut self, audit: &mut Audit, progress: &Progress) -> Result<(), StoreError> {
        self.take_deferred_events(audit)?;
        progress.begin("auditing the orders", self.deferred_events);
        self.connection.execute_batch("CREATE INDEX subjects ON facts (subject)").map_err(failed)?;
        let sql = "SELECT subject, fact FROM facts ORDER BY subject, rowid";
        let mut select = self.connection.prepare(sql).map_err(failed)?;
        let mut rows = select.query([]).map_err(failed)?;
        let (mut deferred_events, mut last) = (Vec::<DeferredEvent>::new(), String::new());
        while let Some(row) = rows.next().map_err(failed)? {
            let (subject, bytes): (String, Vec<u8>) = row.try_into().map_err(failed)?;
            if deferred_events.len() >= FACTS_PER_REVIEW && subject != last {
                audit.review(deferred_events.drain(..));
            }
            deferred_events.push(serde_json::from_slice(&bytes).map_err(failed)?);
            last = subject;
            progress.advance(1);
        }
        audit.review(deferred_events);
        Ok(())
    }

    /// Describes how the rows found differ from those that are due.
    pub fn differences(&self, table: &Table, progress: &Progress) -> Result<Vec<String>, StoreError> {
        let Table { name, columns, .. } = table;
        let (found, due) = (self.count(&format!("found_{name}"))?, self.count(name)?);
        let (found_key, due_key) = (names("found", table.key()), names("due", table.key()));
        let unequal = self.select(
            format!(
                "SELECT found.*, due.* FROM found_{name} AS found LEFT JOIN {name} AS due
                 ON ({found_key}) = ({due_key}) WHERE ({}) IS NOT ({})",
                names("found", columns),
                names("due", columns),
            ),
            columns.iter().chain(*columns).map(|column| column.kind),
        )?;
        progress.advance(found);
        if unequal.is_empty() && found == due {
            return Ok(Vec::new());
        }
        let missing = self.select(
            format!(
                "SELECT {due_key} FROM {name} AS due EXCEPT SELECT {found_key} FROM found_{name} AS found"
            ),
            table.key().iter().map(|column| column.kind),
        )?;
        let mut differences: Vec<_> = unequal.iter().flat_map(|pair| describe(table, pair)).collect();
        differences.extend(missing.iter().map(|key| format!("{} is missing", table.name_of(key))));
        if differences.is_empty() || unequal.len().max(missing.len()) == MAX_ROWS_REPORTED {
            differences
                .push(format!("{name} differs in rows not named here: it has {found}, and the log {due}"));
        }
        Ok(differences)
    }

    fn count(&self, table: &str) -> Result<u64, StoreError> {
        let count = self.connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
        count.map(i64::unsigned_abs).map_err(failed)
    }

    fn select(&self, sql: String, kinds: impl Iterator<Item = Kind>) -> Result<ResultRows, StoreError> {
        let select = Select {
            sql: format!("{sql} LIMIT {MAX_ROWS_REPORTED}"),
            parameters: Vec::new(),
            kinds: kinds.collect(),
        };
        let mut rows = Vec::new();
        for_each_row(&self.connection, &select, |row| rows.push(row)).map_err(failed)?;
        Ok(rows)
    }
}

/// `pair` is the row found, followed by the row that is due, or by nulls if there is none.
fn describe(table: &Table, pair: &[Value]) -> Vec<String> {
    let ((found, due), name) = (pair.split_at(table.columns.len()), table.name_of(pair));
    if due[0] == Value::Null {
        return vec![format!("{name} is not in the log")];
    }
    let altered = table.columns.iter().zip(found.iter().zip(due)).filter(|(_, (found, due))| found != due);
    altered.map(|(column, (found, due))| format!("{name} has {} = {found}, not {due}", column.name)).collect()
}

fn names(table: &str, columns: &[Column]) -> String {
    Vec::from_iter(columns.iter().map(|column| format!("{table}.\"{}\"", column.name))).join(", ")
}

fn failed(cause: impl std::error::Error) -> StoreError {
    StoreError::unavailable("verify's scratch file", "$TMPDIR or /var/tmp", &cause)
}
