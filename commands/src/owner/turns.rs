//! One checkout at a time for each buyer, so that a double tap finds the first order instead of no stock,
//! one change at a time for each venue, so that no plan goes stale under another, and one batch of new items
//! at a time for each sale, so that the last places are not given twice.
//!
//! Turns are a courtesy and are not logged. Verdicts are safe without them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tillroll_events::Timestamp;

use super::{Action, Answer, Turn};
use crate::Refusal;
use crate::clock::has_run_out;

const LONGEST_TURN: Duration = Duration::from_secs(5);
const MOST_WAITING: usize = 256;

struct Line<T> {
    until: Timestamp,
    waiting: VecDeque<T>,
}

pub(super) struct Turns<T>(BTreeMap<Turn, Line<T>>);

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Turns<T> {
    pub(super) fn take(&mut self, turn: Turn, ticket: T, now: Timestamp, actions: &mut Vec<Action<T>>) {
        match self.0.entry(turn) {
            Entry::Vacant(free) => {
                free.insert(Line { until: now + LONGEST_TURN, waiting: VecDeque::new() });
                actions.push(Action::Answer(ticket, Answer::DONE));
            }
            Entry::Occupied(line) if line.get().waiting.len() >= MOST_WAITING => {
                actions.push(Action::Answer(ticket, Refusal::Busy.into()));
            }
            Entry::Occupied(mut line) => line.get_mut().waiting.push_back(ticket),
        }
    }

    pub(super) fn end(&mut self, turn: &Turn, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.0.get_mut(turn).is_some_and(|line| !line.pass_on(now, actions)) {
            self.0.remove(turn);
        }
    }

    /// Lets everyone go. Those who waited this long may have left, and each would waste a whole turn.
    pub(super) fn end_overdue(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        let overdue = self.0.extract_if(.., |_, line| has_run_out(line.until, LONGEST_TURN, now));
        actions.extend(
            overdue.flat_map(|(_, line)| line.waiting).map(|next| Action::Answer(next, Answer::DONE)),
        );
    }

    pub(super) fn into_waiting(self) -> impl Iterator<Item = T> {
        self.0.into_values().flat_map(|line| line.waiting)
    }
}

impl<T> Line<T> {
    /// Whether anyone was waiting.
    fn pass_on(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) -> bool {
        self.until = now + LONGEST_TURN;
        self.waiting.pop_front().map(|next| actions.push(Action::Answer(next, Answer::DONE))).is_some()
    }
}
