//! One checkout at a time for each buyer, so that a double tap finds the first order instead of no stock.
//!
//! Turns are a courtesy and are not logged. The verdict is safe without them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tillroll_events::{BuyerId, Timestamp};

use super::{Action, Answer};
use crate::Refusal;

const LONGEST_TURN: Duration = Duration::from_secs(5);
const MOST_WAITING: usize = 256;

struct Turn<T> {
    until: Timestamp,
    waiting: VecDeque<T>,
}

pub(super) struct Turns<T>(BTreeMap<BuyerId, Turn<T>>);

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Turns<T> {
    pub(super) fn take(
        &mut self,
        buyer_id: BuyerId,
        ticket: T,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        match self.0.entry(buyer_id) {
            Entry::Vacant(free) => {
                free.insert(Turn { until: now + LONGEST_TURN, waiting: VecDeque::new() });
                actions.push(Action::Answer(ticket, Answer::DONE));
            }
            Entry::Occupied(turn) if turn.get().waiting.len() >= MOST_WAITING => {
                actions.push(Action::Answer(ticket, Refusal::Busy.into()));
            }
            Entry::Occupied(mut turn) => turn.get_mut().waiting.push_back(ticket),
        }
    }

    pub(super) fn end(&mut self, buyer_id: &BuyerId, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.0.get_mut(buyer_id).is_some_and(|turn| !turn.pass_on(now, actions)) {
            self.0.remove(buyer_id);
        }
    }

    /// Lets everyone go. Those who waited this long may have left, and each would waste a whole turn.
    pub(super) fn end_overdue(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        let overdue = self.0.extract_if(.., |_, turn| turn.until <= now);
        actions.extend(
            overdue.flat_map(|(_, turn)| turn.waiting).map(|next| Action::Answer(next, Answer::DONE)),
        );
    }

    pub(super) fn into_waiting(self) -> impl Iterator<Item = T> {
        self.0.into_values().flat_map(|turn| turn.waiting)
    }
}

impl<T> Turn<T> {
    /// Whether anyone was waiting.
    fn pass_on(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) -> bool {
        self.until = now + LONGEST_TURN;
        self.waiting.pop_front().map(|next| actions.push(Action::Answer(next, Answer::DONE))).is_some()
    }
}
