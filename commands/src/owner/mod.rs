//! The one writer of a partition, as a synchronous `step(input, now) → actions`.
//!
//! An owner decides one command after another on state that runs ahead of the log. What it has decided
//! while one group of records is in flight becomes the next group. Nothing leaves it, be it an answer,
//! a refusal or an errand, until every record that it might rest on is durable.

mod chores;
mod courier;
mod execute;
mod protocol;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::VecDeque;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::ChaCha12Rng;
use tillroll_events::log::{Claim, Cursor, FORMAT, Identity, Position};
use tillroll_events::{Partition, Timestamp};

use self::chores::Retries;
use self::courier::{Courier, Postmarks};
pub use self::protocol::*;
use self::turns::Turns;
use crate::errand::Outcome;
use crate::{Errand, Refusal, Settings, Shop};

/// How many decided records may wait for the log before new requests are told to come back.
const MOST_UNCONFIRMED: u64 = 50_000;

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
}

impl<T> Owner<T> {
    /// An owner, if the claim is the one that counts.
    pub fn take_over(bid: TakeOver, now: Timestamp) -> Option<Self> {
        let TakeOver { partition, shop, cursor, claim, settings, seed } = bid;
        ((cursor.epoch, cursor.writer) == (claim.epoch, claim.writer)).then(|| Self {
            partition,
            settings,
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
        })
    }

    pub fn step(&mut self, input: Input<T>, now: Timestamp, actions: &mut Vec<Action<T>>) {
        match input {
            Input::Request(request, ticket) => self.take_request(request, ticket, now, actions),
            Input::Appended(offsets) => self.check_offsets(&offsets, actions),
            Input::GapRead(cursor) => self.check_gap(cursor, actions),
            Input::Report(report) => match report.0 {
                Outcome::Delivered { to, received } => self.courier.returned(to, received, now),
                Outcome::Tried(chores) => self.retry(chores, now),
            },
            Input::Tick => self.tick(now, actions),
        }
        self.release_confirmed(now, actions);
    }

    /// Whether everything that has been decided is durable and answered.
    pub fn is_idle(&self) -> bool {
        self.seq == self.confirmed.seq && self.held.is_empty() && self.courier.is_idle()
    }

    /// The last entry known to be durable.
    pub fn confirmed_seq(&self) -> u64 {
        self.confirmed.seq
    }

    /// Gives up, after a failed append or on [`Action::StepDown`], with an answer for everyone still waiting.
    pub fn step_down(self) -> Vec<(T, Answer)> {
        let unsure = self.held.into_iter().filter_map(|(_, held)| match held {
            Held::Answer(ticket, ..) => Some((ticket, Refusal::OutcomeUnknown.into())),
            Held::Errand(_) => None,
        });
        let unserved = self.turns.into_waiting().map(|ticket| (ticket, Answer::changing_hands()));
        unsure.chain(unserved).chain(self.courier.into_answers()).collect()
    }

    fn take_request(&mut self, request: Request, ticket: T, now: Timestamp, actions: &mut Vec<Action<T>>) {
        if self.seq - self.confirmed.seq >= MOST_UNCONFIRMED {
            return actions.push(Action::Answer(ticket, Refusal::Busy.into()));
        }
        // Only a deposed owner is behind those who call on it, and it may lack what they speak of.
        if request.rests_on(self.partition) > self.confirmed.seq {
            return actions.push(Action::Answer(ticket, Answer::changing_hands()));
        }
        let (result, postmarks) = match request {
            Request::Command(command, envelope) => {
                let (result, postmarks) = self.execute(command, envelope, now);
                (result.map(Reply::Command), postmarks)
            }
            Request::Glance(command) => {
                let result = self.execute(command, Envelope::SYSTEM, now).0.map(Reply::Command);
                return actions.push(Action::Answer(ticket, Answer { result, position: None }));
            }
            Request::Deliver(delivery) => {
                (Ok(Reply::Received(self.receive(delivery, now))), Postmarks::new())
            }
            Request::TakeTurn(turn) => return self.turns.take(turn, ticket, now, actions),
            Request::EndTurn(turn) => {
                self.turns.end(&turn, now, actions);
                return actions.push(Action::Answer(ticket, Answer::DONE));
            }
        };
        let position = (self.seq > 0).then_some(Position { partition: self.partition, seq: self.seq });
        self.hold(Held::Answer(ticket, Answer { result, position }, postmarks));
    }

    fn hold(&mut self, held: Held<T>) {
        self.held.push_back((self.seq, held));
    }

    fn tick(&mut self, now: Timestamp, actions: &mut Vec<Action<T>>) {
        self.do_due_chores(now);
        self.turns.end_overdue(now, actions);
        self.courier.tick(self.partition, &self.shop.mail, self.confirmed.seq, now, actions);
        if self.in_flight == 0 && !self.gathering.is_empty() {
            self.in_flight = self.gathering.len() as u64;
            actions.push(Action::Append(std::mem::take(&mut self.gathering)));
        }
    }

    /// Records that land right behind the last confirmed one must count, because nothing came between.
    fn check_offsets(&mut self, offsets: &[i64], actions: &mut Vec<Action<T>>) {
        let expected = self.confirmed.offset..self.confirmed.offset + self.in_flight as i64;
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
