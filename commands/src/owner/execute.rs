//! One command's path: receipt, decide, apply, record.

use tillroll_events::log::{Entry, Position};
use tillroll_events::{Event, Settled, Timestamp};

use super::courier::{self, Postmarks};
use super::{Delivery, Envelope, Listed, Owner};
use crate::mail::ReceiveMessage;
use crate::receipts::ScopedKey;
use crate::registry::{AnyCommand, AnyReply, Executor};
use crate::size::{LARGEST_RECORD_BYTES, in_words};
use crate::{Caller, Context, Decision, Refusal, Scope, archive};

impl<T> Owner<T> {
    /// Returns the reply, and the last message that the command sent to each partition.
    pub(super) fn execute(
        &mut self,
        command: AnyCommand,
        envelope: Envelope,
        mut borrowed: Vec<Settled>,
        now: Timestamp,
    ) -> (Result<AnyReply, Refusal>, Postmarks) {
        let seq_before = self.seq;
        let result = command.hand_to(Execution { owner: self, envelope, borrowed: &mut borrowed, now });
        borrowed.iter().for_each(|unchanged| self.shop.give_back(unchanged));
        (result, courier::postmarks(&self.shop.mail, seq_before))
    }

    /// Returns the number of the last message from that partition that has been applied.
    pub(super) fn receive(&mut self, delivery: Delivery, now: Timestamp) -> u64 {
        let from = delivery.from;
        for letter in delivery.letters {
            let caller = Caller { actor: letter.actor, scope: Scope::Everyone };
            let causes = vec![Position { partition: from, seq: letter.seq }];
            let envelope = Envelope { caller, causes, ..Envelope::SYSTEM };
            let command = ReceiveMessage { from, number: letter.number, message: letter.message };
            if (Execution { owner: self, envelope, borrowed: &mut Vec::new(), now }).execute(command).is_err()
            {
                break;
            }
        }
        self.shop.mail.peer(from).received
    }
}

struct Execution<'a, T> {
    owner: &'a mut Owner<T>,
    envelope: Envelope,
    /// What has yet to be given back.
    borrowed: &'a mut Vec<Settled>,
    now: Timestamp,
}

impl<T> Executor for Execution<'_, T> {
    fn execute<C: Listed>(self, command: C) -> Result<C::Reply, Refusal> {
        let Self {
            owner,
            envelope: Envelope { caller, key, mut causes, dry_run, earliest_birth },
            borrowed,
            now,
        } = self;
        let scoped_key = key.map(|key| ScopedKey::new(key, command.addressee(&owner.shop)));
        let restore = |saved: &_| command.restore_reply(saved, &owner.shop);
        if let Some(scoped_key) = scoped_key
            && let Some(first) = owner.shop.receipts.replay(scoped_key, restore)?
        {
            return Ok(first);
        }

        let (serving_since, settings, random) = (owner.serving_since, &*owner.settings, &mut owner.random);
        let mut context = Context {
            now,
            serving_since,
            earliest_birth: owner.shop.archive.horizon.earliest_birth(now, earliest_birth).unwrap_or(now),
            settings,
            configured: &owner.configured,
            scope: &caller.scope,
            random,
        };
        let Decision { mut events, reply, record_key } = command.decide(&owner.shop, &mut context)?;
        let receipt =
            scoped_key.and_then(|key| Some(key.receipt(C::save_reply(reply.as_ref().ok()?)?.into())));
        if dry_run || events.is_empty() && receipt.is_none() {
            return reply;
        }

        // The entry is applied as a replay would apply it, with nothing borrowed.
        for settled in borrowed.drain(..) {
            owner.shop.give_back(&settled);
            if events.iter().any(|event| archive::needs_in_memory(event, settled.id())) {
                events.insert(0, Event::Recalled(Box::new(settled)));
            }
        }
        for (acknowledgement, cause) in owner.courier.unlogged_acknowledgements(&owner.shop.mail) {
            events.push(acknowledgement);
            causes.push(cause);
        }
        events.extend(receipt.map(Event::from));
        causes.retain(|cause| cause.partition != owner.partition);

        let (epoch, writer, seq) = (owner.confirmed.epoch, owner.confirmed.writer, owner.seq + 1);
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
        if bytes.len() > LARGEST_RECORD_BYTES {
            let limit = in_words(LARGEST_RECORD_BYTES);
            let reason =
                format!("the change is too large for one record, which holds {limit}; send it in parts");
            return Err(Refusal::invalid("body", reason));
        }

        owner.shop.apply(&entry);
        owner.seq = seq;
        if let Some(Event::Rules(_)) = entry.events.first() {
            owner.settings = super::rules::in_force(&owner.configured, &owner.shop);
        }
        let record_key = record_key.or_else(|| key.map(|key| key.key.to_string()));
        owner.gathering.push((record_key.unwrap_or_else(|| C::NAME.into()), bytes));
        reply
    }
}
