//! Work that spans partitions.
//!
//! A saga keeps nothing durable of its own. It may run on any node and die at any step, because only
//! what the owners have logged decides anything.

use std::sync::Arc;

use futures_util::future::join_all;
use tillroll_events::log::Position;
use tillroll_events::{RequestKey, Timestamp};

use crate::owner::{Answer, Envelope, Reply, Request, Turn};
use crate::payments::{CloseCall, Closing, ProviderDown};
use crate::refunds::{RefundCall, RefundResult};
use crate::registry::{Keyed, Listed};
use crate::subscriptions::{Charge, ChargeCall};
use crate::webhooks::{EventPointer, HookAnswer, HookCall};
use crate::{Caller, Refusal, Scope, Settings};

/// All that sagas and errands can wait for. The server has one, and the simulator another.
pub trait World: Sync {
    /// With the business rules in force, as this node last saw them.
    fn settings(&self) -> Arc<Settings>;

    /// Takes a request to the owner of its route. Every future must finish, if only with a refusal.
    fn send(&self, request: Request) -> impl Future<Output = Answer> + Send;

    /// Asks a provider to take no more money for an order.
    fn close_payment(&self, call: &CloseCall) -> impl Future<Output = Result<Closing, ProviderDown>> + Send;

    /// Asks a provider to refund. The same refund may be asked for many times, and must be paid once.
    fn refund(&self, call: &RefundCall) -> impl Future<Output = Result<RefundResult, ProviderDown>> + Send;

    /// Asks a provider to charge a subscription's mandate.
    fn charge(&self, call: &ChargeCall) -> impl Future<Output = Result<Charge, ProviderDown>> + Send;

    /// A public event as JSON, or `None` if that record gives no such event. An error is worth another try.
    fn read_event(
        &self,
        event: &EventPointer,
    ) -> impl Future<Output = Result<Option<Arc<str>>, Refusal>> + Send;

    fn post_webhook(&self, call: &HookCall) -> impl Future<Output = Result<HookAnswer, ProviderDown>> + Send;
}

/// One caller's request, on its way through the owners that it concerns.
pub struct Saga<'a, W> {
    world: &'a W,
    caller: Caller,
    key: Option<RequestKey>,
    seen: Vec<Position>,
    dry_run: bool,
    earliest_birth: Option<Timestamp>,
}

impl<'a, W: World> Saga<'a, W> {
    pub fn new(world: &'a W, caller: Caller, key: Option<RequestKey>) -> Self {
        Self { world, caller, key, seen: Vec::new(), dry_run: false, earliest_birth: None }
    }

    /// From here on owners run every check and record nothing, and the caller's key is neither used nor spent.
    pub fn make_dry_run(&mut self) {
        (self.dry_run, self.key) = (true, None);
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    /// The latest entry in each partition that the answers so far rest on.
    pub fn seen(&self) -> &[Position] {
        &self.seen
    }

    pub(crate) fn key(&self) -> Option<RequestKey> {
        self.key
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.caller.scope
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.world.settings()
    }

    /// For a read, or a step that is harmless to repeat.
    pub async fn ask<C: Listed>(&mut self, command: C) -> Result<C::Reply, Refusal> {
        let answer = self.world.send(self.request(command, None)).await;
        self.take::<C>(answer)
    }

    /// For the step that decides. Under the caller's key it succeeds once, and gives that success again.
    pub async fn decide<C: Keyed>(&mut self, command: C) -> Result<C::Reply, Refusal> {
        let answer = self.world.send(self.request(command, self.key)).await;
        self.take::<C>(answer)
    }

    /// A read that does not wait for the log, so its answer may never come true. It is only good for skipping work.
    pub(crate) async fn glance<C: Listed>(&mut self, command: C) -> Result<C::Reply, Refusal> {
        let answer = self.world.send(Request::Glance(command.wrap())).await;
        self.take::<C>(answer)
    }

    /// Asks at the same time, and answers in the same order.
    pub(crate) async fn ask_all<C: Listed>(&mut self, commands: Vec<C>) -> Vec<Result<C::Reply, Refusal>> {
        let sent: Vec<_> =
            commands.into_iter().map(|command| self.world.send(self.request(command, None))).collect();
        join_all(sent).await.into_iter().map(|answer| self.take::<C>(answer)).collect()
    }

    /// Waits until no other saga has this turn, which is then good for that many tries.
    pub(crate) async fn take_turn(&self, turn: Turn, most_tries: usize) -> Result<Tries<'a, W>, Refusal> {
        self.world.send(Request::TakeTurn(turn.clone())).await.result?;
        Ok(Tries { world: self.world, turn, left: most_tries })
    }

    fn request<C: Listed>(&self, command: C, key: Option<RequestKey>) -> Request {
        Request::Command(
            command.wrap(),
            Envelope {
                caller: self.caller.clone(),
                key,
                causes: self.seen.clone(),
                dry_run: self.dry_run,
                earliest_birth: self.earliest_birth,
            },
        )
    }

    fn take<C: Listed>(&mut self, answer: Answer) -> Result<C::Reply, Refusal> {
        self.earliest_birth = self.earliest_birth.max(answer.earliest_birth);
        if let Some(position) = answer.position {
            match self.seen.iter_mut().find(|seen| seen.partition == position.partition) {
                Some(seen) => seen.seq = seen.seq.max(position.seq),
                None => self.seen.push(position),
            }
        }
        match answer.result? {
            Reply::Command(reply) => C::unwrap_reply(reply).ok_or(Refusal::OutcomeUnknown),
            Reply::Received(_) | Reply::Done => Err(Refusal::OutcomeUnknown),
        }
    }
}

/// A turn that a saga has, and the tries that are left in it.
pub(crate) struct Tries<'a, W> {
    world: &'a W,
    turn: Turn,
    left: usize,
}

impl<W: World> Tries<'_, W> {
    /// Whether a try's outcome is the last word, and if so hands the turn back. Only an abandoned try is made again.
    pub(crate) async fn end_with<T>(&mut self, outcome: &Result<T, Refusal>) -> bool {
        self.left -= 1;
        if self.left > 0 && matches!(outcome, Err(Refusal::AttemptAbandoned)) {
            return false;
        }
        // If this is lost, the turn runs out by itself.
        self.world.send(Request::EndTurn(self.turn.clone())).await;
        true
    }
}
