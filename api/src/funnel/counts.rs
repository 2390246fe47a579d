//! An item's units left, for pages that poll: from this process, else from Redis, else from the owner.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::flash::GetFlashItem;
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{FlashCode, FlashItem, FlashItemId};
use tillroll_infra::Engine;
use tillroll_infra::read::UnitsLeftCache;

use super::cache::Cache;
use super::metrics::counters;
use crate::http::Cacheable;

const FRESH_FOR: Duration = Duration::from_millis(250);
const REDIS_TIMEOUT: Duration = Duration::from_millis(200);
const CAPACITY: usize = 20_000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FlashItemCount")]
pub struct UnitsLeft {
    id: FlashItemId,
    /// The units left. The count may be slightly out of date.
    left: u64,
}

pub struct UnitsLeftReader {
    engine: Engine,
    redis: Option<UnitsLeftCache>,
    cache: Cache<FlashItemId, Cacheable<UnitsLeft>>,
    /// Redis has an item's count under its code, which never changes.
    codes: Cache<FlashItemId, FlashCode>,
    from_redis: Counter,
    from_owner: Counter,
}

impl UnitsLeftReader {
    pub(super) fn new(engine: Engine, redis: Option<UnitsLeftCache>, registry: &mut Registry) -> Self {
        let help = "Counts that were not in this process's cache";
        let [from_redis, from_owner] = counters(registry, "count_loads", help, "source", ["redis", "owner"]);
        let (cache, codes) = (Cache::new(FRESH_FOR, CAPACITY), Cache::new(Duration::MAX, CAPACITY));
        Self { engine, redis, cache, codes, from_redis, from_owner }
    }

    pub async fn get(&self, item_id: FlashItemId) -> Result<Cacheable<UnitsLeft>, Refusal> {
        self.cache.get(item_id, self.load(item_id)).await
    }

    async fn load(&self, item_id: FlashItemId) -> Result<Cacheable<UnitsLeft>, Refusal> {
        let (left, source) = match self.ask_redis(item_id).await? {
            Some(left) => (left, &self.from_redis),
            None => (self.ask_owner(item_id).await?.counts.left, &self.from_owner),
        };
        source.inc();
        Ok(Cacheable::new(&UnitsLeft { id: item_id, left }, "public, max-age=1"))
    }

    async fn ask_redis(&self, item_id: FlashItemId) -> Result<Option<u64>, Refusal> {
        let Some(redis) = &self.redis else { return Ok(None) };
        let code = self.codes.get(item_id, async { Ok(self.ask_owner(item_id).await?.code) }).await?;
        let answer = tokio::time::timeout(REDIS_TIMEOUT, redis.units_left(&code)).await;
        Ok(answer.ok().and_then(Result::ok).flatten())
    }

    async fn ask_owner(&self, item_id: FlashItemId) -> Result<FlashItem, Refusal> {
        Saga::new(&self.engine, Caller::SYSTEM, None).query(GetFlashItem { item_id }).await
    }
}
