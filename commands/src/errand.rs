//! What an owner wants done elsewhere. It hands errands out and goes on deciding, so it never blocks.

use tillroll_events::log::Position;
use tillroll_events::{ExceptionId, Holder, OrderId, Partition, ProposalKey};

use crate::agenda::Chore;
use crate::fulfilment::{self, CancellationCall, SupplierCall};
use crate::mail::Delivery;
use crate::orders::BarOrders;
use crate::owner::{Answer, Reply, Request};
use crate::payments::{self, CloseCall};
use crate::refunds::{self, RefundCall};
use crate::subscriptions::{self, ChargeCall};
use crate::venues::RejectProposals;
use crate::webhooks::{self, Parcel};
use crate::{Caller, Saga, World, exceptions};

/// Safe to run twice or never: whatever is still needed is handed out again, by this owner or the next.
#[derive(Debug)]
pub struct Errand(Task);

#[derive(Debug)]
enum Task {
    Deliver(Delivery),
    AskAboutHolds(Vec<(OrderId, Holder)>),
    Call(Box<Call>, Chore),
}

/// A call whose result, if it has one, comes back as a command or a message.
#[derive(Debug)]
pub(crate) enum Call {
    AskAboutProposal(ProposalKey),
    CloseAndExpire(OrderId, Vec<CloseCall>),
    CloseLeftovers(OrderId, Vec<CloseCall>),
    Refund(OrderId, RefundCall),
    ReturnStray(ExceptionId, RefundCall),
    Supplier(SupplierCall),
    Cancellation(CancellationCall),
    Charge(ChargeCall),
    /// With the number of partitions.
    Webhook(u16, Parcel),
}

impl Call {
    async fn make(self, world: &impl World) {
        match self {
            Self::AskAboutProposal(key) => {
                _ = Saga::new(world, Caller::SYSTEM, None).ask(RejectProposals { keys: vec![key] }).await;
            }
            Self::CloseAndExpire(order_id, calls) => {
                payments::close_and_expire(world, order_id, &calls).await
            }
            Self::CloseLeftovers(order_id, calls) => payments::close_leftovers(world, order_id, &calls).await,
            Self::Refund(order_id, call) => refunds::send(world, order_id, &call).await,
            Self::ReturnStray(id, call) => exceptions::return_stray(world, id, &call).await,
            Self::Supplier(call) => fulfilment::call_supplier(world, call).await,
            Self::Cancellation(call) => fulfilment::send_cancellation(world, call).await,
            Self::Charge(call) => subscriptions::charge(world, call).await,
            Self::Webhook(partitions, parcel) => webhooks::deliver(world, partitions, parcel).await,
        }
    }
}

/// How an errand went, for the owner that handed it out.
#[derive(Debug)]
pub struct Report(pub(crate) Outcome);

#[derive(Debug)]
pub(crate) enum Outcome {
    /// Nothing is `received` if the receiver did not answer.
    Delivered { to: Partition, received: Option<Received> },
    /// The chores that may need another try. A deposed owner can call one done that it has never heard of,
    /// so wherever the owner's own state can tell, that decides.
    Tried(Vec<Chore>),
}

/// The last of a delivery's letters that has been applied, and an entry by which it had been.
#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) number: u64,
    pub(crate) at: Position,
}

impl Errand {
    pub(crate) fn deliver(delivery: Delivery) -> Self {
        Self(Task::Deliver(delivery))
    }

    /// The orders must all belong to one partition.
    pub(crate) fn ask_about_holds(holds: Vec<(OrderId, Holder)>) -> Self {
        Self(Task::AskAboutHolds(holds))
    }

    pub(crate) fn call(call: Call, chore: Chore) -> Self {
        Self(Task::Call(Box::new(call), chore))
    }

    pub async fn run(self, world: &impl World) -> Report {
        let tried = match self.0 {
            Task::Deliver(delivery) => {
                let (to, last) = (delivery.to, delivery.letters.last().map_or(0, |letter| letter.number));
                let Answer { result, position, .. } = world.send(Request::Deliver(delivery)).await;
                let received = match (result, position) {
                    // Anything later came from the sender's successor, and is not in the sender's outbox.
                    (Ok(Reply::Received(number)), Some(at)) => {
                        Some(Received { number: number.min(last), at })
                    }
                    _ => None,
                };
                return Report(Outcome::Delivered { to, received });
            }
            Task::AskAboutHolds(holds) => {
                match Saga::new(world, Caller::SYSTEM, None).ask(BarOrders { holds: holds.clone() }).await {
                    Ok(()) => Vec::new(),
                    Err(_) => holds
                        .into_iter()
                        .map(|(order_id, holder)| Chore::AskAboutHold(order_id, holder))
                        .collect(),
                }
            }
            Task::Call(call, chore) => {
                call.make(world).await;
                vec![chore]
            }
        };
        Report(Outcome::Tried(tried))
    }
}
