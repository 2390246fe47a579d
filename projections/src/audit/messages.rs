//! Checks that messages are applied exactly once, and in order for each pair of partitions.

use std::collections::{BTreeMap, VecDeque};

use tillroll_events::{Message, OutboxEvent, Partition};

use super::{AuditReport, Faults, require};

pub(super) struct MessageChecker {
    partitions: u16,
    /// Keyed by sender and receiver.
    channels: BTreeMap<(Partition, Partition), Channel>,
}

#[derive(Default)]
struct Channel {
    sent: u64,
    /// Can be ahead of `sent`, if the receiver's partition has been read further than the sender's.
    received: u64,
    in_transit: VecDeque<Message>,
}

impl MessageChecker {
    pub fn new(partitions: u16) -> Self {
        Self { partitions, channels: BTreeMap::new() }
    }

    pub fn record(&mut self, here: Partition, event: &OutboxEvent, faults: &mut Faults) {
        match *event {
            OutboxEvent::Sent(ref message) => {
                let to = message.route().partition(self.partitions);
                let channel = self.channels.entry((here, to)).or_default();
                channel.sent += 1;
                if channel.sent > channel.received {
                    channel.in_transit.push_back(message.clone());
                }
            }
            OutboxEvent::Received { from, number } => {
                let channel = self.channels.entry((from, here)).or_default();
                let due = channel.received.saturating_add(1);
                require!(faults, number == due, "message {number} from {from} is applied when {due} is due");
                if number >= due {
                    channel.received = number;
                    channel.in_transit.pop_front();
                }
            }
            OutboxEvent::Acknowledged { by, number } => {
                let sent = self.channels.get(&(here, by)).map_or(0, |channel| channel.sent);
                require!(faults, number <= sent, "{by} acknowledges message {number} of {sent} sent to it");
            }
        }
    }

    pub fn in_transit(&self) -> impl Iterator<Item = &Message> {
        self.channels.values().flat_map(|channel| &channel.in_transit)
    }

    pub fn close(&self, report: &mut AuditReport, faults: &mut Faults) {
        for ((from, to), Channel { sent, received, .. }) in &self.channels {
            require!(faults, received <= sent, "{to} applied {received} messages of {sent} that {from} sent");
            report.messages += sent;
        }
        report.pending.extend(self.in_transit().map(|message| format!("{message:?} is in transit")));
    }
}
