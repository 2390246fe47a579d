//! The read models in Redis. Each batch is written atomically by one Lua script.

mod refill;
mod units_left;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use redis::{Script, ScriptInvocation};
use tillroll_events::Partition;
use tillroll_events::log::Cursor;
use tillroll_projections::keys::{FAMILIES, KeySlot, Keys, REVISION, StoredKey};

pub use self::units_left::UnitsLeftCache;
use super::feed::Batch;
use super::store::{LayoutVersion, ReadModelStore, StoreStatus};
use crate::redis_client::RedisClient;
use crate::{Namespace, StoreError};

/// A list of each partition's checkpoint.
const CHECKPOINTS: &str = "tillroll:checkpoints";
const READY: &str = "ready";
/// A value that changes whenever the store is emptied.
const GENERATION: &str = "tillroll:generation";
/// A hash that names every key that should exist, so that an eviction is noticed. See `index.lua`.
const INDEX: &str = "tillroll:keys";
/// How many keys one call handles before Redis serves other clients again.
const KEYS_PER_SCAN: usize = 500;

static RESET: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("reset.lua")));
static WRITE: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("index.lua"), include_str!("write.lua"))));
static MARK_READY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("mark_ready.lua")));
static READ: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("read.lua")));
static SWEEP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("sweep.lua")));

pub struct Redis {
    server: RedisClient,
    namespace: Namespace,
    layout: LayoutVersion,
    partitions: u16,
}

/// All of our keys. They are read a few at a time while a projector may be writing, so the status is taken both before
/// and after.
pub struct KeyDump {
    pub before: StoreStatus,
    pub after: StoreStatus,
    pub keys: Vec<StoredKey>,
}

/// Keys and values are read as bytes, because someone else may have written invalid text.
type Bytes = Vec<u8>;

impl Redis {
    pub fn new(url: &str, namespace: &Namespace, partitions: u16) -> Result<Self, StoreError> {
        let layout = LayoutVersion::of(&format!("{REVISION} {FAMILIES:?}"));
        Ok(Self { server: RedisClient::new(url)?, namespace: namespace.clone(), layout, partitions })
    }

    pub async fn check_connection(&self) -> Result<(), StoreError> {
        self.server.check_connection().await
    }

    /// Reads all of our keys, and starts again if the store is emptied meanwhile.
    pub async fn dump_keys(&self) -> Result<KeyDump, StoreError> {
        let generation = redis::Cmd::get(self.namespace.redis_key(GENERATION));
        loop {
            let first: Option<Bytes> = self.server.query(&generation).await?;
            let (before, keys, after) = (self.status().await?, self.read_all().await?, self.status().await?);
            let is_steady = matches!(before, StoreStatus::At(_)) == matches!(after, StoreStatus::At(_));
            if is_steady && self.server.query::<Option<Bytes>>(&generation).await? == first {
                return Ok(KeyDump { before, after, keys });
            }
        }
    }

