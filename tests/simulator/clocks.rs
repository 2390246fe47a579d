//! Wrong clocks: one node's clock jumps for a moment, or the whole shop starts with its clock far ahead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::runtime::clock::{Clock, DEFAULT_SETTLE, Reading};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{Actor, ClockEvent, Event, SubscriptionChange, Timestamp};

use super::checks::read_log;
use super::client::OperationRecord;
use super::network::Link;
use super::world::{DAY, PARTITIONS, Sim};
use super::{SHORT_FAULT_PHASE, SHORT_PHASE_CLIENTS, SHORT_QUIET_PHASE, node, run_fault_phase, workload};

const JUMPS: [Duration; 2] = [Duration::from_hours(2 * 24), Duration::from_hours(365 * 24)];
/// This is added to the jump that a shop starts with. The later quiet days then reach the dates that the shop wrote two
/// days ahead, and a later jump is not mistaken for a return to the same wrong time.
const ODD_MINUTES: Duration = Duration::from_mins(5);
const MAX_SKEW_MS: i64 = 4_000;

/// The stored names of the commands that a timer must not send while the clock is in doubt.
const IRREVERSIBLE_COMMANDS: [&str; 8] = [
    "Renew",
    "GiveNotice",
    "MoveHorizon",
    "StartActivity",
    "SteerDiscount",
    "SteerCoupon",
    "SteerFlashSale",
    "EndVenue",
];

/// The clock conditions that all nodes share.
#[derive(Clone, Copy, Default)]
pub struct SharedClock {
    ahead: Duration,
    /// An embedded shop has no brokers to compare its clock with.
    is_embedded: bool,
}

/// One node's system clock, and the time that the node derives from it.
pub struct NodeClock {
    believed: Clock,
    skew_ms: i64,
    /// How far the clock has jumped ahead, and the simulated time at which the jump ends.
    jump: (Duration, Duration),
}

fn monotonic(sim: &Sim) -> Duration {
    sim.now().since(Timestamp::MIN)
}

impl NodeClock {
    pub fn new(sim: &Sim) -> Self {
        let believed = Clock::new(sim.now() + sim.shared_clock.lock().ahead, monotonic(sim), DEFAULT_SETTLE);
        Self { believed, skew_ms: 0, jump: Default::default() }
    }

    pub fn skew(&mut self, sim: &Sim) {
        self.skew_ms = sim.rng.in_range(-MAX_SKEW_MS..=MAX_SKEW_MS);
    }

    pub fn jump(&mut self, sim: &Sim) {
        self.jump = (sim.rng.pick(&JUMPS), sim.elapsed() + sim.rng.millis(100..=4_000));
    }

    pub fn read(&mut self, sim: &Sim) -> Reading {
        let SharedClock { ahead, is_embedded } = *sim.shared_clock.lock();
        // Skew stops in quiet phases, because the checks compare times across partitions.
        let skew_ms = if sim.faults_enabled() { self.skew_ms } else { 0 };
        let steady = Timestamp::from_ms((sim.now() + ahead).ms() + skew_ms);
        let (jump, until) = self.jump;
        if !is_embedded {
            self.believed.note_brokers_time(sim.now(), monotonic(sim));
        }
        let reading =
            self.believed.read(if sim.elapsed() < until { steady + jump } else { steady }, monotonic(sim));
        assert!(reading.now.ms() <= (sim.now() + ahead).ms() + MAX_SKEW_MS, "a clock jump was trusted");
        reading
    }
}

