//! The SQL read models of an embedded shop.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use tillroll_events::log::Cursor;
use tillroll_projections::sql::{Dialect, Kind, Schema, Select, VIEWS, Value, Write};

use super::database::{CHECKPOINTS, Database, ResultRows, RowVisitor, SqlCatalog};
use super::feed::Batch;
use super::store::{ReadModelStore, StoreStatus, is_caught_up};
use crate::StoreError;
use crate::sqlite::{MayLose, SharedConnection};

pub struct Sqlite {
    /// The live file's path, even in a rebuild's store.
    path: String,
    catalog: SqlCatalog,
    writing: SharedConnection,
    reading: SharedConnection,
    /// A rebuild fills a temporary database, and copies it into the live file once caught up.
    is_rebuild: bool,
}

impl Sqlite {
    pub fn open(data_dir: &Path, partitions: u16) -> Result<Self, StoreError> {
        let file = data_dir.join("read-models.sqlite");
        let path = file.to_string_lossy().into_owned();
        let catalog = SqlCatalog::new(Schema { dialect: Dialect::Sqlite, name: "main".into() }, partitions);
        Ok(Self { writing: connect(&file)?, reading: connect(&file)?, path, catalog, is_rebuild: false })
    }

    /// Runs the work in one transaction, away from the threads that serve requests.
    async fn transact<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared =
            if matches!(behavior, TransactionBehavior::Deferred) { &self.reading } else { &self.writing };
        let in_transaction = move |connection: &mut Connection| {
            let transaction = connection.transaction_with_behavior(behavior)?;
            let outcome = work(&transaction)?;
            transaction.commit().map(|()| outcome)
        };
        shared.run(in_transaction).await
    }

    /// Copies the rebuilt tables into the live file. Lists keep reading the old tables until the copy commits.
    async fn replace_live(&self) -> Result<(), StoreError> {
        self.writing.call(|connection| connection.execute("ATTACH ?1 AS live", [&self.path]))?;
        let live = self.catalog.named("live".into());
        let copy = |table| format!("INSERT OR REPLACE INTO live.\"{table}\" SELECT * FROM main.\"{table}\";");
        let script =
            live.create_all() + &SqlCatalog::tables().map(copy).collect::<String>() + &live.create_indexes();
        self.transact(TransactionBehavior::Immediate, move |connection| {
            drop_tables_named_as_views(connection, &live.schema)?;
            connection.execute_batch(&script)
        })
        .await
    }
}

#[async_trait]
impl ReadModelStore for Sqlite {
    async fn status(&self) -> Result<StoreStatus, StoreError> {
        Ok(self.read(Vec::new()).await?.0)
    }

    async fn create(&self) -> Result<(), StoreError> {
        let indexes = if self.is_rebuild { String::new() } else { self.catalog.create_indexes() };
        let (script, schema) = (self.catalog.create_all() + &indexes, self.schema().clone());
        self.transact(TransactionBehavior::Immediate, move |connection| {
            if present(connection)?.is_some() {
                return Ok(());
            }
            drop_tables_named_as_views(connection, &schema)?;
            connection.execute_batch(&script)
        })
        .await
    }

    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let (plan, schema) = (self.catalog.plan(batch), self.schema().clone());
        self.transact(TransactionBehavior::Immediate, move |connection| {
            if connection.prepare_cached(&plan.swap)?.execute([plan.new, plan.old])? == 0 {
                return Ok(false);
            }
            write_all(connection, &schema, &plan.writes).map(|()| true)
        })
        .await
    }

    async fn finish_round(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        let is_done = is_caught_up(reached, ends);
        if is_done && self.is_rebuild {
            self.replace_live().await?;
        }
        Ok(is_done)
    }

    async fn begin_rebuild(self: Arc<Self>) -> Result<Arc<dyn ReadModelStore>, StoreError> {
        // An empty path opens a temporary database, which SQLite deletes when it is closed.
        let temporary = connect(Path::new(""))?;
        let (path, catalog) = (self.path.clone(), self.catalog.clone());
        Ok(Arc::new(Self { path, catalog, writing: temporary.clone(), reading: temporary, is_rebuild: true }))
    }
}

#[async_trait]
impl Database for Sqlite {
    fn schema(&self) -> &Schema {
        &self.catalog.schema
    }

