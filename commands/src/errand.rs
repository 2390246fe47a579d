//! What an owner wants done elsewhere. It hands errands out and goes on deciding, so it never blocks.

use tillroll_events::{Holder, OrderId, Partition};

use crate::agenda::Chore;
use crate::mail::Delivery;
use crate::orders::BarOrders;
use crate::owner::{Reply, Request};
use crate::payments::{self, CloseCall};
use crate::refunds::{self, RefundCall};
use crate::{Caller, Saga, World};

/// Safe to run twice or never: whatever is still needed is handed out again, by this owner or the next.
#[derive(Debug)]
pub struct Errand(Task);

#[derive(Debug)]
enum Task {
    Deliver(Delivery),
    AskAboutHolds(Vec<(OrderId, Holder)>),
    ClosePayments(OrderId, Vec<CloseCall>),
    Refund(RefundCall),
}

/// How an errand went, for the owner that handed it out.
#[derive(Debug)]
pub struct Report(pub(crate) Outcome);

#[derive(Debug)]
pub(crate) enum Outcome {
    /// `received` is the receiver's high-water mark, if it answered.
    Delivered { to: Partition, received: Option<u64> },
    /// The chores that need another try.
    Undone(Vec<Chore>),
}

impl Errand {
    pub(crate) fn deliver(delivery: Delivery) -> Self {
        Self(Task::Deliver(delivery))
    }

    /// The orders must all belong to one partition.
    pub(crate) fn ask_about_holds(holds: Vec<(OrderId, Holder)>) -> Self {
        Self(Task::AskAboutHolds(holds))
    }

    pub(crate) fn close_payments(order_id: OrderId, calls: Vec<CloseCall>) -> Self {
        Self(Task::ClosePayments(order_id, calls))
    }

    pub(crate) fn refund(call: RefundCall) -> Self {
        Self(Task::Refund(call))
    }

    pub async fn run(self, world: &impl World) -> Report {
        let unless = |done: bool, chore| if done { Vec::new() } else { vec![chore] };
        let undone = match self.0 {
            Task::Deliver(delivery) => {
                let to = delivery.to;
                let received = match world.send(Request::Deliver(delivery)).await.result {
                    Ok(Reply::Received(number)) => Some(number),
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
            Task::ClosePayments(order_id, calls) => unless(
                payments::close_and_expire(world, order_id, &calls).await,
                Chore::ExpireOrder(order_id),
            ),
            Task::Refund(call) => {
                unless(refunds::send(world, &call).await, Chore::SendRefund(call.order_id, call.refund_id))
            }
        };
        Report(Outcome::Undone(undone))
    }
}
