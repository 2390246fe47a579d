//! The keys in Redis. Every step is one Lua script, and so atomic.

mod hot;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, FromRedisValue, RedisResult, Script, ScriptInvocation, TlsCertificates};
use tillroll_events::log::Cursor;
use tillroll_projections::keys::{FAMILIES, Keys, REVISION, Slot, StoredKey};

pub use self::hot::HotKeys;
use super::feed::Batch;
use super::store::{Found, Layout, Store};
use crate::{Namespace, StoreError, tls};

/// A list of each partition's checkpoint.
const CHECKPOINTS: &str = "tillroll:checkpoints";
const READY: &str = "ready";

static RESET: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("reset.lua")));
static WRITE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("write.lua")));
static MARK_READY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("mark_ready.lua")));
static SNAPSHOT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("snapshot.lua")));

pub struct Redis {
    connection: ConnectionManager,
    /// Without the password.
    address: String,
    namespace: Namespace,
    layout: Layout,
    partitions: u16,
}

/// A key's name, its type, and its members and values in turn. Someone else may have written any bytes.
type RawKey = (Vec<u8>, String, Vec<Vec<u8>>);

/// A `rediss://` URL may name a file of CAs, to be trusted instead of the system's.
fn client(url: &str) -> Result<Client, StoreError> {
    let client = match tls::take_parameter(url, "ssl_ca_certs") {
        (url, None) => Client::open(url),
        (url, Some(path)) => {
            let root_cert = Some(tls::read_ca_file(path.as_ref())?);
            Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })
        }
    };
    client.map_err(|error| StoreError::Unfit(format!("the Redis URL cannot be used: {error}")))
}

impl Redis {
    pub async fn open(url: &str, namespace: &Namespace, partitions: u16) -> Result<Self, StoreError> {
        let client = client(url)?;
        let address = client.get_connection_info().addr().to_string();
        // The projector tries again by itself, and a server that is starting must fail quickly.
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(Duration::from_secs(5)))
            .set_response_timeout(Some(Duration::from_secs(30)));
        let connection = ConnectionManager::new_with_config(client, config).await;
        let connection = connection.map_err(|error| StoreError::unavailable("Redis", &address, &error))?;
        let layout = Layout::of(&format!("{REVISION} {FAMILIES:?}"));
        let redis = Self { connection, address, namespace: namespace.clone(), layout, partitions };
        // A missing password shows only when a command is sent.
        redis.explain(redis::cmd("PING").exec_async(&mut redis.connection.clone()).await)?;
        Ok(redis)
    }

    /// The checkpoints and all of our keys, at one instant.
    pub async fn snapshot(&self) -> Result<(Found, Vec<StoredKey>), StoreError> {
        let (checkpoints, keys): (Vec<String>, Vec<RawKey>) =
            self.run(self.call(&SNAPSHOT).arg(self.patterns())).await?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let prefix = self.namespace.redis_key("");
        let read = |(name, shape, items): RawKey| StoredKey {
            key: text(name.strip_prefix(prefix.as_bytes()).unwrap_or(&name)),
            shape,
            members: items.chunks_exact(2).map(|pair| (text(&pair[0]), text(&pair[1]))).collect(),
        };
        Ok((self.judge(&checkpoints), keys.into_iter().map(read).collect()))
    }

    /// Makes the changes as the batch's, unless its partition's checkpoint has moved.
    pub async fn apply(
        &self,
        batch: &Batch,
        changes: impl Iterator<Item = (Slot, Option<String>)>,
    ) -> Result<bool, StoreError> {
        let mut call = self.call(&WRITE);
        call.arg(batch.partition)
            .arg(self.layout.checkpoint(batch.from))
            .arg(self.layout.checkpoint(batch.to));
        for (slot, value) in changes {
            let action = if value.is_some() { "put" } else { "remove" };
            call.key(self.namespace.redis_key(&slot.key));
            call.arg(slot.shape.as_str()).arg(action).arg(slot.member).arg(value.unwrap_or_default());
        }
        self.run(&call).await
    }

    fn judge(&self, checkpoints: &[String]) -> Found {
        if checkpoints.is_empty() { Found::Nothing } else { self.layout.read(checkpoints) }
    }

    fn patterns(&self) -> Vec<String> {
        FAMILIES.iter().map(|family| self.namespace.redis_key(family.pattern)).collect()
    }

    async fn reset(&self, even_if_present: bool) -> Result<(), StoreError> {
        let start = self.layout.checkpoint(Cursor::default());
        self.run(self.call(&RESET).arg(even_if_present).arg(self.partitions).arg(start).arg(self.patterns()))
            .await
    }

    /// Every script gets the same two keys.
    fn call(&self, script: &'static Script) -> ScriptInvocation<'static> {
        script.key([CHECKPOINTS, READY].map(|key| self.namespace.redis_key(key)).as_slice())
    }

    async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        self.explain(call.invoke_async(&mut self.connection.clone()).await)
    }

    fn explain<T>(&self, outcome: RedisResult<T>) -> Result<T, StoreError> {
        outcome.map_err(|error| StoreError::unavailable("Redis", &self.address, &error))
    }
}

#[async_trait]
impl Store for Redis {
    async fn look(&self) -> Result<Found, StoreError> {
        let all = redis::Cmd::lrange(self.namespace.redis_key(CHECKPOINTS), 0, -1);
        let checkpoints: Vec<String> = self.explain(all.query_async(&mut self.connection.clone()).await)?;
        Ok(self.judge(&checkpoints))
    }

    async fn create(&self) -> Result<(), StoreError> {
        self.reset(false).await
    }

    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let mut keys = Keys::default();
        batch.entries().for_each(|(_, entry)| keys.record(entry));
        self.apply(batch, keys.into_changes()).await
    }

    async fn conclude(&self, _: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        self.run(self.call(&MARK_READY).arg(ends)).await
    }

    async fn start_over(self: Arc<Self>) -> Result<Arc<dyn Store>, StoreError> {
        self.reset(true).await?;
        Ok(self)
    }
}
