//! How each item's purchases have been answered. A node counts in its own memory, and passes its counts to the
//! others through Redis in the background.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::{Refusal, RefusalKind};
use tillroll_events::{FlashItemId, Timestamp};
use tillroll_infra::counters::{Counter, ItemOutcomes, SharedCounters};
use tillroll_infra::now;
use tokio::time::{sleep, timeout};

/// With more items than this, a node's counting starts again.
const CAPACITY: usize = 20_000;
/// The one outcome that is not a refusal's code.
const ORDERED: &str = "order";
const SEND_EVERY: Duration = Duration::from_millis(200);
/// Redis may have lost what it was sent, so the counts of a sale that is running are sent again.
const RESEND_EVERY: Duration = Duration::from_secs(5);
const RESENT_FOR: Duration = Duration::from_hours(1);
const REDIS_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub struct Answers {
    /// When the counting began. Only figures with the same start can be compared.
    counted_since: Timestamp,
    /// Purchases that were answered with an order, retries included.
    orders: u64,
    /// By the problem's code.
    refusals: BTreeMap<String, u64>,
    /// False while Redis does not answer. `orders` and `refusals` are then only the answering node's.
    all_nodes: bool,
}

pub struct Outcomes {
    counting: Mutex<Counting>,
    redis: Option<SharedCounters>,
}

struct Counting {
    counter: Counter,
    items: HashMap<FlashItemId, Item>,
}

#[derive(Default)]
struct Item {
    outcomes: Vec<(&'static str, u64)>,
    has_changed: bool,
    /// When a change was last taken for sending.
    changed_at: Option<Instant>,
}

impl Counting {
    fn new() -> Self {
        Self { counter: Counter { id: rand::random(), since: now() }, items: HashMap::default() }
    }

    fn admit(&mut self, item_id: FlashItemId) {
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

impl Outcomes {
    pub(super) fn new(redis: Option<SharedCounters>) -> Self {
        Self { counting: Mutex::new(Counting::new()), redis }
    }

    pub fn count(&self, item_id: FlashItemId, refusal: Option<&Refusal>) {
        let (outcome, mut counting) = (refusal.map_or(ORDERED, Refusal::code), self.counting.lock());
        // Limits and switches refuse made-up ids too, which must take no room.
        if refusal.is_none_or(|refusal| refusal.kind() == RefusalKind::Conflict) {
            counting.admit(item_id);
        }
        let Some(item) = counting.items.get_mut(&item_id) else { return };
        item.has_changed = true;
        match item.outcomes.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, count)) => *count += 1,
            None => item.outcomes.push((outcome, 1)),
        }
    }

    /// The whole cluster's sums for these items, which must exist.
    pub async fn of(&self, item_ids: &[FlashItemId]) -> Answers {
        let (counter, mut sums) = self.own(item_ids);
        let (mut counted_since, mut all_nodes) = (counter.since, true);
        if let Some(redis) = &self.redis {
            match timeout(REDIS_TIMEOUT, redis.others_outcomes(counter, item_ids)).await {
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

    fn own(&self, item_ids: &[FlashItemId]) -> (Counter, BTreeMap<String, u64>) {
        let (mut counting, mut sums) = (self.counting.lock(), BTreeMap::new());
        // All of them first, since making room for one can start the counting again.
        item_ids.iter().for_each(|item_id| counting.admit(*item_id));
        let items = item_ids.iter().filter_map(|item_id| counting.items.get(item_id));
        for (outcome, count) in items.flat_map(|item| &item.outcomes) {
            *sums.entry((*outcome).to_owned()).or_default() += count;
        }
        (counting.counter, sums)
    }

    /// Never returns, if there is a Redis.
    pub async fn share(&self) {
        let mut resent_at = Instant::now();
        while self.redis.is_some() {
            sleep(SEND_EVERY).await;
            let is_resending = resent_at.elapsed() >= RESEND_EVERY;
            if is_resending {
                resent_at = Instant::now();
            }
            self.send(is_resending).await;
        }
    }

    /// For a node that is stopping.
    pub async fn flush(&self) {
        self.send(true).await;
    }

    async fn send(&self, is_resending: bool) {
        let Some(redis) = &self.redis else { return };
        let (counter, due) = {
            let mut counting = self.counting.lock();
            (counting.counter, counting.take_due(is_resending))
        };
        if !due.is_empty() {
            // After a failure they go with the next resending, and the rate limits warn of the outage.
            let _ = timeout(REDIS_TIMEOUT, redis.store_outcomes(counter, &due)).await;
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
        let outcomes = Outcomes::new(None);
        outcomes.count(item(0), None);
        (0..2 * CAPACITY).for_each(|number| outcomes.count(item(number), Some(&Refusal::Busy)));
        let answers = outcomes.of(&[item(0)]).now_or_never().unwrap();
        assert_eq!((answers.orders, answers.refusals), (1, [("busy".into(), 1)].into()));

        (1..=CAPACITY).for_each(|number| outcomes.count(item(number), None));
        assert_eq!(outcomes.counting.lock().items.len(), 1);
    }

    #[test]
    fn a_reading_that_starts_the_counting_again_gives_the_new_start() {
        let outcomes = Outcomes::new(None);
        (0..CAPACITY).for_each(|number| outcomes.count(item(number), None));
        outcomes.counting.lock().counter.since = Timestamp::MIN;
        let answers = outcomes.of(&[item(0), item(CAPACITY), item(1)]).now_or_never().unwrap();
        assert_eq!((answers.orders, answers.counted_since), (0, outcomes.counting.lock().counter.since));
        assert!(answers.counted_since > Timestamp::MIN);
    }
}