/// Restarts the shop as embedded with its clock far ahead, and runs a workload. Then corrects the clock, before or
/// after the shop has come to trust it, and runs the workload again.
pub async fn start_far_ahead(sim: &Arc<Sim>) -> Vec<OperationRecord> {
    let (ahead, is_believed) = (sim.rng.pick(&JUMPS) + ODD_MINUTES, sim.rng.one_in(2));
    *sim.shared_clock.lock() = SharedClock { ahead, is_embedded: true };
    (0..PARTITIONS).filter_map(|partition| sim.nodes.latest(partition)).for_each(|node| node.crash());
    sim.sleep(node::TAKE_OVER).await;
    let mut history = run_workload(sim).await;
    assert_nothing_irreversible_was_done(sim);

    if sim.counters.count("clock: far ahead for long enough to be believed", is_believed) {
        sim.jump_clocks(DEFAULT_SETTLE);
        sim.sleep(SHORT_QUIET_PHASE).await;
    }
    sim.shared_clock.lock().ahead = Duration::ZERO;
    every_seller_takes_orders(sim).await;
    history.extend(run_workload(sim).await);
    sim.shared_clock.lock().is_embedded = false;
    history
}

async fn run_workload(sim: &Arc<Sim>) -> Vec<OperationRecord> {
    let history =
        run_fault_phase(sim, SHORT_FAULT_PHASE, SHORT_PHASE_CLIENTS, workload::UNDER_A_WRONG_CLOCK).await;
    sim.sleep(SHORT_QUIET_PHASE).await;
    history
}

fn assert_nothing_irreversible_was_done(sim: &Sim) {
    for (_, entry) in read_log(sim).iter().filter(|(_, entry)| entry.at > sim.now() + DAY) {
        let is_irreversible =
            entry.actor == Actor::System && IRREVERSIBLE_COMMANDS.contains(&&*entry.command);
        assert!(!is_irreversible, "done while the clock was in doubt: {entry:#?}");
    }
}

async fn every_seller_takes_orders(sim: &Arc<Sim>) {
    let link = Link::new(sim);
    for checkout in workload::a_cart_for_each_seller("zed") {
        let placed =
            tillroll_commands::orders::checkout(&mut Saga::new(&link, Caller::SYSTEM, None), checkout).await;
        assert!(
            !matches!(placed, Err(Refusal::AttemptAbandoned)),
            "the shop is closed after its clock was put right"
        );
        sim.counters.count("clock: an order taken just after it was put right", placed.is_ok());
    }
}

/// This must run after the clock has been right for a long time.
pub fn check_no_date_is_left_ahead(sim: &Sim) {
    let (mut days, mut period_ends) = (BTreeMap::new(), BTreeMap::new());
    for (partition, entry) in read_log(sim) {
        for (index, event) in entry.events.iter().enumerate() {
            match event {
                Event::Booked(booking) => _ = days.insert((partition, entry.seq, index), booking.day),
                Event::Clock(ClockEvent::Rebooked { day, bookings }) => {
                    days.extend(bookings.iter().map(|moved| ((partition, moved.seq, moved.index), *day)));
                }
                Event::Subscription(event) => {
                    let subscription = &event.subscription;
                    period_ends.insert(subscription.id, subscription.due_at);
                }
                _ => {}
            }
            count_event(sim, event);
        }
    }
    let latest = sim.now() + 3 * DAY;
    assert!(
        days.values().all(|day| *day <= latest.day_in(sim.settings.zone())),
        "a booking is in the future"
    );
    assert!(
        period_ends.values().all(|due_at| *due_at <= Some(latest)),
        "a renewal was put off: {period_ends:?}"
    );
}

fn count_event(sim: &Sim, event: &Event) {
    let is_rescheduled =
        matches!(event, Event::Subscription(event) if event.change == SubscriptionChange::Rescheduled);
    sim.counters.count("clock: a subscription rescheduled", is_rescheduled);
    let Event::Clock(event) = event else { return };
    sim.counters.count("clock: doubted", matches!(event, ClockEvent::Doubted { .. }));
    sim.counters.count("clock: a step forward believed", matches!(event, ClockEvent::SteppedForward { .. }));
    sim.counters.count("clock: corrected", matches!(event, ClockEvent::Corrected { .. }));
    sim.counters.count("clock: bookings moved", matches!(event, ClockEvent::Rebooked { .. }));
}
