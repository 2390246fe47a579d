//! Counts the outcomes of each item's purchases. A node counts in its own memory, and shares its counts with the others
//! through Redis in the background.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::{Refusal, RefusalKind};
use tillroll_events::{FlashItemId, Timestamp};
use tillroll_infra::counters::{CountingSession, ItemOutcomes, SharedCounters};
use tillroll_infra::now;
use tokio::time::{sleep, timeout};

/// A node that would track more items than this resets its counts.
const CAPACITY: usize = 20_000;
/// The one outcome that is not a refusal's code.
const ORDERED: &str = "order";
const SEND_INTERVAL: Duration = Duration::from_millis(200);
/// Redis may have lost what it was sent, so the counts of a sale that is running are sent again.
const RESEND_INTERVAL: Duration = Duration::from_secs(5);
const RESENT_FOR: Duration = Duration::from_hours(1);
const REDIS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub struct Answers {
    /// When the counting began. Only figures with the same start can be compared.
    counted_since: Timestamp,
    /// The number of purchases that were answered with an order, retries included.
    orders: u64,
    /// The number of refused purchases, by problem code.
    refusals: BTreeMap<String, u64>,
    /// False while Redis does not answer. `orders` and `refusals` are then only the answering node's.
    all_nodes: bool,
}

pub struct OutcomeCounters {
    local: Mutex<LocalOutcomes>,
    redis: Option<SharedCounters>,
}

struct LocalOutcomes {
    session: CountingSession,
    items: HashMap<FlashItemId, ItemCounts>,
}

#[derive(Default)]
struct ItemCounts {
    outcomes: Vec<(&'static str, u64)>,
    has_changed: bool,
    /// When a change was last taken for sending.
    changed_at: Option<Instant>,
}

impl LocalOutcomes {
    fn new() -> Self {
        Self { session: CountingSession { id: rand::random(), since: now() }, items: HashMap::default() }
    }

    fn track(&mut self, item_id: FlashItemId) {
        if self.items.len() >= CAPACITY && !self.items.contains_key(&item_id) {
            *self = Self::new();
        }
        self.items.entry(item_id).or_default();
    }

    fn take_due(&mut self, is_resending: bool) -> Vec<ItemOutcomes> {
        let (now, mut due) = (Instant::now(), Vec::new());
        for (item_id, item) in &mut self.items {
            let has_changed = std::mem::take(&mut item.has_changed);
            if has_changed {
                item.changed_at = Some(now);
            }
            if has_changed || is_resending && item.changed_at.is_some_and(|at| now - at < RESENT_FOR) {
                due.push((*item_id, item.outcomes.clone()));
            }
        }
        due
    }
}

impl OutcomeCounters {
    pub(super) fn new(redis: Option<SharedCounters>) -> Self {
        Self { local: Mutex::new(LocalOutcomes::new()), redis }
    }

    pub fn count(&self, item_id: FlashItemId, refusal: Option<&Refusal>) {
        let (outcome, mut local) = (refusal.map_or(ORDERED, Refusal::code), self.local.lock());
        // Rate limits and switches also refuse made-up ids, so only outcomes that prove an item exists start tracking
        // it.
        if refusal.is_none_or(|refusal| refusal.kind() == RefusalKind::Conflict) {
            local.track(item_id);
        }
        let Some(item) = local.items.get_mut(&item_id) else { return };
        item.has_changed = true;
        match item.outcomes.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, count)) => *count += 1,
            None => item.outcomes.push((outcome, 1)),
        }
    }

    /// Returns the whole cluster's sums for these items, which must exist.
    pub async fn of(&self, item_ids: &[FlashItemId]) -> Answers {
        let (session, mut sums) = self.own(item_ids);
        let (mut counted_since, mut all_nodes) = (session.since, true);
        if let Some(redis) = &self.redis {
            match timeout(REDIS_TIMEOUT, redis.others_outcomes(session, item_ids)).await {
                Ok(Ok((since, others))) => {
                    counted_since = since;
                    others
                        .into_iter()
                        .for_each(|(outcome, count)| *sums.entry(outcome).or_default() += count);
                }
                _ => all_nodes = false,
            }
        }
        Answers { counted_since, orders: sums.remove(ORDERED).unwrap_or(0), refusals: sums, all_nodes }
    }

    fn own(&self, item_ids: &[FlashItemId]) -> (CountingSession, BTreeMap<String, u64>) {
        let (mut local, mut sums) = (self.local.lock(), BTreeMap::new());
        // Track all the items before summing, since making room for one can reset the counts.
        item_ids.iter().for_each(|item_id| local.track(*item_id));
        let items = item_ids.iter().filter_map(|item_id| local.items.get(item_id));
        for (outcome, count) in items.flat_map(|item| &item.outcomes) {
            *sums.entry((*outcome).to_owned()).or_default() += count;
        }
        (local.session, sums)
    }

    /// Sends counts to Redis forever, or returns at once if there is no Redis.
    pub async fn sync_with_other_nodes(&self) {
        let mut resent_at = Instant::now();
        while self.redis.is_some() {
            sleep(SEND_INTERVAL).await;
            let is_resending = resent_at.elapsed() >= RESEND_INTERVAL;
            if is_resending {
                resent_at = Instant::now();
            }
            self.send(is_resending).await;
        }
    }

    /// Sends the last counts of a node that is stopping.
    pub async fn flush(&self) {
        self.send(true).await;
    }

    async fn send(&self, is_resending: bool) {
        let Some(redis) = &self.redis else { return };
        let (session, due) = {
            let mut local = self.local.lock();
            (local.session, local.take_due(is_resending))
        };
        if !due.is_empty() {
            // A failure is ignored: the counts go with the next resend, and the rate limits log the outage.
            let _ = timeout(REDIS_TIMEOUT, redis.store_outcomes(session, &due)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tillroll_events::{Bits, Route};

    use super::*;

    fn item(number: usize) -> FlashItemId {
        Bits::new(Timestamp::from_ms(number as i64), Route(0), 0).into()
    }

    #[test]
    fn made_up_ids_take_no_room_and_real_ones_only_so_much() {
        let outcomes = OutcomeCounters::new(None);
        outcomes.count(item(0), None);
        (0..2 * CAPACITY).for_each(|number| outcomes.count(item(number), Some(&Refusal::Busy)));
        let answers = outcomes.of(&[item(0)]).now_or_never().unwrap();
        assert_eq!((answers.orders, answers.refusals), (1, [("busy".into(), 1)].into()));

        (1..=CAPACITY).for_each(|number| outcomes.count(item(number), None));
        assert_eq!(outcomes.local.lock().items.len(), 1);
    }

    #[test]
    fn a_reading_that_starts_the_counting_again_gives_the_new_start() {
        let outcomes = OutcomeCounters::new(None);
        (0..CAPACITY).for_each(|number| outcomes.count(item(number), None));
        outcomes.local.lock().session.since = Timestamp::MIN;
        let answers = outcomes.of(&[item(0), item(CAPACITY), item(1)]).now_or_never().unwrap();
        assert_eq!((answers.orders, answers.counted_since), (0, outcomes.local.lock().session.since));
        assert!(answers.counted_since > Timestamp::MIN);
    }
}
