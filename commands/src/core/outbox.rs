//! The transactional outbox. Messages are numbered for each pair of partitions, and applied once, in order.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{Actor, Message, OutboxEvent, Partition};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OutboxMessage {
    pub(crate) number: u64,
    /// The sender's entry that holds the message.
    pub(crate) seq: u64,
    pub(crate) actor: Actor,
    pub(crate) message: Message,
}

/// Consecutive messages from one partition to another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MessageBatch {
    pub(crate) from: Partition,
    pub(crate) to: Partition,
    /// The receiver's latest entry that the messages may depend on.
    pub(crate) depends_on: u64,
    pub(crate) messages: Vec<OutboxMessage>,
}

/// The messages exchanged with one partition, which may be this one.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub(crate) sent: u64,
    pub(crate) acknowledged: u64,
    /// The messages after `acknowledged`.
    pub(crate) unacknowledged: VecDeque<OutboxMessage>,
    pub(crate) received: u64,
    /// The peer's latest entry that any entry of this partition cites.
    pub(crate) cited: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outbox(Vec<Peer>);

impl Outbox {
    pub(crate) fn new(partitions: u16) -> Self {
        Self((0..partitions).map(|_| Peer::default()).collect())
    }

    pub(crate) fn partitions(&self) -> u16 {
        self.0.len() as u16
    }

    pub(crate) fn peer(&self, partition: Partition) -> &Peer {
        &self.0[usize::from(partition)]
    }

    pub(crate) fn note_causes(&mut self, entry: &Entry) {
        for cause in &entry.causes {
            let peer = &mut self.0[usize::from(cause.partition)];
            peer.cited = peer.cited.max(cause.seq);
        }
    }

    pub(crate) fn apply(&mut self, event: &OutboxEvent, entry: &Entry) {
        match event {
            OutboxEvent::Sent(message) => {
                let to = message.route().partition(self.partitions());
                let peer = &mut self.0[usize::from(to)];
                peer.sent += 1;
                let (actor, message) = (entry.actor.clone(), message.clone());
                peer.unacknowledged.push_back(OutboxMessage {
                    number: peer.sent,
                    seq: entry.seq,
                    actor,
                    message,
                });
            }
            OutboxEvent::Received { from, number } => self.0[usize::from(*from)].received = *number,
            OutboxEvent::Acknowledged { by, number } => {
                let peer = &mut self.0[usize::from(*by)];
                peer.unacknowledged.drain(..(number - peer.acknowledged) as usize);
                peer.acknowledged = *number;
            }
        }
    }
}