    async fn read(&self, selects: Vec<Select>) -> Result<(StoreStatus, Vec<ResultRows>), StoreError> {
        let catalog = self.catalog.clone();
        self.transact(TransactionBehavior::Deferred, move |connection| {
            let mut results = vec![Vec::new(); selects.len()];
            let found = scan(connection, &catalog, &selects, &mut |number, row| results[number].push(row))?;
            Ok((found, results))
        })
        .await
    }

    async fn scan(&self, selects: &[Select], visit: RowVisitor<'_>) -> Result<StoreStatus, StoreError> {
        self.reading.call(|connection| scan(&*connection.transaction()?, &self.catalog, selects, visit))
    }
}

fn scan(
    connection: &Connection,
    catalog: &SqlCatalog,
    selects: &[Select],
    visit: RowVisitor,
) -> rusqlite::Result<StoreStatus> {
    let Some(present) = present(connection)? else { return Ok(StoreStatus::Missing) };
    let found = catalog.status_from(&present, &texts(connection, &catalog.select_checkpoints())?);
    if matches!(found, StoreStatus::At(_)) {
        for (number, select) in selects.iter().enumerate() {
            for_each_row(connection, select, |row| visit(number, row))?;
        }
    }
    Ok(found)
}

pub fn write_all(connection: &Connection, schema: &Schema, writes: &[Write]) -> rusqlite::Result<()> {
    for write in writes {
        let mut statement = connection.prepare_cached(&schema.write(write))?;
        for row in &write.rows {
            statement.execute(params_from_iter(row.iter().map(Parameter)))?;
        }
    }
    Ok(())
}

/// The last transactions may be lost, because the log supplies them again.
fn connect(file: &Path) -> Result<SharedConnection, StoreError> {
    SharedConnection::open(file, MayLose::LastTransactions)
}

/// Returns the names of the tables and views, if the checkpoints are among them. `Connection::table_exists` is not
/// used, because its cache misses another connection's `DROP`.
fn present(connection: &Connection) -> rusqlite::Result<Option<Vec<String>>> {
    let names = texts(connection, "SELECT name FROM sqlite_schema WHERE type <> 'index'")?;
    Ok(names.iter().any(|name| name == CHECKPOINTS).then_some(names))
}

/// An earlier release may have had a table where this one has a view, and `DROP VIEW` refuses a table.
fn drop_tables_named_as_views(connection: &Connection, schema: &Schema) -> rusqlite::Result<()> {
    let sql = format!("SELECT name FROM {} WHERE type = 'table'", schema.qualified("sqlite_schema"));
    let tables = texts(connection, &sql)?;
    let mut outdated = tables.iter().filter(|name| VIEWS.iter().any(|view| view.name == *name));
    outdated.try_for_each(|name| connection.execute_batch(&format!("DROP TABLE {}", schema.qualified(name))))
}

fn texts(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<String>> {
    connection.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect()
}

pub fn for_each_row(
    connection: &Connection,
    select: &Select,
    mut visit: impl FnMut(Vec<Value>),
) -> rusqlite::Result<()> {
    let read = |row: &rusqlite::Row| {
        select
            .kinds
            .iter()
            .enumerate()
            .map(|(index, kind)| Ok(from_sql(*kind, row.get_ref(index)?)))
            .collect()
    };
    let parameters = params_from_iter(select.parameters.iter().map(Parameter));
    connection.prepare(&select.sql)?.query_map(parameters, read)?.try_for_each(|row| row.map(&mut visit))
}

pub struct Parameter<'a>(pub &'a Value);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, index: Assign) -> rusqlite::Result<()> {
        match self.0 {
            Value::Null => ValueRef::Null.to_sql(index),
            Value::Integer(number) => number.to_sql(index),
            Value::Text(text) => text.to_sql(index),
            Value::Boolean(flag) => flag.to_sql(index),
            // Always with milliseconds, so that times sort as text.
            Value::Time(instant) => format!("{instant:.3}").to_sql(index),
        }
    }
}

/// A value that does not fit its kind is returned as it is, for `verify` to show.
fn from_sql(kind: Kind, stored: ValueRef) -> Value {
    match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(flag @ (0 | 1)) if kind == Kind::Boolean => Value::Boolean(flag == 1),
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Text(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            let text = String::from_utf8_lossy(bytes).into_owned();
            let instant = (kind == Kind::Time).then(|| text.parse().ok()).flatten();
            instant.map_or(Value::Text(text), Value::Time)
        }
    }
}
