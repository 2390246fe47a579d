//! A whole market for the tests of rules: real owners, a log that is durable at once, and a clock to turn.

mod clock;
mod money;
mod offers;
mod steps;
mod world;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use tillroll_events::log::{Cursor, Entry, Identity, Record};
use tillroll_events::{Actor, Bits, Event, OutboxEvent, Partition, RequestKey, Route, Timestamp};

pub(crate) use self::money::*;
pub(crate) use self::offers::*;
pub(crate) use self::steps::*;
pub(crate) use self::world::Provider;
use crate::runtime::Effect;
use crate::runtime::clock::Reading;
use crate::runtime::owner::{self, Action, ClaimedPartition, Fetched, Input, Owner};
use crate::{Answer, Caller, Command, Keyed, PartitionState, Query, Refusal, Request, Saga, Scope, Settings};

pub(crate) const PARTITIONS: u16 = 4;
const OPENING: &str = "2030-11-11T00:00:00Z";
pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_mins(1);
pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

/// One partition's records.
#[derive(Clone, Default)]
pub(crate) struct Log(pub(crate) Vec<Vec<u8>>);

impl Log {
    /// Returns the offsets.
    pub(crate) fn append(&mut self, group: &[(String, Vec<u8>)]) -> Vec<i64> {
        let first = self.0.len() as i64;
        self.0.extend(group.iter().map(|(_, record)| record.clone()));
        (first..self.0.len() as i64).collect()
    }

    /// The records that count, and where a reader stands after them.
    pub(crate) fn read(&self) -> (Vec<Record>, Cursor) {
        let mut cursor = Cursor::default();
        let records = (0..).zip(&self.0).filter_map(|(offset, bytes)| cursor.read(offset, bytes).unwrap());
        (records.collect(), cursor)
    }

    pub(crate) fn replay(&self) -> (Cursor, PartitionState) {
        let ((records, cursor), mut state) = (self.read(), PartitionState::new(PARTITIONS));
        for record in &records {
            if let Record::Data(entry) = record {
                state.apply(entry);
            }
        }
        (cursor, state)
    }

    pub(crate) fn archive(&self) -> Fetched {
        let (cursor, mut state) = self.replay();
        Fetched { watermark: cursor.seq, rows: state.take_evicted(cursor.seq) }
    }

    /// By way of a checkpoint, so that every test of a restart is one of checkpoints too.
    pub(crate) fn take_over<T>(&mut self, partition: Partition, now: Timestamp) -> Owner<T> {
        let (settings, writer) = (Arc::new(Settings::default()), self.0.len() as u64);
        let log_id = Bits::new(Timestamp::MIN, Route::CONTROL, 0).into();
        let identity = Identity { log_id, partitions: PARTITIONS, currency: settings.currency };
        let claim = owner::claim(identity, self.read().1, writer, String::new());
        self.0.push(claim.encode());

        let ((cursor, mut state), mut checkpoint) = (self.replay(), Vec::new());
        state.take_evicted(cursor.seq);
        state.write_checkpoint(cursor, &mut checkpoint).unwrap();
        let (cursor, state) = PartitionState::read_checkpoint(&mut &checkpoint[..]).unwrap();
        let mut seed = [partition as u8; 32];
        seed[..8].copy_from_slice(&writer.to_be_bytes());
        Owner::take_over(ClaimedPartition { partition, state, cursor, claim, settings, seed }, now).unwrap()
    }
}

struct State {
    now: Timestamp,
    clock_steps: u32,
    is_clock_settled: bool,
    logs: Vec<Log>,
    owners: Vec<Owner<u64>>,
    requests_sent: u64,
    answers: BTreeMap<u64, Answer>,
    effects: VecDeque<(usize, Effect)>,
    /// What the archive holds, if it is not up to date.
    old_archive: Option<Fetched>,
    are_messages_held: bool,
    is_cut_off: bool,
}

