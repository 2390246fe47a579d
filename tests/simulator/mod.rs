//! The real owners, sagas and errands, run in simulated time through a storm of faults and then a calm.
//!
//! A seed decides everything. `TILLROLL_SIM_SEEDS=n` sets how many run, and `TILLROLL_SIM_SEED=n` replays one.

mod checks;
mod client;
mod dice;
mod executor;
mod log;
mod nemesis;
mod network;
mod node;
mod provider;
mod tally;
mod workload;
mod world;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use self::executor::Executor;
use self::world::{PARTITIONS, Sim};

const SEEDS: u64 = 200;
/// With fewer, a rare kind of event may fairly be missing.
const SEEDS_THAT_SEE_EVERYTHING: u64 = 100;
const CLIENTS: usize = 10;
const STORM: Duration = Duration::from_secs(60);
/// Longer than a sale, an order and its grace, and the slowest retry, one after another.
const SETTLING: Duration = Duration::from_secs(120);
const PAST_EVERY_OFFER: Duration = Duration::from_hours(2);
const LAST_TIMERS: Duration = Duration::from_secs(2);
/// A run that is still going by then is stuck.
const LONGEST_RUN: Duration = Duration::from_secs(900);

#[test]
fn every_promise_survives_the_storm() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match number("TILLROLL_SIM_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("TILLROLL_SIM_SEEDS").unwrap_or(SEEDS),
    };
    let total = tally::Tally::default();
    for seed in seeds.clone() {
        total.add(&simulate(seed).tally);
    }
    println!("{total}");
    if seeds.end - seeds.start >= SEEDS_THAT_SEE_EVERYTHING {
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
    executor.run(story(sim.clone()), LONGEST_RUN);
    sim
}

async fn story(sim: Arc<Sim>) {
    for partition in 0..PARTITIONS {
        sim.start(|sim| node::keep_owned(sim, partition));
    }
    sim.sleep(node::TAKE_OVER).await;
    workload::open_shop(&sim).await;

    sim.set_stormy(true);
    sim.start(|sim| nemesis::rage(sim, STORM));
    let clients = join_all((0..CLIENTS).map(|_| client::shop(&sim))).await;
    provider::finish_notifying(&sim).await;
    sim.sleep(SETTLING).await;

    checks::claims(&sim).await;
    sim.jump_clocks(PAST_EVERY_OFFER);
    sim.sleep(LAST_TIMERS).await;
    checks::the_rest(&sim, &clients.into_iter().flatten().collect::<Vec<_>>()).await;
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
