//! What befalls owners and clocks during the storm.

use std::sync::Arc;
use std::time::Duration;

use super::node::{self, Signal};
use super::world::{DAY, PARTITIONS, Sim};

/// Ends the storm after `duration`. It forces no take-over then, which would make up for forgotten work.
pub async fn rage(sim: Arc<Sim>, duration: Duration) {
    let calm_at = sim.elapsed() + duration;
    while sim.elapsed() < calm_at {
        sim.sleep(sim.dice.millis(1..=1_000)).await;
        strike(&sim);
    }
    sim.set_stormy(false);
}

/// Renewals fall due as a day begins, so that is when an owner has to die.
pub async fn begin_a_day(sim: Arc<Sim>) {
    sim.jump_clocks(DAY);
    sim.sleep(sim.dice.millis(0..=250)).await;
    let node = sim.nodes.latest(sim.dice.within(0..=PARTITIONS - 1));
    if let Some(node) = node.filter(|_| sim.strikes("owner: crashed among renewals", 3)) {
        node.crash();
    }
}

fn strike(sim: &Arc<Sim>) {
    if sim.strikes("clock: jumped ahead", 40) {
        sim.jump_clocks(sim.dice.millis(1_000..=15_000));
    }
    if sim.strikes("rules: every node restarted in another zone", 300) {
        super::rules::restart_in_another_zone(sim);
    }
    let partition = sim.dice.within(0..=PARTITIONS - 1);
    while sim.strikes("owner: challenged by a rival", 8) {
        sim.start(|sim| node::bid(sim, partition));
    }
    let Some(node) = sim.nodes.latest(partition) else { return };
    if sim.strikes("clock: skewed on one node", 10) {
        node.clock.lock().skew(sim);
    }
    if sim.strikes("clock: far ahead on one node, for a moment", 10) {
        node.clock.lock().leap(sim);
    }
    if sim.strikes("owner: frozen past its lease", 15) {
        node.inbox.put(Signal::Freeze(sim.dice.millis(500..=8_000)));
        sim.start(|sim| node::bid(sim, partition));
    }
    if sim.strikes("owner: crashed", 20) {
        node.crash();
    }
}
