//! Clocks that are wrong: one node's for a moment, and the whole shop's from its start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::runtime::clock::{Clock, DEFAULT_SETTLE, Reading};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{Actor, ClockEvent, Event, SubscriptionChange, Timestamp};

use super::checks::read_log;
use super::client::Intent;
use super::network::Link;
use super::world::{DAY, PARTITIONS, Sim};
use super::{CLIENTS_IN_A_SQUALL, LULL, SQUALL, node, storm, workload};

const LEAPS: [Duration; 2] = [Duration::from_hours(2 * 24), Duration::from_hours(365 * 24)];
/// Added to the leap that a shop starts with. The calm days then reach the dates that it wrote two days ahead, and a
/// later leap is not taken for its return.
const ODD_MINUTES: Duration = Duration::from_mins(5);
const MAX_SKEW_MS: i64 = 4_000;

/// The commands that a timer must not give while the clock is in doubt.
const FOR_GOOD: [&str; 8] = [
    "Renew",
    "GiveNotice",
    "MoveHorizon",
    "StartActivity",
    "SteerDiscount",
    "SteerCoupon",
    "SteerFlashSale",
    "EndVenue",
];

/// What all machines' clocks have in common.
#[derive(Clone, Copy, Default)]
pub struct Machines {
    ahead: Duration,
    /// There are no brokers to ask the time.
    are_embedded: bool,
}

/// One node's system clock, and what the node makes of it.
pub struct NodeClock {
    believed: Clock,
    skew_ms: i64,
    /// How far it has leapt ahead, and until when.
    leap: (Duration, Duration),
}

fn monotonic(sim: &Sim) -> Duration {
    sim.now().since(Timestamp::MIN)
}

impl NodeClock {
    pub fn new(sim: &Sim) -> Self {
        let believed = Clock::new(sim.now() + sim.machines.lock().ahead, monotonic(sim), DEFAULT_SETTLE);
        Self { believed, skew_ms: 0, leap: Default::default() }
    }

    pub fn skew(&mut self, sim: &Sim) {
        self.skew_ms = sim.dice.within(-MAX_SKEW_MS..=MAX_SKEW_MS);
    }

    pub fn leap(&mut self, sim: &Sim) {
        self.leap = (sim.dice.pick(&LEAPS), sim.elapsed() + sim.dice.millis(100..=4_000));
    }

    pub fn read(&mut self, sim: &Sim) -> Reading {
        let Machines { ahead, are_embedded } = *sim.machines.lock();
        // The calm's checks compare times across partitions.
        let skew_ms = if sim.is_stormy() { self.skew_ms } else { 0 };
        let steady = Timestamp::from_ms((sim.now() + ahead).ms() + skew_ms);
        let (leap, until) = self.leap;
        if !are_embedded {
            self.believed.hear_brokers(sim.now(), monotonic(sim));
        }
        let reading =
            self.believed.read(if sim.elapsed() < until { steady + leap } else { steady }, monotonic(sim));
        assert!(reading.now.ms() <= (sim.now() + ahead).ms() + MAX_SKEW_MS, "a leap was believed");
        reading
    }
}

/// The shop starts embedded with its clock far ahead, and trades. The clock is put right, before or after it has
/// been believed, and the shop trades again.
pub async fn start_far_ahead(sim: &Arc<Sim>) -> Vec<Intent> {
    let (ahead, is_believed) = (sim.dice.pick(&LEAPS) + ODD_MINUTES, sim.dice.one_in(2));
    *sim.machines.lock() = Machines { ahead, are_embedded: true };
    (0..PARTITIONS).filter_map(|partition| sim.nodes.latest(partition)).for_each(|node| node.crash());
    sim.sleep(node::TAKE_OVER).await;
    let mut intents = trade(sim).await;
    nothing_was_done_for_good(sim);

    if sim.tally.note("clock: far ahead for long enough to be believed", is_believed) {
        sim.jump_clocks(DEFAULT_SETTLE);
        sim.sleep(LULL).await;
    }
    sim.machines.lock().ahead = Duration::ZERO;
    every_seller_takes_orders(sim).await;
    intents.extend(trade(sim).await);
    sim.machines.lock().are_embedded = false;
    intents
}

async fn trade(sim: &Arc<Sim>) -> Vec<Intent> {
    let intents = storm(sim, SQUALL, CLIENTS_IN_A_SQUALL, workload::UNDER_A_WRONG_CLOCK).await;
    sim.sleep(LULL).await;
    intents
}

fn nothing_was_done_for_good(sim: &Sim) {
    for (_, entry) in read_log(sim).iter().filter(|(_, entry)| entry.at > sim.now() + DAY) {
        let is_for_good = entry.actor == Actor::System && FOR_GOOD.contains(&&*entry.command);
        assert!(!is_for_good, "done while the clock was in doubt: {entry:#?}");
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
        sim.tally.note("clock: an order taken just after it was put right", placed.is_ok());
    }
}

/// Once the clock has long been right.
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
            note(sim, event);
        }
    }
    let latest = sim.now() + 3 * DAY;
    assert!(days.values().all(|day| *day <= latest.day_in(&sim.settings.zone)), "a booking is in the future");
    assert!(
        period_ends.values().all(|due_at| *due_at <= Some(latest)),
        "a renewal was put off: {period_ends:?}"
    );
}

fn note(sim: &Sim, event: &Event) {
    let is_rescheduled =
        matches!(event, Event::Subscription(event) if event.change == SubscriptionChange::Rescheduled);
    sim.tally.note("clock: a subscription rescheduled", is_rescheduled);
    let Event::Clock(event) = event else { return };
    sim.tally.note("clock: doubted", matches!(event, ClockEvent::Doubted { .. }));
    sim.tally.note("clock: a step forward believed", matches!(event, ClockEvent::SteppedForward { .. }));
    sim.tally.note("clock: corrected", matches!(event, ClockEvent::Corrected { .. }));
    sim.tally.note("clock: bookings moved", matches!(event, ClockEvent::Rebooked { .. }));
}
