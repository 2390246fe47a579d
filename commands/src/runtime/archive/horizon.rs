//! The horizon: a logged time before which an owner forgets finished work.
//!
//! Every id holds the time at which it was created. An owner refuses new holds and orders whose ids were
//! created before the horizon, and only because of that may it forget their aborts, tombstones and closed holds.
//!
//! When a clock that was ahead is put right, the horizon therefore moves back only over times in which the partition
//! has seen no id created. The other times stay closed, and an order's id that would fall in one is dated just after it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{Event, Horizon, Partition, Route, Timestamp, Window};

use crate::orders::forget_needless_calls;
use crate::runtime::clock::Spans;
use crate::{Command, Context, Decision, PartitionState, Refusal, Settings};

/// Short steps keep each eviction too brief for a buyer to notice.
const MAX_STEP: Duration = Duration::from_mins(1);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct HorizonState {
    born_before: Timestamp,
    /// Times after `born_before` that were once behind the horizon and may hold forgotten ids, in order.
    closed: Vec<Window>,
    /// The dates of the first and last entries that the horizon has yet to pass.
    busy: Option<(Timestamp, Timestamp)>,
    moved_at: Timestamp,
}

impl HorizonState {
    /// Whether an id that was created at that time may have been forgotten.
    pub(crate) fn has_passed(&self, created_at: Timestamp) -> bool {
        created_at < self.born_before || self.closed.iter().any(|window| window.contains(created_at))
    }

    pub(crate) fn is_after(&self, now: Timestamp) -> bool {
        self.born_before > now
    }

    /// The earliest time that this partition accepts in a new order's id, if that is after `now`. `asked` is the
    /// earliest that the saga's other partitions accept.
    pub(crate) fn min_order_id_time(&self, now: Timestamp, asked: Option<Timestamp>) -> Option<Timestamp> {
        let skip = |id_time, window: &Window| if window.contains(id_time) { window.ends_at } else { id_time };
        let wanted = now.max(asked.unwrap_or(now)).max(self.born_before);
        Some(self.closed.iter().fold(wanted, skip)).filter(|id_time| *id_time > now)
    }

    pub(crate) fn note_work(&mut self, entry: &Entry) {
        if !matches!(entry.events.first(), Some(Event::Horizon(_) | Event::Clock(_) | Event::Rules(_))) {
            let (first, last) = self.busy.unwrap_or((entry.at, entry.at));
            self.busy = Some((first.min(entry.at), last.max(entry.at)));
        }
    }

    pub(crate) fn date_work_no_later_than(&mut self, at: Timestamp) {
        self.busy = self.busy.map(|(first, last)| (first.min(at), last.min(at)));
    }

    fn lower(&mut self, born_before: Timestamp, seen: &Spans) {
        let passed = Window { starts_at: born_before, ends_at: self.born_before };
        let from_first_seen = seen.past(born_before).first().map(|span| passed.from(span.starts_at));
        self.closed.extend(from_first_seen.filter(|window| !window.is_empty()));
        self.closed.sort_by_key(|window| window.starts_at);
        self.born_before = born_before;
    }

    fn raise(&mut self, born_before: Timestamp) {
        self.born_before = born_before;
        self.closed.retain(|window| window.ends_at > born_before);
        self.busy.take_if(|(_, last)| *last < born_before);
    }
}

impl PartitionState {
    pub(crate) fn move_horizon(&mut self, horizon: Horizon, entry: &Entry) {
        let (born_before, state) = (horizon.born_before, &mut self.archive.horizon);
        state.moved_at = entry.at;
        if born_before < state.born_before {
            return state.lower(born_before, &self.time.seen);
        }
        state.raise(born_before);
        self.evict(born_before, entry);

        let keys_expired_by = horizon.keys_expired_by.unwrap_or(entry.at);
        forget_needless_calls(&self.orders, entry.at, &mut self.timers.orders);
        self.aborted.retain(|order_id| order_id.created_at() >= born_before);
        self.usage.forget(born_before);
        self.receipts.forget(keys_expired_by);
        self.flash.forget_buyers(keys_expired_by);
        self.buyers.forget(horizon.strikes_before, entry.at, &mut self.timers.flags);
    }
}

/// Moves the horizon. An owner sends this to itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MoveHorizon {
    pub(crate) partition: Partition,
    /// False until the clock has settled, because a clock that is even an hour ahead would expire some keys early.
    pub(crate) may_forget_keys: bool,
}

impl MoveHorizon {
    /// The next horizon, if it should move now. It stays put while there is nothing for it to pass.
    pub(crate) fn next(
        &self,
        state: &PartitionState,
        now: Timestamp,
        settings: &Settings,
    ) -> Option<Horizon> {
        let horizon = &state.archive.horizon;
        let to = |born_before| Horizon {
            born_before,
            strikes_before: now - settings.rules.strike_window,
            keys_expired_by: Some(if self.may_forget_keys { now } else { Timestamp::MIN }),
        };
        if horizon.is_after(now) {
            let lowest = state.time.seen.end_of_span_with(now);
            return (lowest < horizon.born_before).then(|| to(lowest));
        }
        let (born_before, step) =
            (now - settings.rules.archive_after, MAX_STEP.min(settings.rules.archive_after / 4));
        let has_work =
            horizon.busy.is_some_and(|(first, _)| born_before > horizon.born_before.max(first) + step);
        let has_old_keys = self.may_forget_keys
            && now >= horizon.moved_at + MAX_STEP
            && state.receipts.first_expiry().is_some_and(|expiry| expiry <= now);
        (state.time.doubted_after.is_none() && (has_work || has_old_keys))
            .then(|| to(born_before.max(horizon.born_before)))
    }
}

impl Command for MoveHorizon {
    const NAME: &str = "MoveHorizon";

    type Reply = ();

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let horizon = self.next(state, context.now, context.settings);
        Ok(Decision::record(horizon.map(Event::Horizon).into_iter().collect(), ()))
    }
}
