//! Fires the timers that are due, and tries failed errands again.

use std::collections::BTreeMap;
use std::time::Duration;

use tillroll_events::Timestamp;

use super::fetching::Looked;
use super::{Action, Envelope, Held, Owner, Waiter};
use crate::Errand;
use crate::agenda::{Chore, Work};

/// After downtime, a backlog of timers must leave room for requests.
const CHORES_PER_TICK: usize = 512;
const LONGEST_GROUP_WITH_CHORES: usize = 4096;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Retries {
    /// When each failing chore last failed, and how long it then waited.
    waits: BTreeMap<Chore, (Timestamp, Duration)>,
    pruned_at: Timestamp,
}

impl Retries {
    fn next_wait(&mut self, chore: &Chore, now: Timestamp) -> Duration {
        // Not at every failure, or an outage would cost the square of the calls that it fails.
        if now.since(self.pruned_at) >= SLOWEST_RETRY {
            // A chore that has not failed again for this long has succeeded.
            self.waits.retain(|_, (failed_at, _)| now.since(*failed_at) < SLOWEST_RETRY * 4);
            self.pruned_at = now;
        }
        let wait = self.waits.get(chore).map_or(FIRST_RETRY, |(_, last)| SLOWEST_RETRY.min(*last * 2));
        self.waits.insert(chore.clone(), (now, wait));
        wait
    }
}

impl<T> Owner<T> {
    pub(super) fn do_due_chores(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.gathering.len() >= LONGEST_GROUP_WITH_CHORES {
            return;
        }
        self.repair_dates(now);
        let doubted_after = self.shop.time.doubted_after;
        let must_wait =
            |chore: &Chore| doubted_after.is_some_and(|time| chore.waits_for_a_trusted_clock(time));
        let mut questions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for _ in 0..CHORES_PER_TICK {
            let Some(chore) = self.shop.agenda.take_due(now, must_wait) else { break };
            if chore.evicted_order(&self.shop).is_some() {
                self.call_about_evicted_order(chore, None, actions);
                continue;
            }
            if let Some(place) = chore.place_in_line(&self.shop) {
                self.endpoint_queues.push(place, chore);
                continue;
            }
            match chore.work(&self.shop) {
                Some(Work::Command(command)) => {
                    // A refusal only means that someone got there first.
                    let _ = self.execute(command, Envelope::SYSTEM, Vec::new(), now);
                }
                Some(Work::Errand(errand)) => self.hold(Held::Errand(errand)),
                Some(Work::Question(order_id, holder)) => {
                    let partition = order_id.route().partition(self.shop.mail.partitions());
                    questions.entry(partition).or_default().push((order_id, holder));
                }
                None => {}
            }
        }
        for holds in questions.into_values() {
            self.hold(Held::Errand(Errand::ask_about_holds(holds)));
        }
        self.call_endpoints(actions);
    }

    fn call_endpoints(&mut self, actions: &mut Vec<Action<T>>) {
        for _ in 0..CHORES_PER_TICK {
            let Some((endpoint_id, chore)) = self.endpoint_queues.pop() else { break };
            if chore.evicted_order(&self.shop).is_some() {
                self.call_about_evicted_order(chore, None, actions);
            } else if let Some(Work::Errand(errand)) = chore.clone().work(&self.shop)
                && self.endpoint_queues.start(endpoint_id, chore)
            {
                self.hold(Held::Errand(errand));
            }
        }
    }

    pub(super) fn call_about_evicted_order(
        &mut self,
        chore: Chore,
        looked: Option<Looked>,
        actions: &mut Vec<Action<T>>,
    ) {
        let named = Vec::from_iter(chore.evicted_order(&self.shop));
        if let Some(ids) = self.to_fetch(&named, looked) {
            return actions.push(Action::fetch(ids, Waiter::Chore(chore)));
        }
        let borrowed = self.shop.borrow(&named, looked.map(|(_, fetched)| fetched));
        let work = chore.work(&self.shop);
        borrowed.iter().for_each(|order| self.shop.give_back(order));
        if let Some(Work::Errand(errand)) = work {
            self.hold(Held::Errand(errand));
        }
    }

    pub(super) fn retry(&mut self, mut chores: Vec<Chore>, now: Timestamp) {
        // Only the archive can tell whether an evicted order still needs its call.
        let shop = &self.shop;
        chores.retain(|chore| chore.evicted_order(shop).is_some() || chore.clone().work(shop).is_some());
        for chore in chores {
            let wait = self.retries.next_wait(&chore, now);
            self.shop.agenda.add(now + wait.max(chore.pause(now)), chore);
        }
    }
}
