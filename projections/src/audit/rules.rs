//! Checks that all partitions go through the same sets of business rules, and that none books anything while it changes
//! from one set to the next.

use std::collections::BTreeMap;

use tillroll_events::{Partition, RuleChange, RulesEvent};

use super::{AuditReport, Faults, require};

#[derive(Default)]
pub(super) struct RulesChecker {
    partitions: u16,
    changes: BTreeMap<u64, RuleChange>,
    prepared: BTreeMap<Partition, u64>,
    adopted: BTreeMap<Partition, u64>,
}

impl RulesChecker {
    pub fn new(partitions: u16) -> Self {
        Self { partitions, ..Self::default() }
    }

    pub fn record(&mut self, partition: Partition, event: &RulesEvent, faults: &mut Faults) {
        let due = self.adopted.get(&partition).map_or(1, |version| version.saturating_add(1));
        match event {
            RulesEvent::Prepared(change) => {
                let version = change.version;
                require!(faults, version == due, "rules {version} are prepared when {due} are due");
                let first = self.changes.entry(version).or_insert_with(|| (**change).clone());
                require!(faults, *first == **change, "rules {version} are not those of the other partitions");
                self.prepared.insert(partition, version);
            }
            RulesEvent::Adopted { version } => {
                require!(
                    faults,
                    self.prepared.get(&partition) == Some(version),
                    "rules {version} were not prepared"
                );
                self.adopted.insert(partition, *version);
            }
        }
    }

    pub fn check_may_book(&self, partition: Partition, faults: &mut Faults) {
        require!(faults, !self.is_changing(partition), "it books while the business rules are changing");
    }

    fn is_changing(&self, partition: Partition) -> bool {
        self.prepared.get(&partition) != self.adopted.get(&partition)
    }

    /// An adoption depends on every partition's preparation, so a consistent cut that has the adoption has those too.
    pub fn close(&self, report: &mut AuditReport, faults: &mut Faults) {
        let newest = self.adopted.values().max();
        for partition in 0..self.partitions {
            let has_stopped = self.prepared.get(&partition) >= newest;
            require!(
                faults,
                has_stopped,
                "partition {partition} still decides by rules that others have replaced"
            );
            if self.is_changing(partition) {
                report.pending.push(format!("partition {partition} is changing its business rules"));
            }
        }
    }
}
