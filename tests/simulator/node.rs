//! A simulated process that claims one partition and drives its [`Owner`].

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tillroll_commands::Answer;
use tillroll_commands::runtime::Effect;
use tillroll_commands::runtime::owner::{self, Action, ClaimedPartition, Fetch, Input, Owner};
use tillroll_events::log::{Cursor, Identity};
use tillroll_events::{Bits, Partition, Route, Timestamp};

use super::clocks::NodeClock;
use super::executor::Channel;
use super::network::Link;
use super::world::{PARTITIONS, Sim};
use super::{archive, log};

/// Enough time, in a quiet phase, for an ownerless partition to get an owner.
pub const TAKE_OVER: Duration = Duration::from_secs(1);
const IDLE_TICK: Duration = Duration::from_millis(200);

/// The channel on which an owner answers one request.
pub type ReplySender = Arc<Channel<Answer>>;

pub enum Signal {
    Input(Input<ReplySender>),
    StepDown,
    Freeze(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Serving,
    /// The node no longer owns its partition, but its effects keep running.
    SteppedDown,
    Crashed,
}

pub struct Node {
    partition: Partition,
    epoch: u64,
    pub inbox: Arc<Channel<Signal>>,
    pub health: Mutex<Health>,
    pub clock: Mutex<NodeClock>,
}

/// Every node that has ever owned each partition, in epoch order.
#[derive(Default)]
pub struct Nodes(Mutex<[Vec<Arc<Node>>; PARTITIONS as usize]>);

impl Nodes {
    pub fn latest(&self, partition: Partition) -> Option<Arc<Node>> {
        self.0.lock()[usize::from(partition)].last().filter(|node| node.is_serving()).cloned()
    }

    /// An owner that has been replaced and does not know it yet.
    pub fn deposed(&self, partition: Partition) -> Option<Arc<Node>> {
        self.0.lock()[usize::from(partition)].iter().rev().skip(1).find(|node| node.is_serving()).cloned()
    }

    fn add(&self, node: Arc<Node>) {
        let nodes = &mut self.0.lock()[usize::from(node.partition)];
        nodes.push(node);
        nodes.sort_by_key(|node| node.epoch);
    }
}

pub async fn keep_owned(sim: Arc<Sim>, partition: Partition) {
    loop {
        if sim.nodes.latest(partition).is_none() {
            sim.start(|sim| claim_and_serve(sim, partition));
        }
        sim.sleep(sim.rng.millis(100..=400)).await;
    }
}

/// Takes the partition over from any current owner, and serves it until the node crashes or steps down.
pub async fn claim_and_serve(sim: Arc<Sim>, partition: Partition) {
    let (mut cursor, mut state) = archive::checkpoint(&sim, partition);
    let mut replay = |end| {
        sim.log.read(partition, &mut cursor, end).iter().for_each(|entry| state.apply(entry));
        cursor
    };
    let log_id = Bits::new(Timestamp::MIN, Route::CONTROL, 0).into();
    let identity = Identity { log_id, partitions: PARTITIONS, currency: sim.settings.currency };
    let claim = owner::claim(identity, replay(sim.log.end(partition)), sim.rng.next_u64(), String::new());
    let Some(offsets) = log::append(&sim, partition, vec![claim.encode()]).await else { return };
    replay(offsets[0] + 1);

    let (epoch, settings) = (claim.epoch, super::rules::flags(&sim));
    let seed = std::array::from_fn(|_| sim.rng.next_u64() as u8);
    let mut clock = NodeClock::new(&sim);
    let owner = Owner::take_over(
        ClaimedPartition { partition, state, cursor, claim, settings, seed },
        clock.read(&sim).now,
    );
    sim.counters.count("owner: lost the race to claim", owner.is_none());
    sim.counters.count("owner: took over", owner.is_some() && epoch > 1);
    let Some(owner) = owner else { return };
    let (inbox, health) = (Channel::new(), Mutex::new(Health::Serving));
    let node = Arc::new(Node { partition, epoch, inbox, health, clock: clock.into() });
    sim.nodes.add(node.clone());
    node.unless_crashed(node.serve(&sim, owner)).await;
}

impl Node {
    fn is_serving(&self) -> bool {
        *self.health.lock() == Health::Serving
    }

    pub fn crash(&self) {
        *self.health.lock() = Health::Crashed;
    }

    /// A crash drops the work at whichever await it has reached.
    async fn unless_crashed(&self, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        let has_crashed = || *self.health.lock() == Health::Crashed;
        poll_fn(|context| if has_crashed() { Poll::Ready(()) } else { work.as_mut().poll(context) }).await;
    }

    async fn serve(self: &Arc<Self>, sim: &Arc<Sim>, mut owner: Owner<ReplySender>) {
        loop {
            let input = match sim.timeout(IDLE_TICK, self.inbox.next()).await {
                Some(Signal::Input(input)) => input,
                Some(Signal::StepDown) => break,
                Some(Signal::Freeze(duration)) => {
                    sim.sleep(duration).await;
                    continue;
                }
                None => Input::Tick,
            };
            let now = self.clock.lock().read(sim);
            let mut actions = Vec::new();
            owner.step(input, now, &mut actions);
            owner.step(Input::Tick, now, &mut actions);
            actions.into_iter().for_each(|action| self.perform(sim, action));
        }
        *self.health.lock() = Health::SteppedDown;
        owner.step_down().into_iter().for_each(|(reply_sender, answer)| reply_sender.put(answer));
    }

    fn perform(self: &Arc<Self>, sim: &Arc<Sim>, action: Action<ReplySender>) {
        sim.counters.count("owner: read a gap", matches!(action, Action::ReadGap { .. }));
        sim.counters.count("owner: found itself deposed", matches!(action, Action::StepDown));
        let node = self.clone();
        match action {
            Action::Append(group) => sim.start(|sim| node.append(sim, group)),
            Action::ReadGap { from, end } => sim.start(|sim| node.read_gap(sim, from, end)),
            Action::StepDown => self.inbox.put(Signal::StepDown),
            Action::Answer(reply_sender, answer) => reply_sender.put(answer),
            Action::Fetch(fetch) => sim.start(|sim| node.fetch(sim, fetch)),
            Action::Run(effect) => sim.start(|sim| node.run(sim, effect)),
        }
    }

    async fn append(self: Arc<Self>, sim: Arc<Sim>, group: Vec<(String, Vec<u8>)>) {
        let records = group.into_iter().map(|(_key, record)| record).collect();
        let offsets = log::append(&sim, self.partition, records).await;
        self.inbox.put(offsets.map_or(Signal::StepDown, |offsets| Signal::Input(Input::Appended(offsets))));
    }

    async fn read_gap(self: Arc<Self>, sim: Arc<Sim>, mut cursor: Cursor, end: i64) {
        sim.network_delay("log: slow").await;
        sim.log.read(self.partition, &mut cursor, end);
        self.inbox.put(Signal::Input(Input::GapRead(cursor)));
    }

    async fn fetch(self: Arc<Self>, sim: Arc<Sim>, fetch: Box<Fetch<ReplySender>>) {
        let fetched = archive::fetch(&sim, self.partition, &fetch.ids).await;
        self.inbox.put(Signal::Input(Input::Fetched(fetch, fetched)));
    }

    async fn run(self: Arc<Self>, sim: Arc<Sim>, effect: Effect) {
        let link = Link::new(&sim);
        let report = async { self.inbox.put(Signal::Input(Input::Report(effect.run(&link).await))) };
        self.unless_crashed(report).await;
    }
}
