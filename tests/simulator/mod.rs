//! The real owners, sagas and errands, run in simulated time through a storm of faults and then a calm.
//! In between come a few days, each with a squall, in which subscriptions renew.
//!
//! A seed decides everything. `TILLROLL_SIM_SEEDS=n` sets how many run, and `TILLROLL_SIM_SEED=n` replays one.

mod archive;
mod checks;
mod client;
mod clocks;
mod closing;
mod dice;
mod dispatcher;
mod endpoints;
mod executor;
mod log;
mod lookout;
mod mandates;
mod nemesis;
mod network;
mod node;
mod provider;
mod rules;
mod tally;
mod workload;
mod world;

use std::panic::catch_unwind;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;

use self::client::Intent;
pub use self::closing::log_of_a_closed_shop;
use self::executor::Executor;
use self::workload::Menu;
use self::world::{DAY, PARTITIONS, Sim};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With fewer, a rare kind of event may fairly be missing.
const SEEDS: u64 = 150;
const CLIENTS: usize = 10;
const STORM: Duration = Duration::from_secs(60);
/// Longer than a sale, an order and its grace, and the slowest retry, one after another.
const SETTLING: Duration = Duration::from_secs(120);
const DAYS: usize = 3;
const SQUALL: Duration = Duration::from_secs(4);
const CLIENTS_IN_A_SQUALL: usize = 4;
/// Longer than any request is under way. Receipts are kept for a day, so none may be in flight when one passes.
const LULL: Duration = Duration::from_secs(40);
/// A run that is still going by then is stuck.
const MAX_RUN: Duration = Duration::from_secs(900);

#[test]
fn every_promise_survives_the_storm() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match number("TILLROLL_SIM_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("TILLROLL_SIM_SEEDS").unwrap_or(SEEDS),
    };
    let (total, failed) = (tally::Tally::default(), Mutex::new(Vec::new()));
    let (waiting, cores) =
        (Mutex::new(seeds.clone()), thread::available_parallelism().map_or(1, usize::from));
    let next = || waiting.lock().next();
    let take_seeds = || {
        while let Some(seed) = next() {
            match catch_unwind(|| simulate(seed)) {
                Ok(sim) => total.add(&sim.tally),
                Err(_) => failed.lock().push(seed),
            }
        }
    };
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(take_seeds))));
    println!("{total}");
    assert_eq!(failed.into_inner(), [0; 0], "these seeds failed");
    if seeds.end - seeds.start >= SEEDS {
        assert_eq!(total.never_seen(), [""; 0], "these never happened, so nothing was proved about them");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let [first, again, other] = [1, 1, 2].map(|seed| simulate(seed).log.records());
    assert!(first == again, "one seed gave two logs");
    assert!(first != other, "two seeds gave one log");
}

fn simulate(seed: u64) -> Arc<Sim> {
    let _hint = ReplayHint(seed);
    let executor = Executor::default();
    let sim = Arc::new(Sim::new(seed, executor.scheduler()));
    executor.run(story(sim.clone()), MAX_RUN);
    sim
}

async fn story(sim: Arc<Sim>) {
    for partition in 0..PARTITIONS {
        sim.start(|sim| node::keep_owned(sim, partition));
    }
    sim.start(rules::keep_reconciling);
    sim.sleep(node::TAKE_OVER).await;
    workload::open_shop(&sim).await;

    for partition in 0..PARTITIONS {
        sim.start(|sim| archive::keep_archiving(sim, partition));
        sim.start(|sim| lookout::keep_watch(sim, partition));
        sim.start(|sim| dispatcher::keep_dispatching(sim, partition));
    }

    let mut intents = storm(&sim, STORM, CLIENTS, workload::EVERYTHING).await;
    sim.sleep(SETTLING).await;
    checks::claims(&sim).await;
    if sim.dice.one_in(2) {
        intents.extend(clocks::start_far_ahead(&sim).await);
    }

    for _ in 0..DAYS {
        sim.start(nemesis::begin_a_day);
        intents.extend(storm(&sim, SQUALL, CLIENTS_IN_A_SQUALL, workload::AROUND_RENEWALS).await);
        sim.sleep(LULL).await;
    }
    heal(&sim).await;
    rules::check_all_partitions_agree(&sim);
    checks::the_rest(&sim, &intents).await;
    clocks::check_no_date_is_left_ahead(&sim);
}

async fn storm(sim: &Arc<Sim>, duration: Duration, clients: usize, menu: Menu) -> Vec<Intent> {
    sim.set_stormy(true);
    sim.start(|sim| nemesis::rage(sim, duration));
    let intents = join_all((0..clients).map(|_| client::shop(sim, menu))).await;
    provider::finish_notifying(sim).await;
    intents.into_iter().flatten().collect()
}

/// One calm day, which is longer than any retry waits.
async fn heal(sim: &Arc<Sim>) {
    sim.jump_clocks(DAY);
    sim.sleep(LULL).await;
    // The payments of the renewals that have just lapsed are closed a minute later.
    sim.jump_clocks(Duration::from_mins(1));
    sim.sleep(LULL).await;
    provider::finish_notifying(sim).await;
    workload::clear_the_list(sim, checks::open_exceptions(&checks::read_log(sim))).await;
    sim.sleep(LULL).await;
}

/// Names the seed whatever panics, be it a check or the engine itself.
struct ReplayHint(u64);

impl Drop for ReplayHint {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Replay this failure with TILLROLL_SIM_SEED={}", self.0);
        }
    }
}