    async fn read_all(&self) -> Result<Vec<StoredKey>, StoreError> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let prefix = self.namespace.redis_key("").len();
        // Keys are collected by name, because a scan may return one twice.
        let (mut keys, mut scan_cursor) = (BTreeMap::new(), Some(0));
        while let Some(names) = self.scan(&mut scan_cursor).await? {
            let found: Vec<(String, Vec<Bytes>)> = self.server.run(self.call(&READ).key(&names)).await?;
            for (name, (shape, items)) in
                names.into_iter().zip(found).filter(|(_, (shape, _))| shape != "none")
            {
                let members = items.chunks_exact(2).map(|pair| (text(&pair[0]), text(&pair[1]))).collect();
                let key = text(&name[prefix..]);
                keys.insert(name, StoredKey { key, shape, members });
            }
        }
        Ok(keys.into_values().collect())
    }

    /// Returns the next few of our keys, or `None` at the end. `scan_cursor` starts as `Some(0)`.
    async fn scan(&self, scan_cursor: &mut Option<u64>) -> Result<Option<Vec<Bytes>>, StoreError> {
        let prefix = self.namespace.redis_key("");
        let is_ours = |name: &Bytes| {
            name.strip_prefix(prefix.as_bytes())
                .is_some_and(|key| FAMILIES.iter().any(|family| family.has(key)))
        };
        while let Some(from) = *scan_cursor {
            let mut scan = redis::cmd("SCAN");
            scan.arg(from).arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(KEYS_PER_SCAN);
            let (next, mut names): (u64, Vec<Bytes>) = self.server.query(&scan).await?;
            *scan_cursor = Some(next).filter(|next| *next != 0);
            names.retain(is_ours);
            if !names.is_empty() {
                return Ok(Some(names));
            }
        }
        Ok(None)
    }

    /// Applies a batch's changes. Returns false, and changes nothing, if the partition's checkpoint has moved.
    pub async fn apply(
        &self,
        batch: &Batch,
        changes: impl Iterator<Item = (KeySlot, Option<String>)>,
    ) -> Result<bool, StoreError> {
        self.apply_between(batch.partition, batch.from, batch.to, changes).await
    }

    async fn apply_between(
        &self,
        partition: Partition,
        from: Cursor,
        to: Cursor,
        changes: impl Iterator<Item = (KeySlot, Option<String>)>,
    ) -> Result<bool, StoreError> {
        let mut call = self.call(&WRITE);
        call.arg(partition).arg(self.layout.checkpoint(from)).arg(self.layout.checkpoint(to));
        for (slot, value) in changes {
            let action = if value.is_some() { "put" } else { "remove" };
            call.key(self.namespace.redis_key(&slot.key));
            call.arg(slot.shape.as_str()).arg(action).arg(slot.member).arg(value.unwrap_or_default());
        }
        self.server.run(&call).await
    }

    /// Deletes our keys a few at a time, and puts each partition's checkpoint at the start of the log.
    async fn reset(&self, even_if_present: bool) -> Result<(), StoreError> {
        let fresh = rand::random::<u64>();
        let begun: Option<Bytes> = self.server.run(self.call(&RESET).arg(even_if_present).arg(fresh)).await?;
        let Some(generation) = begun else { return Ok(()) };
        let mut scan_cursor = Some(0);
        while let Some(names) = self.scan(&mut scan_cursor).await? {
            if !self.server.run::<bool>(self.call(&SWEEP).key(names).arg(&generation)).await? {
                return Ok(());
            }
        }
        let starts = vec![self.layout.checkpoint(Cursor::default()); self.partitions.into()];
        self.server.run(self.call(&SWEEP).arg(&generation).arg(starts)).await
    }

    /// Every script gets the same four keys first.
    fn call(&self, script: &'static Script) -> ScriptInvocation<'static> {
        script
            .key([CHECKPOINTS, READY, GENERATION, INDEX].map(|key| self.namespace.redis_key(key)).as_slice())
    }
}

#[async_trait]
impl ReadModelStore for Redis {
    async fn status(&self) -> Result<StoreStatus, StoreError> {
        let [list, index] = [CHECKPOINTS, INDEX].map(|key| self.namespace.redis_key(key));
        let (checkpoints, has_index): (Vec<String>, bool) =
            self.server.query_all(redis::pipe().atomic().lrange(list, 0, -1).hexists(index, "")).await?;
        Ok(match self.layout.read(&checkpoints) {
            _ if checkpoints.is_empty() => StoreStatus::Missing,
            StoreStatus::At(_) if !has_index => {
                StoreStatus::NeedsRebuild("Redis has evicted the index of its keys")
            }
            found => found,
        })
    }

    async fn create(&self) -> Result<(), StoreError> {
        self.reset(false).await
    }

    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let mut keys = Keys::default();
        batch.entries().for_each(|(_, entry)| keys.record(entry));
        self.apply(batch, keys.into_changes()).await
    }

    /// The delay is short, because storefronts show these counters, and a flash sale rewrites only a few keys.
    fn max_batch_delay(&self) -> Duration {
        Duration::from_millis(100)
    }

    async fn finish_round(&self, _: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        self.server.run(self.call(&MARK_READY).arg(ends)).await
    }

    async fn begin_rebuild(self: Arc<Self>) -> Result<Arc<dyn ReadModelStore>, StoreError> {
        self.reset(true).await?;
        Ok(self)
    }
}
