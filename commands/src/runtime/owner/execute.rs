//! Runs one command: look for a receipt, decide, apply the events, and queue the record for the log.

use tillroll_events::log::{Entry, Position};
use tillroll_events::{ArchiveRecord, Event, Timestamp};

use super::Owner;
use super::relay::{self, AwaitedMessages};
use crate::core::outbox::MessageBatch;
use crate::core::protocol::Envelope;
use crate::core::receipts::ScopedKey;
use crate::core::size::{MAX_RECORD_BYTES, in_words};
use crate::runtime::archive;
use crate::runtime::messages::ReceiveMessage;
use crate::runtime::registry::{Executor, Operation, OperationReply};
use crate::{Caller, Command, Context, Decision, PartitionState, Query, Refusal, Scope};

impl<T> Owner<T> {
    /// Returns the operation's reply, and the number of the last message that it sent to each partition.
    pub(super) fn execute(
        &mut self,
        command: Operation,
        envelope: Envelope,
        mut loaded: Vec<ArchiveRecord>,
        now: Timestamp,
    ) -> (Result<OperationReply, Refusal>, AwaitedMessages) {
        let seq_before = self.seq;
        let result = command.run(Execution { owner: self, envelope, loaded: &mut loaded, now });
        loaded.iter().for_each(|archived| self.state.unload(archived));
        (result, relay::awaited(&self.state.outbox, seq_before))
    }

    /// Everything that a command or a query may read.
    fn context<'a>(
        &'a mut self,
        envelope: &'a Envelope,
        now: Timestamp,
    ) -> (&'a PartitionState, Context<'a>) {
        let Envelope { ref caller, if_version, min_order_id_time, .. } = *envelope;
        let context = Context {
            now,
            serving_since: self.serving_since,
            min_order_id_time: self
                .state
                .archive
                .horizon
                .min_order_id_time(now, min_order_id_time)
                .unwrap_or(now),
            settings: &self.settings,
            configured: &self.configured,
            scope: &caller.scope,
            if_version,
            random: &mut self.random,
        };
        (&self.state, context)
    }

    /// Applies a batch of messages, and returns the number of the last message applied from that partition.
    pub(super) fn receive(&mut self, batch: MessageBatch, now: Timestamp) -> u64 {
        let from = batch.from;
        for message in batch.messages {
            let caller = Caller { actor: message.actor, scope: Scope::Everyone };
            let causes = vec![Position { partition: from, seq: message.seq }];
            let envelope = Envelope { caller, causes, ..Envelope::SYSTEM };
            let command = ReceiveMessage { from, number: message.number, message: message.message };
            if (Execution { owner: self, envelope, loaded: &mut Vec::new(), now }).execute(command).is_err() {
                break;
            }
        }
        self.state.outbox.peer(from).received
    }
}

struct Execution<'a, T> {
    owner: &'a mut Owner<T>,
    envelope: Envelope,
    /// The archived records that are loaded for this decision.
    loaded: &'a mut Vec<ArchiveRecord>,
    now: Timestamp,
}

impl<T> Executor for Execution<'_, T> {
    fn query<Q: Query>(self, query: Q) -> Result<Q::Reply, Refusal> {
        let (state, mut context) = self.owner.context(&self.envelope, self.now);
        query.answer(state, &mut context)
    }

    fn execute<C: Command>(self, command: C) -> Result<C::Reply, Refusal> {
        let Self { owner, envelope, loaded, now } = self;
        let scoped_key = envelope.key.map(|key| ScopedKey::new(key, command.key_scope(&owner.state)));
        let restore = |saved: &_| command.restore_reply(saved, &owner.state);
        if let Some(scoped_key) = scoped_key
            && let Some(first) = owner.state.receipts.replay(scoped_key, restore)?
        {
            return Ok(first);
        }

        let (state, mut context) = owner.context(&envelope, now);
        let Decision { mut events, reply, record_key } = command.decide(state, &mut context)?;
        let Envelope { caller, key, mut causes, dry_run, .. } = envelope;
        let receipt =
            scoped_key.and_then(|key| Some(key.receipt(C::save_reply(reply.as_ref().ok()?)?.into())));
        if dry_run || events.is_empty() && receipt.is_none() {
            return reply;
        }

        // Archived records are unloaded first, so that the entry is applied exactly as a replay will apply it.
        for archived in loaded.drain(..) {
            owner.state.unload(&archived);
            if events.iter().any(|event| archive::needs_in_memory(event, archived.id())) {
                events.insert(0, Event::Recalled(Box::new(archived)));
            }
        }
        for (acknowledgement, cause) in owner.relay.unlogged_acknowledgements(&owner.state.outbox) {
            events.push(acknowledgement);
            causes.push(cause);
        }
        events.extend(receipt.map(Event::from));
        causes.retain(|cause| cause.partition != owner.partition);

        let (epoch, writer, seq) = (owner.durable.epoch, owner.durable.writer, owner.seq + 1);
        let entry = Entry {
            epoch,
            writer,
            seq,
            at: now,
            actor: caller.actor,
            command: C::NAME.into(),
            causes,
            events,
        };
        let bytes = entry.encode();
        if bytes.len() > MAX_RECORD_BYTES {
            let limit = in_words(MAX_RECORD_BYTES);
            let reason =
                format!("the change is too large for one record, which holds {limit}; send it in parts");
            return Err(Refusal::invalid("body", reason));
        }

        owner.state.apply(&entry);
        owner.seq = seq;
        if let Some(Event::Rules(_)) = entry.events.first() {
            owner.settings = super::rules::in_force(&owner.configured, &owner.state);
        }
        let record_key = record_key.or_else(|| key.map(|key| key.key.to_string()));
        owner.next_group.push((record_key.unwrap_or_else(|| C::NAME.into()), bytes));
        reply
    }
}
