//! Takes a request in, fetching first what it names from the archive.

use tillroll_events::log::Position;
use tillroll_events::{SettledId, Timestamp};

use super::courier::Postmarks;
use super::{Action, Answer, Envelope, Fetch, Fetched, Held, Owner, Reply, Request};
use crate::Refusal;

/// How many decided records may wait for the log before new requests are told to come back.
const MOST_UNCONFIRMED: u64 = 50_000;

/// The ids that the archive was asked for, and what it had.
type Looked<'a> = (&'a [SettledId], &'a Fetched);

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
        let named = match &request {
            Request::Command(command, envelope) => command.names(&self.shop, envelope.key),
            Request::Glance(command) => command.names(&self.shop, None),
            _ => Vec::new(),
        };
        let ids = self.shop.archived_among(&named);
        if ids.iter().any(|id| looked.is_none_or(|(asked, _)| !asked.contains(id))) {
            return actions.push(Action::Fetch(Box::new(Fetch { ids, request, ticket })));
        }
        let borrowed = self.shop.borrow(&named, looked.map_or(&[], |(_, fetched)| &fetched.records));

        let (result, postmarks) = match request {
            Request::Command(command, envelope) => {
                let (result, postmarks) = self.execute(command, envelope, borrowed, now);
                (result.map(Reply::Command), postmarks)
            }
            Request::Glance(command) => {
                let envelope = Envelope { dry_run: true, ..Envelope::SYSTEM };
                let result = self.execute(command, envelope, borrowed, now).0.map(Reply::Command);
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
            Request::Cite(_) => return actions.push(Action::Answer(ticket, Answer::DONE)),
        };
        let position = (self.seq > 0).then_some(Position { partition: self.partition, seq: self.seq });
        self.hold(Held::Answer(ticket, Answer { result, position }, postmarks));
    }

    pub(super) fn take_fetched(
        &mut self,
        Fetch { ids, request, ticket }: Fetch<T>,
        fetched: Option<Fetched>,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        // An archive that is ahead of this owner was written from its successor's entries.
        match fetched
            .filter(|fetched| self.shop.archive.can_rely_on(fetched) && fetched.watermark <= self.seq)
        {
            Some(fetched) => self.take_request(request, ticket, Some((&ids, &fetched)), now, actions),
            None => {
                let refusal = Refusal::unavailable("The archive of settled orders is down or catching up.");
                actions.push(Action::Answer(ticket, refusal.into()));
            }
        }
    }
}
