//! Effects: work that an owner wants done elsewhere. The owner hands each one out and goes on deciding.

use tillroll_events::log::Position;
use tillroll_events::{Holder, OrderId, Partition};

use super::timers::{AnyCall, AnyTimer};
use crate::core::outbox::MessageBatch;
use crate::core::protocol::Reply;
use crate::orders::{AbortOrders, PaymentGateway};
use crate::webhooks::WebhookClient;
use crate::{Answer, Caller, Request, Saga, World};

/// An effect is safe to run twice or never, because this owner or the next hands out again whatever is still needed.
#[derive(Debug)]
pub struct Effect(Task);

#[derive(Debug)]
enum Task {
    Deliver(MessageBatch),
    CheckHolds(Vec<((OrderId, Holder), AnyTimer)>),
    Call(Box<AnyCall>, AnyTimer),
}

/// Tells the owner that handed an effect out how it went.
#[derive(Debug)]
pub struct EffectReport(pub(crate) EffectOutcome);

#[derive(Debug)]
pub(crate) enum EffectOutcome {
    /// `received` is `None` if the receiver did not answer.
    Delivered { to: Partition, received: Option<Received> },
    /// The timers whose work may need a retry. The owner checks its own state to tell which do, because the reply to
    /// a call may have come from a deposed owner.
    Tried(Vec<AnyTimer>),
}

/// The last message of a batch that the receiver has applied, and an entry by which it had done so.
#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) number: u64,
    pub(crate) at: Position,
}

impl Effect {
    pub(crate) fn deliver(batch: MessageBatch) -> Self {
        Self(Task::Deliver(batch))
    }

    /// Aborts those of the orders that do not exist. The orders must all belong to one partition.
    pub(crate) fn check_holds(holds: Vec<((OrderId, Holder), AnyTimer)>) -> Self {
        Self(Task::CheckHolds(holds))
    }

    pub(crate) fn call(call: AnyCall, timer: AnyTimer) -> Self {
        Self(Task::Call(Box::new(call), timer))
    }

    pub async fn run(self, world: &(impl World + PaymentGateway + WebhookClient)) -> EffectReport {
        EffectReport(match self.0 {
            Task::Deliver(batch) => deliver(world, batch).await,
            Task::CheckHolds(holds) => {
                let (holds, timers) = holds.into_iter().unzip();
                let answer = Saga::new(world, Caller::SYSTEM, None).send(AbortOrders { holds }).await;
                EffectOutcome::Tried(if answer.is_ok() { Vec::new() } else { timers })
            }
            Task::Call(call, timer) => {
                call.make(world).await;
                EffectOutcome::Tried(vec![timer])
            }
        })
    }
}

async fn deliver(world: &impl World, batch: MessageBatch) -> EffectOutcome {
    let (to, last) = (batch.to, batch.messages.last().map_or(0, |message| message.number));
    let Answer { result, position, .. } = world.send(Request::Deliver(batch)).await;
    let received = match (result, position) {
        // The receiver may report a higher number, from a message of this owner's successor. Cap it at what this batch
        // held.
        (Ok(Reply::Received(number)), Some(at)) => Some(Received { number: number.min(last), at }),
        _ => None,
    };
    EffectOutcome::Delivered { to, received }
}
