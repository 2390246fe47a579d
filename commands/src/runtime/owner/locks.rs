//! Advisory locks. A buyer's lock lets a double tap find the first order instead of no stock. A venue's lock keeps one
//! change from making another's plan stale. A sale's lock keeps its last places from being given twice.
//!
//! Locks are not logged. They only avoid wasted work: commit decisions are safe without them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tillroll_events::Timestamp;

use super::Action;
use crate::core::protocol::AdvisoryLock;
use crate::runtime::clock::has_run_out;
use crate::{Answer, Refusal};

const MAX_LOCK_TIME: Duration = Duration::from_secs(5);
const MAX_WAITING: usize = 256;

struct LockQueue<T> {
    until: Timestamp,
    waiting: VecDeque<T>,
}

pub(super) struct AdvisoryLocks<T>(BTreeMap<AdvisoryLock, LockQueue<T>>);

impl<T> Default for AdvisoryLocks<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> AdvisoryLocks<T> {
    pub(super) fn take(
        &mut self,
        lock: AdvisoryLock,
        reply_to: T,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        match self.0.entry(lock) {
            Entry::Vacant(free) => {
                free.insert(LockQueue { until: now + MAX_LOCK_TIME, waiting: VecDeque::new() });
                actions.push(Action::Answer(reply_to, Answer::DONE));
            }
            Entry::Occupied(queue) if queue.get().waiting.len() >= MAX_WAITING => {
                actions.push(Action::Answer(reply_to, Refusal::Busy.into()));
            }
            Entry::Occupied(mut queue) => queue.get_mut().waiting.push_back(reply_to),
        }
    }

    pub(super) fn end(&mut self, lock: &AdvisoryLock, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.0.get_mut(lock).is_some_and(|queue| !queue.pass_on(now, actions)) {
            self.0.remove(lock);
        }
    }

    /// Releases the locks that have timed out, with all their waiters. A waiter that has waited this long may have
    /// gone, and each such waiter would hold the lock until it timed out again.
    pub(super) fn end_overdue(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        let overdue = self.0.extract_if(.., |_, queue| has_run_out(queue.until, MAX_LOCK_TIME, now));
        actions.extend(
            overdue.flat_map(|(_, queue)| queue.waiting).map(|next| Action::Answer(next, Answer::DONE)),
        );
    }

    pub(super) fn into_waiting(self) -> impl Iterator<Item = T> {
        self.0.into_values().flat_map(|queue| queue.waiting)
    }
}

impl<T> LockQueue<T> {
    /// Grants the lock to the next waiter, and returns whether there was one.
    fn pass_on(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) -> bool {
        self.until = now + MAX_LOCK_TIME;
        self.waiting.pop_front().map(|next| actions.push(Action::Answer(next, Answer::DONE))).is_some()
    }
}
