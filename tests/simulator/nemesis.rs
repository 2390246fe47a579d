//! The nemesis, in Jepsen's sense: it injects faults into owners and clocks during a fault phase.

use std::sync::Arc;
use std::time::Duration;

use super::node::{self, Signal};
use super::world::{DAY, PARTITIONS, Sim};

/// Injects faults for `duration`, and then ends the fault phase. It forces no take-over at the end, because a replay
/// would hide work that an owner forgot.
pub async fn inject_faults(sim: Arc<Sim>, duration: Duration) {
    let ends_at = sim.elapsed() + duration;
    while sim.elapsed() < ends_at {
        sim.sleep(sim.rng.millis(1..=1_000)).await;
        inject_node_faults(&sim);
    }
    sim.set_faults_enabled(false);
}

/// Advances the clock by a day, and may crash an owner just as that day's renewals fall due.
pub async fn begin_a_day(sim: Arc<Sim>) {
    sim.jump_clocks(DAY);
    sim.sleep(sim.rng.millis(0..=250)).await;
    let node = sim.nodes.latest(sim.rng.in_range(0..=PARTITIONS - 1));
    if let Some(node) = node.filter(|_| sim.inject_fault("owner: crashed among renewals", 3)) {
        node.crash();
    }
}

fn inject_node_faults(sim: &Arc<Sim>) {
    if sim.inject_fault("clock: jumped ahead", 40) {
        sim.jump_clocks(sim.rng.millis(1_000..=15_000));
    }
    if sim.inject_fault("rules: every node restarted in another zone", 300) {
        super::rules::restart_in_another_zone(sim);
    }
    let partition = sim.rng.in_range(0..=PARTITIONS - 1);
    while sim.inject_fault("owner: challenged by a rival", 8) {
        sim.start(|sim| node::claim_and_serve(sim, partition));
    }
    let Some(node) = sim.nodes.latest(partition) else { return };
    if sim.inject_fault("clock: skewed on one node", 10) {
        node.clock.lock().skew(sim);
    }
    if sim.inject_fault("clock: far ahead on one node, for a moment", 10) {
        node.clock.lock().jump(sim);
    }
    if sim.inject_fault("owner: frozen past its lease", 15) {
        node.inbox.put(Signal::Freeze(sim.rng.millis(500..=8_000)));
        sim.start(|sim| node::claim_and_serve(sim, partition));
    }
    if sim.inject_fault("owner: crashed", 20) {
        node.crash();
    }
}
