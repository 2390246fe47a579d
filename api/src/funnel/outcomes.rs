//! How this node has answered each item's purchases.

use std::collections::BTreeMap;

use foldhash::HashMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::{Refusal, RefusalKind};
use tillroll_events::{FlashItemId, Timestamp};
use tillroll_infra::now;

/// With more items than this, counting starts again.
const CAPACITY: usize = 20_000;

#[derive(Default, Serialize, JsonSchema)]
pub struct Answers {
    /// When the node began to count. Only figures with the same start can be compared.
    counted_since: Timestamp,
    /// Purchases that were answered with an order, retries included.
    orders: u64,
    /// By the problem's code.
    refusals: BTreeMap<&'static str, u64>,
}

pub struct Outcomes(Mutex<Counting>);

struct Counting {
    since: Timestamp,
    /// Each item's few outcomes: a refusal's code, or none for an order.
    items: HashMap<FlashItemId, Vec<(Option<&'static str>, u64)>>,
}

impl Counting {
    fn new() -> Self {
        Self { since: now(), items: HashMap::default() }
    }

    fn admit(&mut self, item_id: FlashItemId) {
        if self.items.len() >= CAPACITY && !self.items.contains_key(&item_id) {
            *self = Self::new();
        }
        self.items.entry(item_id).or_default();
    }
}

impl Outcomes {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Counting::new()))
    }

    pub fn count(&self, item_id: FlashItemId, refusal: Option<&Refusal>) {
        let (code, mut counting) = (refusal.map(Refusal::code), self.0.lock());
        // Limits and switches refuse made-up ids too, which must take no room.
        if refusal.is_none_or(|refusal| refusal.kind() == RefusalKind::Conflict) {
            counting.admit(item_id);
        }
        let Some(outcomes) = counting.items.get_mut(&item_id) else { return };
        match outcomes.iter_mut().find(|(known, _)| *known == code) {
            Some((_, count)) => *count += 1,
            None => outcomes.push((code, 1)),
        }
    }

    /// The sums for these items, which must exist.
    pub fn of(&self, item_ids: impl Iterator<Item = FlashItemId> + Clone) -> Answers {
        let mut counting = self.0.lock();
        // All of them first, since making room for one can start the counting again.
        item_ids.clone().for_each(|item_id| counting.admit(item_id));
        let mut sums = Answers { counted_since: counting.since, ..Answers::default() };
        for (code, count) in item_ids.filter_map(|item_id| counting.items.get(&item_id)).flatten() {
            *code.map_or(&mut sums.orders, |code| sums.refusals.entry(code).or_default()) += count;
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use tillroll_events::{Bits, Route};

    use super::*;

    fn item(number: usize) -> FlashItemId {
        Bits::new(Timestamp::from_ms(number as i64), Route(0), 0).into()
    }

    #[test]
    fn made_up_ids_take_no_room_and_real_ones_only_so_much() {
        let outcomes = Outcomes::new();
        outcomes.count(item(0), None);
        (0..2 * CAPACITY).for_each(|number| outcomes.count(item(number), Some(&Refusal::Busy)));
        let answers = outcomes.of([item(0)].into_iter());
        assert_eq!((answers.orders, answers.refusals), (1, [("busy", 1)].into()));

        (1..=CAPACITY).for_each(|number| outcomes.count(item(number), None));
        assert_eq!(outcomes.0.lock().items.len(), 1);
    }

    #[test]
    fn a_reading_that_starts_the_counting_again_gives_the_new_start() {
        let outcomes = Outcomes::new();
        (0..CAPACITY).for_each(|number| outcomes.count(item(number), None));
        outcomes.0.lock().since = Timestamp::MIN;
        let answers = outcomes.of([item(0), item(CAPACITY), item(1)].into_iter());
        assert_eq!((answers.orders, answers.counted_since), (0, outcomes.0.lock().since));
        assert!(answers.counted_since > Timestamp::MIN);
    }
}