impl State {
    /// Steps one owner until it has nothing more to do by itself.
    fn step(&mut self, partition: usize, input: Input<u64>) {
        let reading = Reading { now: self.now, steps: self.clock_steps, is_settled: self.is_clock_settled };
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            let mut actions = Vec::new();
            self.owners[partition].step(input, reading, &mut actions);
            self.owners[partition].step(Input::Tick, reading, &mut actions);
            for action in actions {
                match action {
                    Action::Append(group) => {
                        inputs.push_back(Input::Appended(self.logs[partition].append(&group)))
                    }
                    Action::Answer(reply_to, answer) => drop(self.answers.insert(reply_to, answer)),
                    Action::Run(effect) => self.effects.push_back((partition, effect)),
                    Action::Fetch(fetch) => {
                        let mut archive =
                            self.old_archive.clone().unwrap_or_else(|| self.logs[partition].archive());
                        archive.rows.retain(|row| fetch.ids.contains(&row.key().0));
                        inputs.push_back(Input::Fetched(fetch, Some(archive)));
                    }
                    Action::ReadGap { .. } | Action::StepDown => panic!("nobody else writes to this log"),
                }
            }
        }
    }
}

pub(crate) struct Market {
    settings: Settings,
    state: Mutex<State>,
    provider: Mutex<Provider>,
}

impl Market {
    pub(crate) fn empty() -> Self {
        let state = State {
            now: id(OPENING),
            clock_steps: 0,
            is_clock_settled: true,
            logs: vec![Log::default(); PARTITIONS.into()],
            owners: Vec::new(),
            requests_sent: 0,
            answers: BTreeMap::new(),
            effects: VecDeque::new(),
            old_archive: None,
            are_messages_held: false,
            is_cut_off: false,
        };
        let market = Self { settings: Settings::default(), state: state.into(), provider: Mutex::default() };
        market.restart_after(Duration::ZERO);
        market
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.state().now
    }

