//! Converts values to and from PostgreSQL's types.

use std::io::Cursor;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use deadpool_postgres::Transaction;
use futures_util::{SinkExt, TryStreamExt};
use tillroll_events::Timestamp;
use tillroll_projections::sql::{Kind, Select, Value, Write};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Error, Row};

/// The signature of `COPY`'s binary format, no flags, and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// PostgreSQL counts time from the year 2000.
const EPOCH_MS: i64 = 946_684_800_000;

type Parameter<'a> = Box<dyn ToSql + Send + Sync + 'a>;

/// Sends an array for each column, so that a thousand rows cost one statement.
pub async fn write(transaction: &Transaction<'_>, sql: &str, write: &Write) -> Result<u64, Error> {
    let array = |(index, kind)| array(kind, write.rows.iter().map(|row| &row[index]));
    let arrays: Vec<_> = write.columns().iter().map(|column| column.kind).enumerate().map(array).collect();
    transaction.execute(&transaction.prepare_cached(sql).await?, &borrowed(&arrays)).await
}

/// The rows are encoded here and sent at once, because the driver's writer makes a system call for each 4 kB.
pub async fn copy(transaction: &Transaction<'_>, sql: &str, write: &Write) -> Result<u64, Error> {
    let mut bytes = Vec::with_capacity(write.rows.len() * 256);
    bytes.extend_from_slice(COPY_HEADER);
    for row in &write.rows {
        bytes.extend_from_slice(&(row.len() as i16).to_be_bytes());
        row.iter().for_each(|value| encode(value, &mut bytes));
    }
    bytes.extend_from_slice(&(-1_i16).to_be_bytes());
    let mut sink = pin!(transaction.copy_in(&transaction.prepare_cached(sql).await?).await?);
    sink.feed(Cursor::new(bytes)).await?;
    sink.finish().await
}

fn encode(value: &Value, bytes: &mut Vec<u8>) {
    let mut field = |content: &[u8]| {
        bytes.extend_from_slice(&(content.len() as i32).to_be_bytes());
        bytes.extend_from_slice(content);
    };
    match value {
        Value::Null => bytes.extend_from_slice(&(-1_i32).to_be_bytes()),
        Value::Integer(number) => field(&number.to_be_bytes()),
        Value::Text(text) => field(text.as_bytes()),
        Value::Boolean(flag) => field(&[u8::from(*flag)]),
        Value::Time(instant) => field(&((instant.ms() - EPOCH_MS) * 1_000).to_be_bytes()),
    }
}

pub async fn for_each_row(
    transaction: &Transaction<'_>,
    select: &Select,
    mut visit: impl FnMut(Vec<Value>),
) -> Result<(), Error> {
    let parameters: Vec<_> = select.parameters.iter().map(scalar).collect();
    let mut rows = pin!(transaction.query_raw(&select.sql, borrowed(&parameters)).await?);
    while let Some(row) = rows.try_next().await? {
        let values = select.kinds.iter().enumerate().map(|(index, kind)| read(&row, index, *kind));
        visit(values.collect::<Result<_, _>>()?);
    }
    Ok(())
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

fn read(row: &Row, index: usize, kind: Kind) -> Result<Value, Error> {
    let value = match kind {
        Kind::Integer => row.try_get::<_, Option<_>>(index)?.map(Value::Integer),
        Kind::Text | Kind::Json => row.try_get::<_, Option<_>>(index)?.map(Value::Text),
        Kind::Boolean => row.try_get::<_, Option<_>>(index)?.map(Value::Boolean),
        Kind::Time => row.try_get::<_, Option<_>>(index)?.map(timestamp).map(Value::Time),
    };
    Ok(value.unwrap_or(Value::Null))
}

fn system_time(instant: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + instant.since(Timestamp::MIN)
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::MIN + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO)
}
