//! Timers. Applying an event sets them, so they survive a take-over and need no records of their own.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{ArchiveId, EndpointId, Holder, OrderId, Timestamp};

use super::protocol::AnyOperation;
use super::time::{FAR_AHEAD, MIN_STEP};
use crate::{Command, PartitionState, World};

/// One noun's timers. List the type in `runtime/timers.rs` to have the owner fire them.
pub(crate) trait Timer {
    /// What the timers ask of other systems. It has a method `async fn make(self, world)`.
    type Call;

    /// What to do now that the timer is due. By then there may be nothing.
    fn work(&self, state: &PartitionState) -> Option<Work<Self::Call>>;

    /// For a timer whose work cannot be undone, when its subject was created. Such a timer waits for a trusted clock.
    fn irreversible_since(&self) -> Option<Timestamp> {
        None
    }

    /// The timer's new due time, if only a clock that was ahead can have set it so late.
    fn due_after_clock_repair(&self, _timer: FutureTimer, _state: &PartitionState) -> Option<Timestamp> {
        None
    }

    /// The archived order that `work` needs, which the owner fetches first.
    fn evicted_order(&self, _state: &PartitionState) -> Option<ArchiveId> {
        None
    }

    /// The webhook endpoint or supplier that the timer calls, and its rank among the calls that wait for that endpoint.
    fn endpoint_rank(&self, _state: &PartitionState) -> Option<(EndpointId, i64)> {
        None
    }

    /// The shortest wait before a failed call is made again.
    fn min_retry_wait(&self, _now: Timestamp) -> Duration {
        Duration::ZERO
    }
}

pub(crate) enum Work<Call> {
    /// The owner decides this command itself.
    Command(AnyOperation),
    /// The owner hands this call out as an effect, and fires the timer again if the call leaves work undone.
    Call(Call),
    /// The owner asks whether the order that this hold is for exists. It batches these questions.
    CheckHold(OrderId, Holder),
}

impl<Call> Work<Call> {
    pub(crate) fn command(command: impl Command) -> Self {
        Self::Command(command.wrap())
    }

    pub(crate) fn map_call<Other>(self, wrap: impl FnOnce(Call) -> Other) -> Work<Other> {
        match self {
            Self::Command(command) => Work::Command(command),
            Self::Call(call) => Work::Call(wrap(call)),
            Self::CheckHold(order_id, holder) => Work::CheckHold(order_id, holder),
        }
    }
}

/// The [`Timer::Call`] of timers that call nobody.
#[derive(Debug)]
pub(crate) enum NoCall {}

impl NoCall {
    pub(crate) async fn make(self, _: &impl World) {
        match self {}
    }
}

/// A timer that is not yet due, as an owner sees it after its clock has gone back.
#[derive(Clone, Copy)]
pub(crate) struct FutureTimer {
    pub(crate) due: Timestamp,
    pub(crate) now: Timestamp,
    /// Whether the log has recorded that its later dates were wrong.
    pub(crate) is_log_corrected: bool,
}

impl FutureTimer {
    /// A call is safe to make early, so it is due now if it is further off than it could have been set.
    pub(crate) fn redate_call(self, max_wait: Duration) -> Option<Timestamp> {
        (self.due > self.now + max_wait + MIN_STEP).then_some(self.now)
    }

    /// A deadline must not pass early, so it moves only once the log is corrected, and then runs its full length again.
    pub(crate) fn redate_deadline(self, set_at: Timestamp) -> Option<Timestamp> {
        let is_misdated = self.is_log_corrected && self.due >= set_at && set_at > self.now + FAR_AHEAD;
        is_misdated.then(|| self.now + self.due.since(set_at))
    }
}

/// One noun's timers, in the order in which they fall due.
#[derive(Serialize, Deserialize)]
pub(crate) struct TimerQueue<T: Ord> {
    pending: BTreeSet<(Timestamp, T)>,
    /// Due, but waiting until the clock can be trusted. A replay never holds any back.
    #[serde(skip, default = "BTreeSet::new")]
    held_back: BTreeSet<(Timestamp, T)>,
}

impl<T: Ord> Default for TimerQueue<T> {
    fn default() -> Self {
        Self { pending: BTreeSet::new(), held_back: BTreeSet::new() }
    }
}

impl<T: Ord> TimerQueue<T> {
    pub(crate) fn add(&mut self, at: Timestamp, timer: T) {
        self.pending.insert((at, timer));
    }

    /// Keeps the queue as small as the open work. A timer that was left in it would find nothing to do.
    pub(crate) fn remove(&mut self, at: Timestamp, timer: T) {
        let entry = (at, timer);
        if !self.pending.remove(&entry) {
            self.held_back.remove(&entry);
        }
    }

    pub(crate) fn set(&mut self, at: Timestamp, timer: T, is_needed: bool) {
        if is_needed { self.add(at, timer) } else { self.remove(at, timer) }
    }

    pub(crate) fn replace(&mut self, old: Option<(Timestamp, T)>, new: Option<(Timestamp, T)>) {
        if let Some((at, timer)) = old {
            self.remove(at, timer);
        }
        self.pending.extend(new);
    }

    /// Removes the needless timers among those that sort before `end`.
    pub(crate) fn remove_before(&mut self, end: (Timestamp, T), is_needless: impl Fn(&T) -> bool) {
        self.pending.extract_if(..end, |(_, timer)| is_needless(timer)).for_each(drop);
    }

    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        self.pending.first().map(|(at, _)| *at)
    }

    pub(crate) fn pop(&mut self) -> Option<(Timestamp, T)> {
        self.pending.pop_first()
    }

    pub(crate) fn hold_back(&mut self, at: Timestamp, timer: T) {
        self.held_back.insert((at, timer));
    }

    pub(crate) fn release_held_back(&mut self) {
        self.pending.append(&mut self.held_back);
    }

    pub(crate) fn due_after(&self, now: Timestamp) -> impl Iterator<Item = &(Timestamp, T)> {
        self.pending.iter().rev().take_while(move |(at, _)| *at > now)
    }
}
