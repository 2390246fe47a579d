//! The one writer of a partition, as a synchronous `step(input, now) → actions`.
//!
//! An owner decides one command after another on state that runs ahead of the log. What it has decided
//! while one group of records is in flight becomes the next group. Nothing leaves it, be it an answer,
//! a refusal or an errand, until every record that it might rest on is durable.

mod chores;
mod clock;
mod courier;
mod endpoint_queues;
mod execute;
mod fetching;
mod protocol;
mod requests;
mod rules;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::VecDeque;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::ChaCha12Rng;
use tillroll_events::log::{Claim, Cursor, FORMAT, Identity};
use tillroll_events::{Partition, Timestamp};

use self::chores::Retries;
use self::clock::ClockMemory;
pub use self::clock::ClockStatus;
use self::courier::{Courier, Postmarks};
use self::endpoint_queues::EndpointQueues;
pub use self::protocol::*;
use self::turns::Turns;
use crate::clock::Reading;
use crate::errand::Outcome;
use crate::{Errand, Refusal, Settings, Shop};

/// The bid with which a reader that has caught up to `cursor` asks to become the owner.
pub fn claim(log: Identity, cursor: Cursor, writer: u64, address: String) -> Claim {
    Claim {
        format: FORMAT,
        log,
        epoch: cursor.epoch + 1,
        writer,
        seen_seq: cursor.seq,
        address,
        restored_ends: Vec::new(),
    }
}

/// What a bidder has once it has read up to its own claim.
pub struct TakeOver {
    pub partition: Partition,
    pub shop: Shop,
    pub cursor: Cursor,
    pub claim: Claim,
    pub settings: Arc<Settings>,
    /// Ids and codes are drawn from it, so it must be secret.
    pub seed: [u8; 32],
}

/// Something decided that waits for the log.
enum Held<T> {
    Answer(T, Answer, Postmarks),
    Errand(Errand),
}

/// `T` is the driver's ticket for a request, which comes back with the answer.
pub struct Owner<T> {
    partition: Partition,
    /// As this node's flags have them.
    configured: Arc<Settings>,
    /// Those in force.
    settings: Arc<Settings>,
    random: ChaCha12Rng,
    serving_since: Timestamp,
    shop: Shop,
    /// Just past the last record known to be durable.
    confirmed: Cursor,
    /// The last entry decided, durable or not.
    seq: u64,
    in_flight: u64,
    gathering: Vec<(String, Vec<u8>)>,
    /// In order, each with the entry that it waits for.
    held: VecDeque<(u64, Held<T>)>,
    courier: Courier<T>,
    turns: Turns<T>,
    retries: Retries,
    endpoint_queues: EndpointQueues,
    clock: ClockMemory,
}

impl<T> Owner<T> {
    /// An owner, if the claim is the one that counts.
    pub fn take_over(bid: TakeOver, now: Timestamp) -> Option<Self> {
        let TakeOver { partition, shop, cursor, claim, settings, seed } = bid;
        ((cursor.epoch, cursor.writer) == (claim.epoch, claim.writer)).then(|| Self {
            partition,
            settings: rules::in_force(&settings, &shop),
            configured: settings,
            random: ChaCha12Rng::from_seed(seed),
            serving_since: now,
            courier: Courier::new(&shop.mail),
            shop,
            confirmed: cursor,
            seq: cursor.seq,
            in_flight: 0,
            gathering: Vec::new(),
            held: VecDeque::new(),
            turns: Turns::default(),
            retries: Retries::default(),
            endpoint_queues: EndpointQueues::default(),
            clock: ClockMemory::default(),
        })
    }