    pub(crate) fn saga(&self, key: Option<RequestKey>) -> Saga<'_, Self> {
        Saga::new(self, Caller::SYSTEM, key)
    }

    pub(crate) fn saga_as(&self, scope: Scope) -> Saga<'_, Self> {
        Saga::new(self, Caller { scope, ..Caller::SYSTEM }, None)
    }

    pub(crate) fn query<Q: Query>(&self, query: Q) -> Result<Q::Reply, Refusal> {
        self.query_as(Scope::Everyone, query)
    }

    pub(crate) fn query_as<Q: Query>(&self, scope: Scope, query: Q) -> Result<Q::Reply, Refusal> {
        finished(Saga::new(self, Caller { actor: Actor::Admin, scope }, None).query(query))
    }

    pub(crate) fn send<C: Command>(&self, command: C) -> Result<C::Reply, Refusal> {
        self.send_as(Scope::Everyone, command)
    }

    pub(crate) fn send_as<C: Command>(&self, scope: Scope, command: C) -> Result<C::Reply, Refusal> {
        finished(Saga::new(self, Caller { actor: Actor::Admin, scope }, None).send(command))
    }

    pub(crate) fn send_with_key<C: Keyed>(&self, key: RequestKey, command: C) -> Result<C::Reply, Refusal> {
        finished(self.saga(Some(key)).send(command))
    }

    /// Turns the clock in one jump, and lets everything that is then due happen.
    pub(crate) fn wait(&self, duration: Duration) {
        let later = self.now() + duration;
        self.state().now = later;
        (0..PARTITIONS).for_each(|partition| self.state().step(partition.into(), Input::Tick));
        self.run_effects();
    }

    pub(crate) fn set_clock_back(&self, duration: Duration) {
        let earlier = self.now() - duration;
        self.state().now = earlier;
    }

    /// Every owner dies, and another replays its log after the downtime.
    pub(crate) fn restart_after(&self, downtime: Duration) {
        let mut state = self.state();
        let now = state.now + downtime;
        state.owners =
            (0..).zip(&mut state.logs).map(|(partition, log)| log.take_over(partition, now)).collect();
        drop(state);
        self.wait(downtime);
    }

    pub(crate) fn restore_archive(&self, old_copy: Fetched) {
        self.state().old_archive = Some(old_copy);
    }

    /// No message between partitions arrives until the steps are over.
    pub(crate) fn with_messages_held<T>(&self, steps: impl FnOnce() -> T) -> T {
        self.state().are_messages_held = true;
        let outcome = steps();
        self.state().are_messages_held = false;
        self.wait(SECOND);
        outcome
    }

    /// Owners go on calling providers, but no result reaches them until the steps are over.
    pub(crate) fn with_results_lost(&self, steps: impl FnOnce()) {
        self.state().is_cut_off = true;
        steps();
        self.state().is_cut_off = false;
    }

    pub(crate) fn log(&self, route: Route) -> Log {
        self.state().logs[usize::from(route.partition(PARTITIONS))].clone()
    }

    /// Changes events that are already in the log, for the next owner to find.
    pub(crate) fn rewrite_log(&self, route: Route, change: impl Fn(&mut Event)) {
        for bytes in &mut self.state().logs[usize::from(route.partition(PARTITIONS))].0 {
            if let Record::Data(mut entry) = serde_json::from_slice(bytes).unwrap() {
                entry.events.iter_mut().for_each(&change);
                *bytes = entry.encode();
            }
        }
    }

    /// Restarts after adding an entry that today's commands would not write.
    pub(crate) fn restart_with(&self, route: Route, events: Vec<Event>) {
        let (at, mut state) = (self.now(), self.state());
        let log = &mut state.logs[usize::from(route.partition(PARTITIONS))];
        let Cursor { epoch, writer, seq, .. } = log.read().1;
        let (seq, actor, command, causes) = (seq + 1, Actor::Admin, "Earlier".into(), Vec::new());
        log.0.push(Entry { epoch, writer, seq, at, actor, command, causes, events }.encode());
        drop(state);
        self.restart_after(Duration::ZERO);
    }

    /// Without those that an owner writes for its own upkeep.
    pub(crate) fn events(&self) -> Vec<Event> {
        let records = (0..PARTITIONS).flat_map(|partition| self.log(Route(partition)).read().0);
        records
            .flat_map(|record| if let Record::Data(entry) = record { entry.events } else { vec![] })
            .filter(|event| {
                !matches!(event, Event::Horizon(_) | Event::Outbox(OutboxEvent::Acknowledged { .. }))
            })
            .collect()
    }

    #[track_caller]
    pub(crate) fn writing_nothing<T>(&self, steps: impl FnOnce() -> T) -> T {
        let before = self.events();
        let outcome = steps();
        assert_eq!(self.events(), before, "something was written");
        outcome
    }

    fn run_effects(&self) {
        let next = || self.state().effects.pop_front();
        while let Some((partition, effect)) = next() {
            let report = finished(effect.run(self));
            self.state().step(partition, Input::Report(report));
        }
    }

    fn answer(&self, request: Request) -> Answer {
        let is_message = matches!(request, Request::Deliver(_));
        let mut state = self.state();
        if state.is_cut_off || is_message && state.are_messages_held {
            return Answer::changing_hands();
        }
        state.requests_sent += 1;
        let reply_to = state.requests_sent;
        state.step(request.route().partition(PARTITIONS).into(), Input::Request(request, reply_to));
        drop(state);
        // A delivery reports back before other effects start, because their answers may wait for it.
        if !is_message {
            self.run_effects();
        }
        if !self.state().answers.contains_key(&reply_to) {
            self.wait(SECOND);
        }
        self.state().answers.remove(&reply_to).expect("an answer waits a second at most")
    }
}

pub(crate) fn finished<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().expect("nothing in a market has to be waited for")
}
