//! Fires the timers that are due, and schedules retries of failed effects.

use std::collections::BTreeMap;
use std::time::Duration;

use tillroll_events::Timestamp;

use super::fetching::Lookup;
use super::{Action, AwaitingLog, Owner, Waiter};
use crate::core::protocol::Envelope;
use crate::core::timer::{Timer, Work};
use crate::runtime::Effect;
use crate::runtime::timers::AnyTimer;

/// After downtime, a backlog of timers must leave room for requests.
const TIMERS_PER_TICK: usize = 512;
const MAX_GROUP_WITH_TIMERS: usize = 4096;
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Retries {
    /// When each failing timer's call last failed, and how long it then waited.
    waits: BTreeMap<AnyTimer, (Timestamp, Duration)>,
    pruned_at: Timestamp,
}

impl Retries {
    fn next_wait(&mut self, timer: &AnyTimer, now: Timestamp) -> Duration {
        // Pruning at every failure would make an outage cost the square of the calls that it fails.
        if now.since(self.pruned_at) >= MAX_RETRY_WAIT {
            // A call that has not failed again for this long has succeeded.
            self.waits.retain(|_, (failed_at, _)| now.since(*failed_at) < MAX_RETRY_WAIT * 4);
            self.pruned_at = now;
        }
        let wait = self.waits.get(timer).map_or(FIRST_RETRY_WAIT, |(_, last)| MAX_RETRY_WAIT.min(*last * 2));
        self.waits.insert(timer.clone(), (now, wait));
        wait
    }
}

impl<T> Owner<T> {
    pub(super) fn fire_due_timers(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.next_group.len() >= MAX_GROUP_WITH_TIMERS {
            return;
        }
        self.repair_dates(now);
        let doubted_after = self.state.time.doubted_after;
        let must_wait =
            |timer: &AnyTimer| doubted_after.is_some_and(|time| timer.waits_for_a_trusted_clock(time));
        let mut hold_checks: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for _ in 0..TIMERS_PER_TICK {
            let Some(timer) = self.state.timers.take_due(now, must_wait) else { break };
            if timer.evicted_order(&self.state).is_some() {
                self.call_about_evicted_order(timer, None, actions);
                continue;
            }
            if let Some(place) = timer.endpoint_rank(&self.state) {
                self.endpoint_queues.push(place, timer);
                continue;
            }
            match timer.work(&self.state) {
                Some(Work::Command(command)) => {
                    // A refusal only means that another command has done the work already.
                    let _ = self.execute(command, Envelope::SYSTEM, Vec::new(), now);
                }
                Some(Work::Call(call)) => {
                    self.send_when_durable(AwaitingLog::Effect(Effect::call(call, timer)))
                }
                Some(Work::CheckHold(order_id, holder)) => {
                    let partition = order_id.route().partition(self.state.outbox.partitions());
                    hold_checks.entry(partition).or_default().push(((order_id, holder), timer));
                }
                None => {}
            }
        }
        for holds in hold_checks.into_values() {
            self.send_when_durable(AwaitingLog::Effect(Effect::check_holds(holds)));
        }
        self.call_endpoints(actions);
    }

    fn call_endpoints(&mut self, actions: &mut Vec<Action<T>>) {
        for _ in 0..TIMERS_PER_TICK {
            let Some((endpoint_id, timer)) = self.endpoint_queues.pop() else { break };
            if timer.evicted_order(&self.state).is_some() {
                self.call_about_evicted_order(timer, None, actions);
            } else if let Some(Work::Call(call)) = timer.work(&self.state)
                && self.endpoint_queues.start(endpoint_id, timer.clone())
            {
                self.send_when_durable(AwaitingLog::Effect(Effect::call(call, timer)));
            }
        }
    }

    pub(super) fn call_about_evicted_order(
        &mut self,
        timer: AnyTimer,
        lookup: Option<Lookup>,
        actions: &mut Vec<Action<T>>,
    ) {
        let needed_ids = Vec::from_iter(timer.evicted_order(&self.state));
        if let Some(ids) = self.to_fetch(&needed_ids, lookup) {
            return actions.push(Action::fetch(ids, Waiter::Timer(timer)));
        }
        let loaded = self.state.load_evicted(&needed_ids, lookup.map(|(_, fetched)| fetched));
        let work = timer.work(&self.state);
        loaded.iter().for_each(|order| self.state.unload(order));
        if let Some(Work::Call(call)) = work {
            self.send_when_durable(AwaitingLog::Effect(Effect::call(call, timer)));
        }
    }

    pub(super) fn retry(&mut self, mut timers: Vec<AnyTimer>, now: Timestamp) {
        // Only the archive can tell whether an evicted order still needs its call.
        let state = &self.state;
        timers.retain(|timer| timer.evicted_order(state).is_some() || timer.work(state).is_some());
        for timer in timers {
            let wait = self.retries.next_wait(&timer, now);
            self.state.timers.add(now + wait.max(timer.min_retry_wait(now)), timer);
        }
    }
}
