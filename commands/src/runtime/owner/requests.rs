//! Handles a request, after fetching from the archive any evicted record that it needs.

use tillroll_events::Timestamp;
use tillroll_events::log::Position;

use super::fetching::Lookup;
use super::relay::AwaitedMessages;
use super::{Action, AwaitingLog, Owner, Waiter};
use crate::core::protocol::{Envelope, Reply};
use crate::{Answer, Refusal, Request};

/// How many decided records may wait for the log before new requests are refused as busy.
const MAX_NOT_DURABLE: u64 = 50_000;

impl<T> Owner<T> {
    pub(super) fn take_request(
        &mut self,
        request: Request,
        reply_to: T,
        lookup: Option<Lookup>,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        if self.seq - self.durable.seq >= MAX_NOT_DURABLE {
            return actions.push(Action::Answer(reply_to, Refusal::Busy.into()));
        }
        // The caller has seen an entry that this owner lacks, so either this owner is deposed or the log has lost its
        // tail.
        if request.depends_on(self.partition) > self.durable.seq {
            return actions.push(Action::Answer(reply_to, Answer::changing_hands()));
        }
        if self.is_paused_for(&request) {
            let refusal = Refusal::unavailable("The business rules are being changed.");
            return actions.push(Action::Answer(reply_to, refusal.into()));
        }
        let needed_ids = match &request {
            Request::Operation(command, envelope) => command.archive_ids(&self.state, envelope.key),
            Request::ReadUncommitted(command) => command.archive_ids(&self.state, None),
            _ => Vec::new(),
        };
        if let Some(ids) = self.to_fetch(&needed_ids, lookup) {
            return actions.push(Action::fetch(ids, Waiter::Request(request, reply_to)));
        }
        let loaded = self.state.load_evicted(&needed_ids, lookup.map(|(_, fetched)| fetched));

        let min_order_id_time = self.state.archive.horizon.min_order_id_time(now, None);
        let (result, awaited) = match request {
            Request::Operation(command, envelope) => {
                let (result, awaited) = self.execute(command, envelope, loaded, now);
                (result.map(Reply::Operation), awaited)
            }
            Request::ReadUncommitted(command) => {
                let envelope = Envelope { dry_run: true, ..Envelope::SYSTEM };
                let result = self.execute(command, envelope, loaded, now).0.map(Reply::Operation);
                return actions
                    .push(Action::Answer(reply_to, Answer { result, position: None, min_order_id_time }));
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
        self.send_when_durable(AwaitingLog::Answer(
            reply_to,
            Answer { result, position, min_order_id_time },
            awaited,
        ));
    }
}
