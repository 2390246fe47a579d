//! The counts of each flash item's purchase outcomes, which serving nodes pool in Redis.

use std::collections::BTreeMap;
use std::time::Duration;

use tillroll_events::{FlashItemId, Timestamp};

use super::SharedCounters;
use crate::StoreError;

/// The key prefix, followed by an item's id. Each key is a hash of each node's own counts, so a repeated write is
/// harmless.
const OUTCOMES: &str = "tillroll:outcomes";
/// When the first node began to count.
const SINCE: &str = "tillroll:outcomes:since";
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// One node's period of counting, which ends when it restarts or resets its counts.
#[derive(Clone, Copy, PartialEq)]
pub struct CountingSession {
    pub id: u64,
    pub since: Timestamp,
}

/// An item, and how often each outcome has happened to it.
pub type ItemOutcomes = (FlashItemId, Vec<(&'static str, u64)>);

impl SharedCounters {
    pub async fn store_outcomes(
        &self,
        session: CountingSession,
        items: &[ItemOutcomes],
    ) -> Result<(), StoreError> {
        let mut calls = self.begin_counting(session);
        for (item_id, outcomes) in items {
            let key = self.outcomes_key(*item_id);
            let field = |(outcome, count): &(&str, u64)| (format!("{}:{outcome}", session.id), *count);
            calls.hset_multiple(&key, &Vec::from_iter(outcomes.iter().map(field))).ignore();
            calls.expire(&key, KEPT_FOR.as_secs() as i64).ignore();
        }
        self.client.query_all(&calls).await
    }

    /// Returns when counting began, and these items' sums over every session but this one.
    pub async fn others_outcomes(
        &self,
        session: CountingSession,
        item_ids: &[FlashItemId],
    ) -> Result<(Timestamp, BTreeMap<String, u64>), StoreError> {
        let (mut since, mut counts) = (self.begin_counting(session), redis::pipe());
        since.get(self.namespace.redis_key(SINCE));
        for item_id in item_ids {
            counts.hgetall(self.outcomes_key(*item_id));
        }
        let (since_ms,): (i64,) = self.client.query_all(&since).await?;
        let by_item: Vec<BTreeMap<String, u64>> =
            if item_ids.is_empty() { Vec::new() } else { self.client.query_all(&counts).await? };

        let (own, mut sums) = (session.id.to_string(), BTreeMap::new());
        for (field, count) in by_item.iter().flatten() {
            if let Some((_, outcome)) = field.split_once(':').filter(|(id, _)| *id != own) {
                *sums.entry(outcome.to_owned()).or_default() += count;
            }
        }
        Ok((Timestamp::from_ms(since_ms), sums))
    }

    fn begin_counting(&self, session: CountingSession) -> redis::Pipeline {
        let mut calls = redis::pipe();
        calls.set_nx(self.namespace.redis_key(SINCE), session.since.ms()).ignore();
        calls
    }

    fn outcomes_key(&self, item_id: FlashItemId) -> String {
        self.namespace.redis_key(&format!("{OUTCOMES}:{item_id}"))
    }
}
