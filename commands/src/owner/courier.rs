//! Carries confirmed messages to their partitions, and holds an answer back until its effects have landed.

use std::collections::VecDeque;
use std::time::Duration;

use tillroll_events::log::Position;
use tillroll_events::{Event, MailEvent, Partition, Timestamp};

use super::{Action, Answer, Delivery};
use crate::Errand;
use crate::clock::has_run_out;
use crate::errand::Received;
use crate::mail::Mail;

const LETTERS_PER_DELIVERY: usize = 512;
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A caller who cancels an order expects to see its stock back, but not to wait for a partition that is down.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The number of the last message to each partition that an answer waits for.
pub(super) type Postmarks = Vec<(Partition, u64)>;

/// The postmarks of what was sent after entry `seq`.
pub(super) fn postmarks(mail: &Mail, seq: u64) -> Postmarks {
    let last_to =
        |to| mail.peer(to).outbox.back().filter(|letter| letter.seq > seq).map(|letter| (to, letter.number));
    (0..mail.partitions()).filter_map(last_to).collect()
}

/// The way to one partition.
struct Round {
    /// May be ahead of the log, until the next record carries it.
    received: u64,
    /// The receiver's entry that says so.
    received_at: Option<Position>,
    under_way: bool,
    not_before: Timestamp,
}

struct Waiting<T> {
    ticket: T,
    answer: Answer,
    postmarks: Postmarks,
    until: Timestamp,
}

pub(super) struct Courier<T> {
    rounds: Vec<Round>,
    waiting: VecDeque<Waiting<T>>,
}

impl<T> Courier<T> {
    pub(super) fn new(mail: &Mail) -> Self {
        let round = |to| Round {
            received: mail.peer(to).acknowledged,
            received_at: None,
            under_way: false,
            not_before: Timestamp::MIN,
        };
        Self { rounds: (0..mail.partitions()).map(round).collect(), waiting: VecDeque::new() }
    }

    pub(super) fn answer_later(&mut self, ticket: T, answer: Answer, postmarks: Postmarks, now: Timestamp) {
        self.waiting.push_back(Waiting { ticket, answer, postmarks, until: now + LONGEST_WAIT });
    }

    pub(super) fn take_answers(&mut self) -> impl Iterator<Item = (T, Answer)> {
        self.waiting.drain(..).map(|waiting| (waiting.ticket, waiting.answer))
    }

    pub(super) fn returned(&mut self, to: Partition, received: Option<Received>, now: Timestamp) {
        let round = &mut self.rounds[usize::from(to)];
        round.under_way = false;
        match received {
            Some(Received { number, at }) if number > round.received => {
                (round.received, round.received_at) = (number, Some(at))
            }
            _ => round.not_before = now + RETRY_AFTER,
        }
    }

    /// Each with its cause.
    pub(super) fn unlogged_acknowledgements(&self, mail: &Mail) -> impl Iterator<Item = (Event, Position)> {
        (0..).zip(&self.rounds).filter(|(by, round)| round.received > mail.peer(*by).acknowledged).filter_map(
            |(by, round)| {
                Some((MailEvent::Acknowledged { by, number: round.received }.into(), round.received_at?))
            },
        )
    }

    pub(super) fn tick(
        &mut self,
        from: Partition,
        mail: &Mail,
        confirmed_seq: u64,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        for (to, round) in (0..).zip(&mut self.rounds) {
            let peer = mail.peer(to);
            if round.under_way
                || round.received >= peer.sent
                || !has_run_out(round.not_before, RETRY_AFTER, now)
            {
                continue;
            }
            let unsent = peer.outbox.iter().skip((round.received - peer.acknowledged) as usize);
            let durable = unsent.take_while(|letter| letter.seq <= confirmed_seq);
            let letters: Vec<_> = durable.take(LETTERS_PER_DELIVERY).cloned().collect();
            if !letters.is_empty() {
                round.under_way = true;
                let rests_on = if to == from { confirmed_seq } else { peer.cited };
                actions.push(Action::Run(Errand::deliver(Delivery { from, to, rests_on, letters })));
            }
        }

        for waiting in std::mem::take(&mut self.waiting) {
            let landed = |(to, number): &(Partition, u64)| self.rounds[usize::from(*to)].received >= *number;
            if has_run_out(waiting.until, LONGEST_WAIT, now) || waiting.postmarks.iter().all(landed) {
                actions.push(Action::Answer(waiting.ticket, waiting.answer));
            } else {
                self.waiting.push_back(waiting);
            }
        }
    }
}
