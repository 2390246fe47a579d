//! Values on their way to and from PostgreSQL.

use std::time::{Duration, SystemTime};

use deadpool_postgres::Transaction;
use tillroll_events::Timestamp;
use tillroll_projections::sql::{Kind, Select, Value, Write};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

use crate::read::database::Selected;

type Parameter<'a> = Box<dyn ToSql + Send + Sync + 'a>;

/// Sends an array for each column, so that a thousand rows cost one statement.
pub async fn write(transaction: &Transaction<'_>, sql: &str, write: &Write) -> Result<u64, Error> {
    let array = |(place, kind)| array(kind, write.rows.iter().map(|row| &row[place]));
    let arrays: Vec<_> = write.columns().iter().map(|column| column.kind).enumerate().map(array).collect();
    transaction.execute(&transaction.prepare_cached(sql).await?, &borrowed(&arrays)).await
}

pub async fn select(transaction: &Transaction<'_>, select: &Select) -> Result<Selected, Error> {
    let parameters: Vec<_> = select.parameters.iter().map(scalar).collect();
    let rows = transaction.query(&select.sql, &borrowed(&parameters)).await?;
    let read_row =
        |row| select.kinds.iter().enumerate().map(|(place, kind)| read(row, place, *kind)).collect();
    rows.iter().map(read_row).collect()
}

pub fn texts(rows: &[Row]) -> Result<Vec<String>, Error> {
    rows.iter().map(|row| row.try_get(0)).collect()
}

fn borrowed<'a>(parameters: &'a [Parameter]) -> Vec<&'a (dyn ToSql + Sync)> {
    parameters.iter().map(|parameter| &**parameter as _).collect()
}

fn array<'a>(kind: Kind, values: impl Iterator<Item = &'a Value>) -> Parameter<'a> {
    match kind {
        Kind::Integer => Box::new(Vec::from_iter(values.map(Value::as_integer))),
        Kind::Text | Kind::Json => Box::new(Vec::from_iter(values.map(Value::as_text))),
        Kind::Boolean => Box::new(Vec::from_iter(values.map(Value::as_boolean))),
        Kind::Time => Box::new(Vec::from_iter(values.map(|value| value.as_time().map(system_time)))),
    }
}

fn scalar(value: &Value) -> Parameter<'_> {
    match value {
        Value::Null => Box::new(None::<&str>),
        Value::Integer(number) => Box::new(number),
        Value::Text(text) => Box::new(text),
        Value::Boolean(flag) => Box::new(flag),
        Value::Time(instant) => Box::new(system_time(*instant)),
    }
}

fn read(row: &Row, place: usize, kind: Kind) -> Result<Value, Error> {
    let value = match kind {
        Kind::Integer => row.try_get::<_, Option<_>>(place)?.map(Value::Integer),
        Kind::Text | Kind::Json => row.try_get::<_, Option<_>>(place)?.map(Value::Text),
        Kind::Boolean => row.try_get::<_, Option<_>>(place)?.map(Value::Boolean),
        Kind::Time => row.try_get::<_, Option<_>>(place)?.map(timestamp).map(Value::Time),
    };
    Ok(value.unwrap_or(Value::Null))
}

fn system_time(instant: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + instant.since(Timestamp::MIN)
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::MIN + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO)
}
