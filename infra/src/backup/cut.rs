//! Tells whether the entries copied so far rest on any that are not among them.

use std::collections::BTreeMap;

use tillroll_events::log::{Damage, Entry};
use tillroll_events::{Event, MailEvent, Partition};

#[derive(Default)]
pub struct Cut(BTreeMap<Partition, Edge>);

/// Where the cut crosses one partition.
#[derive(Default)]
struct Edge {
    seq: u64,
    /// Its latest entry that another cites.
    cited: u64,
    /// By sender.
    mail: BTreeMap<Partition, Inbox>,
}

/// An acknowledgement cites no entry, but a sender that has logged one never sends that message again.
#[derive(Default)]
struct Inbox {
    received: u64,
    acknowledged: u64,
}

impl Cut {
    pub fn take(&mut self, here: Partition, entry: &Entry) {
        self.edge(here).seq = entry.seq;
        for cause in &entry.causes {
            let edge = self.edge(cause.partition);
            edge.cited = edge.cited.max(cause.seq);
        }
        for event in &entry.events {
            match *event {
                Event::Mail(MailEvent::Received { from, number }) => self.inbox(from, here).received = number,
                Event::Mail(MailEvent::Acknowledged { by, number }) => {
                    self.inbox(here, by).acknowledged = number
                }
                _ => {}
            }
        }
    }

    /// A partition of which the cut must take more.
    pub fn first_short(&self) -> Option<Partition> {
        self.0.keys().copied().find(|partition| self.shortfall(*partition).is_some())
    }

    /// What would be wrong if the partition ended at the cut.
    pub fn shortfall(&self, partition: Partition) -> Option<Damage> {
        let Edge { seq, cited, mail } = self.0.get(&partition)?;
        let lacks_mail = mail.values().any(|inbox| inbox.received < inbox.acknowledged);
        let cited = (*cited).max(seq + u64::from(lacks_mail));
        (cited > *seq).then_some(Damage::LostTail { cited, seq: *seq })
    }

    fn edge(&mut self, partition: Partition) -> &mut Edge {
        self.0.entry(partition).or_default()
    }

    fn inbox(&mut self, from: Partition, to: Partition) -> &mut Inbox {
        self.edge(to).mail.entry(from).or_default()
    }
}

#[cfg(test)]
mod tests {
    use tillroll_commands::Caller;
    use tillroll_events::Timestamp;
    use tillroll_events::log::Position;

    use super::*;

    fn entry(seq: u64, causes: &[Position], mail: Option<MailEvent>) -> Entry {
        Entry {
            epoch: 1,
            writer: 1,
            seq,
            at: Timestamp::MIN,
            actor: Caller::SYSTEM.actor,
            command: "test".into(),
            causes: causes.to_vec(),
            events: mail.into_iter().map(Event::Mail).collect(),
        }
    }

    #[test]
    fn a_cut_is_short_until_it_holds_the_causes_of_its_causes() {
        let mut cut = Cut::default();
        cut.take(0, &entry(1, &[Position { partition: 1, seq: 2 }], None));
        cut.take(1, &entry(1, &[], None));
        assert_eq!(cut.shortfall(1), Some(Damage::LostTail { cited: 2, seq: 1 }));
        cut.take(1, &entry(2, &[Position { partition: 2, seq: 1 }], None));
        assert_eq!(cut.first_short(), Some(2));
        cut.take(2, &entry(1, &[], None));
        assert_eq!(cut.first_short(), None);
    }

    #[test]
    fn a_cut_is_short_until_it_holds_the_receipt_of_an_acknowledged_message() {
        let mut cut = Cut::default();
        cut.take(0, &entry(1, &[], Some(MailEvent::Acknowledged { by: 1, number: 1 })));
        cut.take(1, &entry(1, &[], Some(MailEvent::Received { from: 2, number: 1 })));
        assert_eq!(cut.first_short(), Some(1));
        cut.take(1, &entry(2, &[], Some(MailEvent::Received { from: 0, number: 1 })));
        assert_eq!(cut.first_short(), None);
    }
}
