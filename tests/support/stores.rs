//! The read models and topics, reached directly, as an analyst or a careless operator would.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use redis::AsyncTypedCommands;
use rusqlite::types::Value as SqliteValue;
use serde_json::Value;
use tempfile::TempDir;
use tokio_postgres::SimpleQueryMessage;

use super::{Namespace, Process, Storage, WAIT_TIMEOUT, eventually, json_lines};

const READ_MODELS: &str = "read-models.sqlite";

/// Tables and their rows, or keys and their members.
pub type Snapshot = BTreeMap<String, Vec<String>>;

impl Storage {
    /// Waits until every read model has applied the whole log. This asks `verify`, which measures the lag on demand,
    /// because the lag metric is a sample that may be older than the last write.
    pub async fn wait_for_read_models(&self) {
        let models = if self.namespace().is_some() { 3 } else { 1 };
        let verify = async || self.run(&["verify"]).await.succeeded();
        eventually(verify, |report| report.matches(" lag 0").count() == models).await;
    }

    /// Runs one statement on the SQL read models. Each row is its columns joined by `|`.
    pub async fn sql(&self, statement: &str) -> anyhow::Result<Vec<String>> {
        match self {
            Self::Embedded(folder) => {
                let connection = open_sqlite(folder, READ_MODELS)?;
                let mut statement = connection.prepare(statement)?;
                let width = statement.column_count();
                let rows = statement.query_map([], |row| {
                    (0..width).map(|column| row.get(column).map(sqlite_text)).collect::<Result<Vec<_>, _>>()
                })?;
                rows.map(|row| Ok(row?.join("|"))).collect()
            }
            Self::Kafka(namespace) => {
                let messages = namespace.connect_to_postgres().await?.simple_query(statement).await?;
                let text = |message: &SimpleQueryMessage| {
                    let SimpleQueryMessage::Row(row) = message else { return None };
                    Some(
                        (0..row.len())
                            .map(|column| row.get(column).unwrap_or(""))
                            .collect::<Vec<_>>()
                            .join("|"),
                    )
                };
                Ok(messages.iter().filter_map(text).collect())
            }
        }
    }

    /// The rows of every table except the projector's checkpoints. The result is empty while the tables are missing
    /// during a rebuild.
    pub async fn sql_snapshot(&self) -> Snapshot {
        let snapshot = async {
            let mut snapshot = Snapshot::new();
            for table in self.tables().await?.into_iter().filter(|table| !table.contains("checkpoint")) {
                let mut rows = self.sql(&format!("SELECT * FROM {table}")).await?;
                rows.sort();
                snapshot.insert(table, rows);
            }
            anyhow::Ok(snapshot)
        };
        snapshot.await.unwrap_or_default()
    }

    pub async fn drop_sql(&self) {
        match self {
            Self::Embedded(folder) => {
                let tables = self.tables().await.unwrap();
                let drops: String = tables.iter().map(|table| format!("DROP TABLE {table};")).collect();
                open_sqlite(folder, READ_MODELS)
                    .unwrap()
                    .execute_batch(&format!("BEGIN IMMEDIATE; {drops} COMMIT"))
                    .unwrap();
            }
            Self::Kafka(namespace) => namespace.drop_schema().await.unwrap(),
        }
    }

    async fn tables(&self) -> anyhow::Result<Vec<String>> {
        self.sql(match self {
            Self::Embedded(_) => {
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            }
            Self::Kafka(_) => "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
        })
        .await
    }
}

/// Opens one of an embedded shop's files, which a server may be writing.
pub fn open_sqlite(folder: &TempDir, file: &str) -> rusqlite::Result<rusqlite::Connection> {
    let connection = rusqlite::Connection::open(folder.path().join(file))?;
    connection.busy_timeout(WAIT_TIMEOUT)?;
    Ok(connection)
}

fn sqlite_text(value: SqliteValue) -> String {
    match value {
        SqliteValue::Null => String::new(),
        SqliteValue::Integer(number) => number.to_string(),
        SqliteValue::Text(text) => text,
        other => format!("{other:?}"),
    }
}

impl Namespace {
    /// Reads a key. Keys are given without the namespace's prefix, here and in snapshots.
    pub async fn redis_get(&self, key: &str) -> Option<String> {
        self.connect_to_redis().await.unwrap().get(self.prefixed(key)).await.unwrap()
    }

    pub async fn redis_set(&self, key: &str, value: &str) {
        self.connect_to_redis().await.unwrap().set(self.prefixed(key), value).await.unwrap();
    }

    /// The fields of a hash, sorted.
    pub async fn redis_fields(&self, key: &str) -> Vec<String> {
        let mut fields = self.connect_to_redis().await.unwrap().hkeys(self.prefixed(key)).await.unwrap();
        fields.sort();
        fields
    }

    /// The members of a set, sorted.
    pub async fn redis_members(&self, key: &str) -> Vec<String> {
        let members = self.connect_to_redis().await.unwrap().smembers(self.prefixed(key)).await.unwrap();
        BTreeSet::from_iter(members).into_iter().collect()
    }

    /// The keys of flash sales and discounts. A list and a sorted set keep their order.
    pub async fn redis_snapshot(&self) -> Snapshot {
        let mut redis = self.connect_to_redis().await.unwrap();
        let mut snapshot = Snapshot::new();
        let mut keys = redis.keys(self.prefixed("seckill:*")).await.unwrap();
        keys.extend(redis.keys(self.prefixed("discount:*")).await.unwrap());
        for key in keys {
            let members = match redis.key_type(&key).await.unwrap() {
                redis::ValueType::List => redis.lrange(&key, 0, -1).await.unwrap(),
                redis::ValueType::Hash => {
                    let fields = BTreeMap::from_iter(redis.hgetall(&key).await.unwrap());
                    fields.iter().map(|(field, value)| format!("{field}={value}")).collect()
                }
                redis::ValueType::ZSet => {
                    let scored = redis.zrange_withscores(&key, 0, -1).await.unwrap();
                    scored.iter().map(|(member, score)| format!("{member}={score}")).collect()
                }
                _ => Vec::from_iter(redis.get(&key).await.unwrap()),
            };
            snapshot.insert(key[self.prefixed("").len()..].to_owned(), members);
        }
        snapshot
    }

    /// The events of a public topic.
    pub async fn read_topic(&self, topic: &str) -> Vec<Value> {
        json_lines(&self.consume(&format!("tillroll.{topic}"), "%s\n").await)
    }

    /// A topic from start to end, read by `kcat` with its default settings and printed in its `format`.
    pub async fn consume(&self, topic: &str, format: &str) -> String {
        let topic = format!("{}.{topic}", self.name);
        let mut kcat = Command::new("kcat");
        Process::run(kcat.args(["-C", "-b", &self.kafka, "-t", &topic, "-e", "-f", format])).await.succeeded()
    }

    fn prefixed(&self, key: &str) -> String {
        format!("{}:{key}", self.name)
    }
}
