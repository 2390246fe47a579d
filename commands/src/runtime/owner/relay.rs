//! The outbox relay. It delivers durable messages to their partitions, and delays the answer to a command until the
//! command's messages have been applied.

use std::collections::VecDeque;
use std::time::Duration;

use tillroll_events::log::Position;
use tillroll_events::{Event, OutboxEvent, Partition, Timestamp};

use super::Action;
use crate::Answer;
use crate::core::outbox::{MessageBatch, Outbox};
use crate::runtime::Effect;
use crate::runtime::clock::has_run_out;
use crate::runtime::effect::Received;

const MESSAGES_PER_BATCH: usize = 512;
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A caller who cancels an order expects to see its stock back, but should not wait for a partition that is down.
const MAX_WAIT: Duration = Duration::from_secs(1);

/// For each partition, the number of the last message that an answer waits for.
pub(super) type AwaitedMessages = Vec<(Partition, u64)>;

/// The messages that were sent after entry `seq`.
pub(super) fn awaited(outbox: &Outbox, seq: u64) -> AwaitedMessages {
    let last_to = |to| {
        outbox
            .peer(to)
            .unacknowledged
            .back()
            .filter(|message| message.seq > seq)
            .map(|message| (to, message.number))
    };
    (0..outbox.partitions()).filter_map(last_to).collect()
}

/// The state of delivery to one partition.
struct Channel {
    /// The last message that the receiver has applied. This partition logs it with its next record.
    received: u64,
    /// The receiver's entry that applied that message.
    received_at: Option<Position>,
    under_way: bool,
    not_before: Timestamp,
}

struct Waiting<T> {
    reply_to: T,
    answer: Answer,
    awaited: AwaitedMessages,
    until: Timestamp,
}

pub(super) struct OutboxRelay<T> {
    channels: Vec<Channel>,
    waiting: VecDeque<Waiting<T>>,
}

impl<T> OutboxRelay<T> {
    pub(super) fn new(outbox: &Outbox) -> Self {
        let channel = |to| Channel {
            received: outbox.peer(to).acknowledged,
            received_at: None,
            under_way: false,
            not_before: Timestamp::MIN,
        };
        Self { channels: (0..outbox.partitions()).map(channel).collect(), waiting: VecDeque::new() }
    }

    pub(super) fn answer_later(
        &mut self,
        reply_to: T,
        answer: Answer,
        awaited: AwaitedMessages,
        now: Timestamp,
    ) {
        self.waiting.push_back(Waiting { reply_to, answer, awaited, until: now + MAX_WAIT });
    }

    pub(super) fn take_answers(&mut self) -> impl Iterator<Item = (T, Answer)> {
        self.waiting.drain(..).map(|waiting| (waiting.reply_to, waiting.answer))
    }

    pub(super) fn finish_delivery(&mut self, to: Partition, received: Option<Received>, now: Timestamp) {
        let channel = &mut self.channels[usize::from(to)];
        channel.under_way = false;
        match received {
            Some(Received { number, at }) if number > channel.received => {
                (channel.received, channel.received_at) = (number, Some(at))
            }
            _ => channel.not_before = now + RETRY_AFTER,
        }
    }

    /// The acknowledgements that the log lacks so far, each with the receiver's entry that it depends on.
    pub(super) fn unlogged_acknowledgements(
        &self,
        outbox: &Outbox,
    ) -> impl Iterator<Item = (Event, Position)> {
        (0..)
            .zip(&self.channels)
            .filter(|(by, channel)| channel.received > outbox.peer(*by).acknowledged)
            .filter_map(|(by, channel)| {
                Some((
                    OutboxEvent::Acknowledged { by, number: channel.received }.into(),
                    channel.received_at?,
                ))
            })
    }

    pub(super) fn tick(
        &mut self,
        from: Partition,
        outbox: &Outbox,
        durable_seq: u64,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        for (to, channel) in (0..).zip(&mut self.channels) {
            let peer = outbox.peer(to);
            if channel.under_way
                || channel.received >= peer.sent
                || !has_run_out(channel.not_before, RETRY_AFTER, now)
            {
                continue;
            }
            let unsent = peer.unacknowledged.iter().skip((channel.received - peer.acknowledged) as usize);
            let durable = unsent.take_while(|message| message.seq <= durable_seq);
            let messages: Vec<_> = durable.take(MESSAGES_PER_BATCH).cloned().collect();
            if !messages.is_empty() {
                channel.under_way = true;
                let depends_on = if to == from { durable_seq } else { peer.cited };
                actions.push(Action::Run(Effect::deliver(MessageBatch { from, to, depends_on, messages })));
            }
        }

        for waiting in std::mem::take(&mut self.waiting) {
            let landed =
                |(to, number): &(Partition, u64)| self.channels[usize::from(*to)].received >= *number;
            if has_run_out(waiting.until, MAX_WAIT, now) || waiting.awaited.iter().all(landed) {
                actions.push(Action::Answer(waiting.reply_to, waiting.answer));
            } else {
                self.waiting.push_back(waiting);
            }
        }
    }
}
