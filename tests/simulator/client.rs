//! Simulated clients. Each runs one operation after another, retries under the same idempotency key, and records every
//! reply.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use tillroll_commands::{Caller, Keyed, Refusal, RefusalKind, Saga, Saveable, Scope};
use tillroll_events::{Actor, Bits, Digest, FirstReply, RequestKey, Route, Timestamp};

use super::network::Link;
use super::rng::Rng;
use super::workload::{self, Operation, OperationMix};
use super::world::Sim;

/// This is small so that clients contend for the same resources.
const REMEMBERED_OF_EACH_TYPE: usize = 5;

/// An attempt's result. A success is represented by the receipt that the log should hold for it.
pub type Outcome = Result<FirstReply, Refusal>;

/// One operation that a client ran, and the outcome of each attempt.
pub struct OperationRecord {
    pub operation: &'static str,
    /// Each operation has its own actor, which identifies its entries in the log.
    pub actor: Actor,
    /// The digest of each attempt's body, and its outcome.
    pub attempts: Vec<(Digest, Outcome)>,
    /// Whether something may have taken effect without the client hearing of it.
    pub is_in_doubt: bool,
}

/// The latest resources of each type that any client has learnt of.
#[derive(Clone, Default)]
pub struct KnownResources(HashMap<TypeId, Vec<Arc<dyn Any + Send + Sync>>>);

impl KnownResources {
    pub fn remember<T: Send + Sync + 'static>(&mut self, resource: T) {
        let latest = self.0.entry(TypeId::of::<T>()).or_default();
        latest.insert(0, Arc::new(resource));
        latest.truncate(REMEMBERED_OF_EACH_TYPE);
    }
}

/// One attempt at an operation. All of an operation's attempts get the same seed and known resources, so they build the
/// same request.
pub struct Attempt {
    pub link: Link,
    pub rng: Rng,
    /// The time of the first attempt.
    pub began: Timestamp,
    known_resources: KnownResources,
    caller: Caller,
    key: RequestKey,
    has_other_body: bool,
}

impl Attempt {
    pub fn saga(&self) -> Saga<'_, Link> {
        Saga::new(&self.link, self.caller.clone(), Some(self.key))
    }

    pub async fn send<C: Keyed>(&self, command: C) -> Outcome {
        self.saga().send(command).await.map(|reply| reply.save().into())
    }

    /// Remembers the reply for other clients, and returns the receipt that the log should hold for it.
    pub fn remember_reply<T: Saveable + Send + Sync + 'static>(&self, reply: T) -> FirstReply {
        let receipt = reply.save().into();
        self.remember(reply);
        receipt
    }

    /// Makes the resource available to every client's [`pick_known`](Self::pick_known).
    pub fn remember<T: Send + Sync + 'static>(&self, resource: T) {
        self.link.sim.known_resources.lock().remember(resource);
    }

    pub fn pick_known<T: Clone + 'static>(&self) -> Result<T, Refusal> {
        let none_yet = || Refusal::not_found(std::any::type_name::<T>(), "yet");
        let latest = self.known_resources.0.get(&TypeId::of::<T>()).ok_or_else(none_yet)?;
        Ok(self.rng.pick(latest).downcast_ref::<T>().expect("filed under its type").clone())
    }

    /// A random quantity, which is one larger when the attempt reuses its key with a different body.
    pub fn quantity(&self) -> u64 {
        self.rng.pick(&[1, 1, 2]) + u64::from(self.has_other_body)
    }
}

/// Runs random operations until the fault phase ends.
pub async fn run_client(sim: &Arc<Sim>, mix: OperationMix) -> Vec<OperationRecord> {
    let mut history = Vec::new();
    while sim.faults_enabled() {
        history.push(run_operation(sim, workload::pick(mix, &sim.rng)).await);
        sim.sleep(sim.rng.millis(1..=300)).await;
    }
    history
}

async fn run_operation(sim: &Arc<Sim>, operation: &Operation) -> OperationRecord {
    let (seed, began, known_resources) = (sim.rng.next_u64(), sim.now(), sim.known_resources.lock().clone());
    let actor = Actor::Key(Bits::new(began, Route::CONTROL, seed.into()).into());
    let mut record =
        OperationRecord { operation: operation.name, actor, attempts: Vec::new(), is_in_doubt: false };
    loop {
        let has_other_body =
            !record.attempts.is_empty() && sim.inject_fault("client: same key, another body", 6);
        let digest = |number: u128| Digest(number.to_be_bytes());
        let attempt = Attempt {
            link: Link::new(sim),
            rng: Rng::new(seed),
            began,
            known_resources: known_resources.clone(),
            caller: Caller { actor: record.actor.clone(), scope: Scope::Everyone },
            key: RequestKey { key: digest(seed.into()), request: digest(has_other_body.into()) },
            has_other_body,
        };
        let running = (operation.run)(&attempt);
        let outcome = if sim.inject_fault("client: saga died", 12) {
            sim.timeout(sim.rng.millis(0..=70), running).await.unwrap_or(Err(Refusal::OutcomeUnknown))
        } else {
            running.await
        };

        sim.counters.count(operation.name, outcome.is_ok());
        if let Err(refusal) = &outcome {
            workload::count_refusal(&sim.counters, refusal);
        }
        // A coupon that loses the race for its code has been created, and ended again.
        record.is_in_doubt |= matches!(outcome, Err(Refusal::OutcomeUnknown | Refusal::CodeTaken))
            || attempt.link.has_repeated_a_request();
        let is_transient =
            |refusal: &Refusal| matches!(refusal.kind(), RefusalKind::Busy | RefusalKind::Down);
        let will_retry = match &outcome {
            Err(refusal) if is_transient(refusal) => !sim.inject_fault("client: gave up", 6),
            _ => sim.inject_fault("client: asked again after an answer", 8),
        };
        record.attempts.push((attempt.key.request, outcome));
        if !will_retry {
            return record;
        }
        sim.sleep(sim.rng.millis(1..=400)).await;
    }
}
