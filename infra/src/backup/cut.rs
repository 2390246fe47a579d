//! Tracks whether the entries copied so far form a consistent cut: one that holds every entry that they cite.

use std::collections::BTreeMap;

use tillroll_events::Partition;
use tillroll_events::log::{Damage, Entry};

#[derive(Default)]
pub struct Cut(BTreeMap<Partition, CutPoint>);

/// Where the cut crosses one partition.
#[derive(Default)]
struct CutPoint {
    seq: u64,
    /// The highest sequence number in this partition that a copied entry cites.
    cited: u64,
}

impl Cut {
    pub fn add(&mut self, here: Partition, entry: &Entry) {
        self.point(here).seq = entry.seq;
        for cause in &entry.causes {
            let point = self.point(cause.partition);
            point.cited = point.cited.max(cause.seq);
        }
    }

    /// Returns a partition from which more entries must be copied.
    pub fn first_incomplete(&self) -> Option<Partition> {
        self.0.keys().copied().find(|partition| self.shortfall(*partition).is_some())
    }

    /// Returns the damage that a restored log would show if the partition ended at the cut.
    pub fn shortfall(&self, partition: Partition) -> Option<Damage> {
        let CutPoint { seq, cited } = *self.0.get(&partition)?;
        (cited > seq).then_some(Damage::LostTail { cited, seq })
    }

    fn point(&mut self, partition: Partition) -> &mut CutPoint {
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
        cut.add(0, &entry(1, &[Position { partition: 1, seq: 2 }]));
        cut.add(1, &entry(1, &[]));
        assert_eq!(cut.shortfall(1), Some(Damage::LostTail { cited: 2, seq: 1 }));
        cut.add(1, &entry(2, &[Position { partition: 2, seq: 1 }]));
        assert_eq!(cut.first_incomplete(), Some(2));
        cut.add(2, &entry(1, &[]));
        assert_eq!(cut.first_incomplete(), None);
    }
}
