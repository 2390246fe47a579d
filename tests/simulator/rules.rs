//! An operator who changes the time zone during a fault phase, on some nodes or on all of them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use tillroll_commands::runtime::rules;
use tillroll_commands::{Caller, Saga, Settings};
use tillroll_events::{BusinessRules, Event, RulesEvent, Zone};

use super::checks::read_log;
use super::network::Link;
use super::node;
use super::world::{PARTITIONS, Sim};

/// Enough time, in a quiet phase, for a change of the business rules to finish.
pub const CHANGE: Duration = Duration::from_secs(3);

/// The flags of a node that starts now.
pub fn flags(sim: &Sim) -> Arc<Settings> {
    if *sim.has_moved_zone.lock() == sim.inject_fault("rules: a node has other flags", 8) {
        return sim.settings.clone();
    }
    let time_zone = Zone(TimeZone::get("America/New_York").unwrap());
    Arc::new(sim.settings.with_rules(BusinessRules { time_zone, ..sim.settings.rules.clone() }))
}

/// Keeps reconciling a node's flags with the shop's business rules, as every real node does.
pub async fn keep_reconciling(sim: Arc<Sim>) {
    loop {
        let (link, wanted) = (Link::new(&sim), flags(&sim).rules.clone());
        let outcome =
            rules::reconcile(&mut Saga::new(&link, Caller::SYSTEM, None), PARTITIONS, &wanted).await;
        sim.counters
            .count("rules: a node was overruled", outcome.as_ref().is_ok_and(|rules| *rules != wanted));
        sim.sleep(Duration::from_millis(if outcome.is_ok() { 1_000 } else { 50 })).await;
    }
}

pub fn restart_in_another_zone(sim: &Arc<Sim>) {
    *sim.has_moved_zone.lock() ^= true;
    (0..PARTITIONS).for_each(|partition| sim.start(|sim| node::claim_and_serve(sim, partition)));
}

/// Checks only the final versions. The audit checks the steps that led to them.
pub fn check_all_partitions_agree(sim: &Sim) {
    let mut versions = [0; PARTITIONS as usize];
    for (partition, entry) in read_log(sim) {
        if let Some(Event::Rules(RulesEvent::Adopted { version })) = entry.events.first() {
            versions[usize::from(partition)] = *version;
        }
    }
    assert_eq!(BTreeSet::from(versions).len(), 1, "the partitions ended on the rules {versions:?}");
    sim.counters.count("rules: changed", versions[0] > 1);
}
