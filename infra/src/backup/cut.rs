//! Tells whether the entries copied so far rest on any that are not among them.

use std::collections::BTreeMap;

use tillroll_events::Partition;
use tillroll_events::log::{Damage, Entry};

#[derive(Default)]
pub struct Cut(BTreeMap<Partition, Edge>);

/// Where the cut crosses one partition.
#[derive(Default)]
struct Edge {
    seq: u64,
    /// Its latest entry that another cites.
    cited: u64,
}

impl Cut {
    pub fn take(&mut self, here: Partition, entry: &Entry) {
        self.edge(here).seq = entry.seq;
        for cause in &entry.causes {
            let edge = self.edge(cause.partition);
            edge.cited = edge.cited.max(cause.seq);
        }
    }

    /// A partition of which the cut must take more.
    pub fn first_short(&self) -> Option<Partition> {
        self.0.keys().copied().find(|partition| self.shortfall(*partition).is_some())
    }

    /// What would be wrong if the partition ended at the cut.
    pub fn shortfall(&self, partition: Partition) -> Option<Damage> {
        let Edge { seq, cited } = *self.0.get(&partition)?;
        (cited > seq).then_some(Damage::LostTail { cited, seq })
    }

    fn edge(&mut self, partition: Partition) -> &mut Edge {
        self.0.entry(partition).or_default()
    }
}

#[cfg(test)]
mod tests {
    use tillroll_commands::Caller;
    use tillroll_events::Timestamp;
    use tillroll_events::log::Position;

    use super::*;

    fn entry(seq: u64, causes: &[Position]) -> Entry {
        Entry {
            epoch: 1,
            writer: 1,
            seq,
            at: Timestamp::MIN,
            actor: Caller::SYSTEM.actor,
            command: "test".into(),
            causes: causes.to_vec(),
            events: Vec::new(),
        }
    }

    #[test]
    fn a_cut_is_short_until_it_holds_the_causes_of_its_causes() {
        let mut cut = Cut::default();
        cut.take(0, &entry(1, &[Position { partition: 1, seq: 2 }]));
        cut.take(1, &entry(1, &[]));
        assert_eq!(cut.shortfall(1), Some(Damage::LostTail { cited: 2, seq: 1 }));
        cut.take(1, &entry(2, &[Position { partition: 2, seq: 1 }]));
        assert_eq!(cut.first_short(), Some(2));
        cut.take(2, &entry(1, &[]));
        assert_eq!(cut.first_short(), None);
    }
}
