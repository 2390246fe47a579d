//! Callers. Each sends one command after another, retries under the same key, and notes what it was told.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use tillroll_commands::{Caller, Keyed, Refusal, RefusalKind, Saga, Saveable, Scope};
use tillroll_events::{Actor, Bits, Digest, FirstReply, RequestKey, Route, Timestamp};

use super::dice::Dice;
use super::network::Link;
use super::workload::{self, Act, Menu};
use super::world::Sim;

/// Few, so that clients meet on the same things.
const REMEMBERED_OF_EACH_TYPE: usize = 5;

/// A success is given as the receipt that the log should hold for it.
pub type Outcome = Result<FirstReply, Refusal>;

/// One thing that a client wanted, and how each try went.
pub struct Intent {
    pub act: &'static str,
    /// Its own, so that its entries can be told from all others.
    pub actor: Actor,
    /// The digest of each try's body, and its outcome.
    pub tries: Vec<(Digest, Outcome)>,
    /// Whether something may have taken effect without the client hearing of it.
    pub is_in_doubt: bool,
}

/// The latest things of each type that any client has been told of.
#[derive(Clone, Default)]
pub struct Memory(HashMap<TypeId, Vec<Arc<dyn Any + Send + Sync>>>);

impl Memory {
    pub fn remember<T: Send + Sync + 'static>(&mut self, thing: T) {
        let latest = self.0.entry(TypeId::of::<T>()).or_default();
        latest.insert(0, Arc::new(thing));
        latest.truncate(REMEMBERED_OF_EACH_TYPE);
    }
}

/// One try. All tries of an intent have the same dice and memory, and so build the same request.
pub struct Attempt {
    pub link: Link,
    pub dice: Dice,
    /// When the client first tried.
    pub began: Timestamp,
    memory: Memory,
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

    /// Shares the reply, and gives the receipt that the log should hold for it.
    pub fn publish<T: Saveable + Send + Sync + 'static>(&self, reply: T) -> FirstReply {
        let receipt = reply.save().into();
        self.share(reply);
        receipt
    }

    /// Lets other clients [`recall`](Self::recall) it.
    pub fn share<T: Send + Sync + 'static>(&self, thing: T) {
        self.link.sim.memory.lock().remember(thing);
    }

    pub fn recall<T: Clone + 'static>(&self) -> Result<T, Refusal> {
        let none_yet = || Refusal::not_found(std::any::type_name::<T>(), "yet");
        let latest = self.memory.0.get(&TypeId::of::<T>()).ok_or_else(none_yet)?;
        Ok(self.dice.pick(latest).downcast_ref::<T>().expect("filed under its type").clone())
    }

    /// Larger when the key returns with another body.
    pub fn quantity(&self) -> u64 {
        self.dice.pick(&[1, 1, 2]) + u64::from(self.has_other_body)
    }
}

/// Shops until the storm is over.
pub async fn shop(sim: &Arc<Sim>, menu: Menu) -> Vec<Intent> {
    let mut intents = Vec::new();
    while sim.is_stormy() {
        intents.push(pursue(sim, workload::pick(menu, &sim.dice)).await);
        sim.sleep(sim.dice.millis(1..=300)).await;
    }
    intents
}

async fn pursue(sim: &Arc<Sim>, act: &Act) -> Intent {
    let (seed, began, memory) = (sim.dice.any(), sim.now(), sim.memory.lock().clone());
    let actor = Actor::Key(Bits::new(began, Route::CONTROL, seed.into()).into());
    let mut intent = Intent { act: act.name, actor, tries: Vec::new(), is_in_doubt: false };
    loop {
        let has_other_body = !intent.tries.is_empty() && sim.strikes("client: same key, another body", 6);
        let digest = |number: u128| Digest(number.to_be_bytes());
        let attempt = Attempt {
            link: Link::new(sim),
            dice: Dice::new(seed),
            began,
            memory: memory.clone(),
            caller: Caller { actor: intent.actor.clone(), scope: Scope::Everyone },
            key: RequestKey { key: digest(seed.into()), request: digest(has_other_body.into()) },
            has_other_body,
        };
        let running = (act.run)(&attempt);
        let outcome = if sim.strikes("client: saga died", 12) {
            sim.timeout(sim.dice.millis(0..=70), running).await.unwrap_or(Err(Refusal::OutcomeUnknown))
        } else {
            running.await
        };

        sim.tally.note(act.name, outcome.is_ok());
        if let Err(refusal) = &outcome {
            workload::note_refusal(&sim.tally, refusal);
        }
        // A coupon that loses the race for its code has been created, and ended again.
        intent.is_in_doubt |= matches!(outcome, Err(Refusal::OutcomeUnknown | Refusal::CodeTaken))
            || attempt.link.has_repeated_a_request();
        let may_pass = |refusal: &Refusal| matches!(refusal.kind(), RefusalKind::Busy | RefusalKind::Down);
        let tries_again = match &outcome {
            Err(refusal) if may_pass(refusal) => !sim.strikes("client: gave up", 6),
            _ => sim.strikes("client: asked again after an answer", 8),
        };
        intent.tries.push((attempt.key.request, outcome));
        if !tries_again {
            return intent;
        }
        sim.sleep(sim.dice.millis(1..=400)).await;
    }
}
