//! Handles a request, after fetching from the archive any evicted record that it needs.

use tillroll_events::Timestamp;
use tillroll_events::log::Position;

use super::fetching::Lookup;
use super::relay::AwaitedMessages;
use super::{Action, AwaitingLog, Owner, Waiter};
use crate::core::protocol::{Envelope, Reply};
use crate::{Answer, Refusal, Request};

/// How many decided records may wait for the log before new requests are refused as busy.
const MAX_UNCONFIRMED: u64 = 50_000;

impl<T> Owner<T> {
    pub(super) fn take_request(
        &mut self,
        request: Request,
        reply_to: T,
        lookup: Option<Lookup>,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        if self.seq - self.confirmed.seq >= MAX_UNCONFIRMED {
            return actions.push(Action::Answer(reply_to, Refusal::Busy.into()));
        }
        // A caller that has seen a later entry than this owner has must have met a successor, so this owner is deposed.
        if request.depends_on(self.partition) > self.confirmed.seq {
            return actions.push(Action::Answer(reply_to, Answer::changing_hands()));
        }
        if self.is_paused_for(&request) {
            let refusal = Refusal::unavailable("The business rules are being changed.");
            return actions.push(Action::Answer(reply_to, refusal.into()));
        }
        let named = match &request {
            Request::Operation(command, envelope) => command.archive_ids(&self.state, envelope.key),
            Request::ReadUncommitted(command) => command.archive_ids(&self.state, None),
            _ => Vec::new(),
        };
        if let Some(ids) = self.to_fetch(&named, lookup) {
            return actions.push(Action::fetch(ids, Waiter::Request(request, reply_to)));
        }
        let loaded = self.state.load_evicted(&named, lookup.map(|(_, fetched)| fetched));

        let earliest_birth = self.state.archive.horizon.earliest_birth(now, None);
        let (result, awaited) = match request {
            Request::Operation(command, envelope) => {
                let (result, awaited) = self.execute(command, envelope, loaded, now);
                (result.map(Reply::Operation), awaited)
            }
            Request::ReadUncommitted(command) => {
                let envelope = Envelope { dry_run: true, ..Envelope::SYSTEM };
                let result = self.execute(command, envelope, loaded, now).0.map(Reply::Operation);
                return actions
                    .push(Action::Answer(reply_to, Answer { result, position: None, earliest_birth }));
            }
            Request::Deliver(batch) => {
                (Ok(Reply::Received(self.receive(batch, now))), AwaitedMessages::new())
            }
            Request::Lock(lock) => return self.locks.take(lock, reply_to, now, actions),
            Request::Unlock(lock) => {
                self.locks.end(&lock, now, actions);
                return actions.push(Action::Answer(reply_to, Answer::DONE));
            }
            Request::Ping(_) => return actions.push(Action::Answer(reply_to, Answer::DONE)),
        };
        let position = (self.seq > 0).then_some(Position { partition: self.partition, seq: self.seq });
        self.release_when_durable(AwaitingLog::Answer(
            reply_to,
            Answer { result, position, earliest_birth },
            awaited,
        ));
    }
}
