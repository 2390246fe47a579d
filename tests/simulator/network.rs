//! The way to the owners. Requests and answers are lost, delayed, repeated and misdirected on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tillroll_commands::orders::PaymentGateway;
use tillroll_commands::orders::payments::{CloseCall, Closing};
use tillroll_commands::orders::refunds::{RefundCall, RefundResult};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_commands::runtime::owner::Input;
use tillroll_commands::webhooks::{EventPointer, WebhookClient, WebhookRequest, WebhookResponse};
use tillroll_commands::{Answer, CallFailed, Refusal, Request, Settings, World};

use super::executor::Mailbox;
use super::node::{Signal, Ticket};
use super::world::{PARTITIONS, Sim};
use super::{dispatcher, endpoints, mandates, provider};

/// The world as one saga or errand meets it.
pub struct Link {
    pub sim: Arc<Sim>,
    repeated: AtomicBool,
}

impl Link {
    pub fn new(sim: &Arc<Sim>) -> Self {
        Self { sim: sim.clone(), repeated: AtomicBool::new(false) }
    }

    /// If so, a refusal proves nothing: the other copy may have succeeded.
    pub fn has_repeated_a_request(&self) -> bool {
        self.repeated.load(Ordering::Relaxed)
    }
}

impl World for Link {
    fn settings(&self) -> Arc<Settings> {
        self.sim.settings.clone()
    }

    async fn send(&self, request: Request) -> Answer {
        let (sim, answers) = (&self.sim, Mailbox::new());
        if sim.strikes("network: request repeated", 40) {
            self.repeated.store(true, Ordering::Relaxed);
            sim.start(|sim| carry(sim, request.clone(), answers.clone()));
        }
        sim.start(|sim| carry(sim, request, answers.clone()));
        let patience = sim.dice.millis(if sim.is_stormy() { 200..=2_000 } else { 8_000..=10_000 });
        sim.timeout(patience, answers.next()).await.unwrap_or_else(|| Refusal::OutcomeUnknown.into())
    }
}

impl PaymentGateway for Link {
    async fn close_payment(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        provider::call(&self.sim, |books| books.close(call)).await
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        provider::call(&self.sim, |books| books.refund(call, &self.sim)).await
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, CallFailed> {
        mandates::charge(&self.sim, call).await
    }
}

impl WebhookClient for Link {
    async fn read_event(&self, event: &EventPointer) -> Result<Option<Arc<str>>, Refusal> {
        self.sim.travel("log: slow").await;
        if self.sim.strikes("log: a webhook's event cannot be read", 10) {
            return Err(Refusal::OutcomeUnknown);
        }
        let entry = self.sim.log.entry_at(event.partition, event.offset);
        Ok(entry.and_then(|entry| dispatcher::body(event.partition, &entry, &event.event_id)))
    }

    async fn post_webhook(&self, call: &WebhookRequest) -> Result<WebhookResponse, CallFailed> {
        endpoints::post(&self.sim, call).await
    }
}

async fn carry(sim: Arc<Sim>, request: Request, answers: Ticket) {
    sim.travel("network: slow").await;
    if sim.strikes("network: request lost", 100) {
        return;
    }
    let partition = request.route().partition(PARTITIONS);
    let deposed = sim.nodes.deposed(partition).filter(|_| sim.strikes("network: sent to a deposed owner", 4));
    let Some(node) = deposed.or_else(|| sim.nodes.latest(partition)) else {
        return answers.put(Answer::changing_hands());
    };
    let ticket = Mailbox::new();
    node.inbox.put(Signal::Input(Input::Request(over_the_wire(&sim, request), ticket.clone())));
    let answer = ticket.next().await;
    sim.travel("network: slow").await;
    if !sim.strikes("network: answer lost", 100) {
        answers.put(over_the_wire(&sim, answer));
    }
}

/// Most stay on their node, because encoding is the slowest part of a run.
fn over_the_wire<T: Serialize + DeserializeOwned>(sim: &Sim, message: T) -> T {
    if !sim.dice.one_in(8) {
        return message;
    }
    serde_json::from_slice(&serde_json::to_vec(&message).unwrap()).unwrap()
}
