//! The counters that serving nodes share through Redis: rate limits, and the outcomes of flash purchases. They are
//! not derived from the log, so losing them loses nothing that must be kept.

mod outcomes;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

pub use self::outcomes::{CountingSession, ItemOutcomes};
use crate::redis_client::RedisClient;
use crate::{Namespace, Storage, StoreError};

/// The key prefix, followed by a limit's name, a window and a subject. Each key is a hash with one count for each node,
/// so a repeated write is harmless.
const LIMITS: &str = "tillroll:limit";

#[derive(Clone)]
pub struct SharedCounters {
    client: Arc<RedisClient>,
    namespace: Namespace,
}

impl SharedCounters {
    /// Returns `None` for an embedded shop, which has only one node. The connection is made on first use.
    pub fn open(storage: &Storage) -> Result<Option<Self>, StoreError> {
        let Storage::Kafka { redis_url, namespace, .. } = storage else { return Ok(None) };
        Ok(Some(Self { client: Arc::new(RedisClient::new(redis_url)?), namespace: namespace.clone() }))
    }

    /// Stores this node's count for each window and subject, and returns what the other nodes have counted there.
    pub async fn exchange_counts(
        &self,
        node: u64,
        limit: &str,
        counts: &[(i64, &impl Display, u32)],
        kept_for: Duration,
    ) -> Result<Vec<u32>, StoreError> {
        let mut calls = redis::pipe();
        calls.atomic();
        for (window, subject, own) in counts {
            let key = self.namespace.redis_key(&format!("{LIMITS}:{limit}:{window}:{subject}"));
            calls
                .hset(&key, node, own)
                .ignore()
                .pexpire(&key, kept_for.as_millis() as i64)
                .ignore()
                .hvals(&key);
        }
        let by_node: Vec<Vec<u32>> = self.client.query_all(&calls).await?;
        let totals = by_node.into_iter().map(|counts| counts.into_iter().fold(0, u32::saturating_add));
        Ok(totals.zip(counts).map(|(total, (.., own))| total.saturating_sub(*own)).collect())
    }
}