    pub fn step(&mut self, input: Input<T>, time: impl Into<Reading>, actions: &mut Vec<Action<T>>) {
        let reading @ Reading { now, .. } = time.into();
        self.follow_clock(reading);
        match input {
            Input::Request(request, ticket) => self.take_request(request, ticket, None, now, actions),
            Input::Fetched(fetch, fetched) => self.take_fetched(*fetch, fetched, now, actions),
            Input::Archived(watermark) => drop(self.shop.take_evicted(watermark)),
            Input::Appended(offsets) => self.check_offsets(&offsets, actions),
            Input::GapRead(cursor) => self.check_gap(cursor, actions),
            Input::Report(report) => match report.0 {
                Outcome::Delivered { to, received } => self.courier.returned(to, received, now),
                Outcome::Tried(chores) => {
                    chores.iter().for_each(|chore| self.endpoint_queues.finish(chore));
                    self.retry(chores, now);
                }
            },
            Input::Tick => self.tick(reading, actions),
        }
        self.release_confirmed(now, actions);
    }

    /// Whether everything that has been decided is durable.
    pub fn is_idle(&self) -> bool {
        self.seq == self.confirmed.seq
    }

    /// Just past the last record known to be durable.
    pub fn confirmed(&self) -> Cursor {
        self.confirmed
    }

    /// Where the partition will end once the group in flight has landed, unless someone else has written.
    pub fn expected_end(&self) -> i64 {
        self.confirmed.offset + self.in_flight as i64
    }

    /// Gives up, after a failed append or on [`Action::StepDown`], with an answer for everyone still waiting.
    pub fn step_down(&mut self) -> Vec<(T, Answer)> {
        let unsure = self.held.drain(..).filter_map(|(_, held)| match held {
            Held::Answer(ticket, ..) => Some((ticket, Refusal::OutcomeUnknown.into())),
            Held::Errand(_) => None,
        });
        let unserved =
            std::mem::take(&mut self.turns).into_waiting().map(|ticket| (ticket, Answer::changing_hands()));
        unsure.chain(unserved).chain(self.courier.take_answers()).collect()
    }

    fn hold(&mut self, held: Held<T>) {
        self.held.push_back((self.seq, held));
    }

    fn tick(&mut self, reading @ Reading { now, .. }: Reading, actions: &mut Vec<Action<T>>) {
        if !self.is_changing_rules() {
            self.do_due_chores(now, actions);
            self.move_horizon(reading);
        }
        self.turns.end_overdue(now, actions);
        self.courier.tick(self.partition, &self.shop.mail, self.confirmed.seq, now, actions);
        if self.in_flight == 0 && !self.gathering.is_empty() {
            self.in_flight = self.gathering.len() as u64;
            actions.push(Action::Append(std::mem::take(&mut self.gathering)));
        }
    }

    /// Records that land right behind the last confirmed one must count, because nothing came between.
    fn check_offsets(&mut self, offsets: &[i64], actions: &mut Vec<Action<T>>) {
        let expected = self.confirmed.offset..self.expected_end();
        if offsets.iter().copied().eq(expected.clone()) {
            self.confirm(expected.end);
        } else {
            let end = offsets.iter().max().map_or(0, |last| last + 1);
            actions.push(Action::ReadGap { from: self.confirmed, end });
        }
    }

    fn check_gap(&mut self, read: Cursor, actions: &mut Vec<Action<T>>) {
        let all_counted =
            Cursor { offset: read.offset, seq: self.confirmed.seq + self.in_flight, ..self.confirmed };
        if read == all_counted { self.confirm(read.offset) } else { actions.push(Action::StepDown) }
    }

    fn confirm(&mut self, next_offset: i64) {
        self.confirmed.offset = next_offset;
        self.confirmed.seq += std::mem::take(&mut self.in_flight);
    }

    fn release_confirmed(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        while let Some((_, held)) = self.held.pop_front_if(|(seq, _)| *seq <= self.confirmed.seq) {
            match held {
                Held::Answer(ticket, answer, postmarks) if postmarks.is_empty() => {
                    actions.push(Action::Answer(ticket, answer));
                }
                Held::Answer(ticket, answer, postmarks) => {
                    self.courier.answer_later(ticket, answer, postmarks, now)
                }
                Held::Errand(errand) => actions.push(Action::Run(errand)),
            }
        }
    }
}
