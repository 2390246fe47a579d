//! Work that spans partitions.
//!
//! A saga keeps nothing durable of its own. It may run on any node and die at any step, because only
//! what the owners have logged decides anything.

use std::sync::Arc;

use futures_util::future::join_all;
use tillroll_events::log::Position;
use tillroll_events::{RequestKey, Timestamp};

use super::command::Registered;
use super::protocol::{AdvisoryLock, Envelope, Reply};
use crate::{Answer, Caller, Command, Query, Refusal, Request, Scope, Settings};

/// How a saga reaches the partitions' owners. The server has one implementation, and the simulator another.
pub trait World: Sync {
    /// The settings, with the business rules that were in force when this node last looked.
    fn settings(&self) -> Arc<Settings>;

    /// Takes a request to the owner of its route. The future must finish, if only with a refusal.
    fn send(&self, request: Request) -> impl Future<Output = Answer> + Send;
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

    /// Sends a command. A [`Keyed`](crate::Keyed) command always goes with the caller's idempotency key.
    pub async fn send<C: Command>(&mut self, command: C) -> Result<C::Reply, Refusal> {
        self.run(command).await
    }

    pub async fn query<Q: Query>(&mut self, query: Q) -> Result<Q::Reply, Refusal> {
        self.run(query).await
    }

    /// Sends the commands concurrently. The replies are in the same order.
    pub(crate) async fn send_all<C: Command>(&mut self, commands: Vec<C>) -> Vec<Result<C::Reply, Refusal>> {
        self.run_all(commands).await
    }

    /// Sends the queries concurrently. The replies are in the same order.
    pub(crate) async fn query_all<Q: Query>(&mut self, queries: Vec<Q>) -> Vec<Result<Q::Reply, Refusal>> {
        self.run_all(queries).await
    }

    /// Queries state that may never become durable. Use the reply only to skip work.
    pub(crate) async fn read_uncommitted<Q: Query>(&mut self, query: Q) -> Result<Q::Reply, Refusal> {
        let answer = self.world.send(Request::ReadUncommitted(query.wrap())).await;
        self.take::<Q>(answer)
    }

    /// Waits until no other saga has this turn, which is then good for that many tries.
    pub(crate) async fn lock(
        &self,
        lock: AdvisoryLock,
        most_tries: usize,
    ) -> Result<LockGuard<'a, W>, Refusal> {
        self.world.send(Request::Lock(lock.clone())).await.result?;
        Ok(LockGuard { world: self.world, lock, left: most_tries })
    }

    async fn run<O: Registered>(&mut self, operation: O) -> Result<O::Output, Refusal> {
        let answer = self.world.send(self.request(operation)).await;
        self.take::<O>(answer)
    }

    async fn run_all<O: Registered>(&mut self, operations: Vec<O>) -> Vec<Result<O::Output, Refusal>> {
        let sent =
            Vec::from_iter(operations.into_iter().map(|operation| self.world.send(self.request(operation))));
        join_all(sent).await.into_iter().map(|answer| self.take::<O>(answer)).collect()
    }

    fn request<O: Registered>(&self, operation: O) -> Request {
        let envelope = Envelope {
            caller: self.caller.clone(),
            key: self.key.filter(|_| O::TAKES_KEY),
            causes: self.seen.clone(),
            dry_run: self.dry_run,
            earliest_birth: self.earliest_birth,
        };
        Request::Operation(operation.wrap(), envelope)
    }

    /// Notes which entry the answer depends on, and unwraps its reply.
    fn take<O: Registered>(&mut self, answer: Answer) -> Result<O::Output, Refusal> {
        self.earliest_birth = self.earliest_birth.max(answer.earliest_birth);
        if let Some(position) = answer.position {
            match self.seen.iter_mut().find(|seen| seen.partition == position.partition) {
                Some(seen) => seen.seq = seen.seq.max(position.seq),
                None => self.seen.push(position),
            }
        }
        match answer.result? {
            Reply::Operation(reply) => O::unwrap_reply(reply).ok_or(Refusal::OutcomeUnknown),
            Reply::Received(_) | Reply::Done => Err(Refusal::OutcomeUnknown),
        }
    }
}

/// A turn that a saga has, and the tries that are left in it.
pub(crate) struct LockGuard<'a, W> {
    world: &'a W,
    lock: AdvisoryLock,
    left: usize,
}

impl<W: World> LockGuard<'_, W> {
    /// Whether a try's outcome is the last word, and if so hands the turn back. Only an abandoned try is made again.
    pub(crate) async fn end_with<T>(&mut self, outcome: &Result<T, Refusal>) -> bool {
        self.left -= 1;
        if self.left > 0 && matches!(outcome, Err(Refusal::AttemptAbandoned)) {
            return false;
        }
        // If this is lost, the turn runs out by itself.
        self.world.send(Request::Unlock(self.lock.clone())).await;
        true
    }
}
