//! Takes a request in, fetching first what it names from the archive.

use tillroll_events::Timestamp;
use tillroll_events::log::Position;

use super::courier::Postmarks;
use super::fetching::Looked;
use super::{Action, Answer, Envelope, Held, Owner, Reply, Request, Waiter};
use crate::Refusal;

/// How many decided records may wait for the log before new requests are told to come back.
const MOST_UNCONFIRMED: u64 = 50_000;

impl<T> Owner<T> {
    pub(super) fn take_request(
        &mut self,
        request: Request,
        ticket: T,
        looked: Option<Looked>,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        if self.seq - self.confirmed.seq >= MOST_UNCONFIRMED {
            return actions.push(Action::Answer(ticket, Refusal::Busy.into()));
        }
        // Only a deposed owner is behind those who call on it, and it may lack what they speak of.
        if request.rests_on(self.partition) > self.confirmed.seq {
            return actions.push(Action::Answer(ticket, Answer::changing_hands()));
        }
        if self.is_paused_for(&request) {
            let refusal = Refusal::unavailable("The business rules are being changed.");
            return actions.push(Action::Answer(ticket, refusal.into()));
        }
        let named = match &request {
            Request::Command(command, envelope) => command.names(&self.shop, envelope.key),
            Request::Glance(command) => command.names(&self.shop, None),
            _ => Vec::new(),
        };
        if let Some(ids) = self.to_fetch(&named, looked) {
            return actions.push(Action::fetch(ids, Waiter::Request(request, ticket)));
        }
        let borrowed = self.shop.borrow(&named, looked.map(|(_, fetched)| fetched));

        let earliest_birth = self.shop.archive.horizon.earliest_birth(now, None);
        let (result, postmarks) = match request {
            Request::Command(command, envelope) => {
                let (result, postmarks) = self.execute(command, envelope, borrowed, now);
                (result.map(Reply::Command), postmarks)
            }
            Request::Glance(command) => {
                let envelope = Envelope { dry_run: true, ..Envelope::SYSTEM };
                let result = self.execute(command, envelope, borrowed, now).0.map(Reply::Command);
                return actions
                    .push(Action::Answer(ticket, Answer { result, position: None, earliest_birth }));
            }
            Request::Deliver(delivery) => {
                (Ok(Reply::Received(self.receive(delivery, now))), Postmarks::new())
            }
            Request::TakeTurn(turn) => return self.turns.take(turn, ticket, now, actions),
            Request::EndTurn(turn) => {
                self.turns.end(&turn, now, actions);
                return actions.push(Action::Answer(ticket, Answer::DONE));
            }
            Request::Cite(_) => return actions.push(Action::Answer(ticket, Answer::DONE)),
        };
        let position = (self.seq > 0).then_some(Position { partition: self.partition, seq: self.seq });
        self.hold(Held::Answer(ticket, Answer { result, position, earliest_birth }, postmarks));
    }
}
