//! What serving nodes use Redis for: reading an item's count, and adding up their rate limits.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tillroll_events::FlashCode;
use tillroll_projections::keys::units_left_key;

use super::{READY, Redis};
use crate::StoreError;

/// Then a limit's name, a window and a subject. It is a hash of each node's count, which makes a repeated write harmless.
const LIMITS: &str = "tillroll:limit";

#[derive(Clone)]
pub struct HotKeys(pub(in crate::read) Arc<Redis>);

impl HotKeys {
    /// Nothing if the item is not listed, or Redis is being rebuilt.
    pub async fn units_left(&self, code: &FlashCode) -> Result<Option<u64>, StoreError> {
        let redis = &*self.0;
        let keys = [READY, &units_left_key(code)].map(|key| redis.namespace.redis_key(key));
        let (ready, left): (Option<String>, Option<u64>) =
            redis.server.query(redis::cmd("MGET").arg(&keys)).await?;
        Ok(ready.and(left))
    }

    /// Stores this node's count for each window and subject, and returns what the other nodes have counted there.
    pub async fn swap_counts(
        &self,
        node: u64,
        limit: &str,
        counts: &[(i64, &impl Display, u32)],
        kept_for: Duration,
    ) -> Result<Vec<u32>, StoreError> {
        let (redis, mut calls) = (&*self.0, redis::pipe());
        calls.atomic();
        for (window, subject, own) in counts {
            let key = redis.namespace.redis_key(&format!("{LIMITS}:{limit}:{window}:{subject}"));
            calls
                .hset(&key, node, own)
                .ignore()
                .pexpire(&key, kept_for.as_millis() as i64)
                .ignore()
                .hvals(&key);
        }
        let by_node: Vec<Vec<u32>> = redis.server.query_all(&calls).await?;
        let totals = by_node.into_iter().map(|counts| counts.into_iter().fold(0, u32::saturating_add));
        Ok(totals.zip(counts).map(|(total, (.., own))| total.saturating_sub(*own)).collect())
    }
}
