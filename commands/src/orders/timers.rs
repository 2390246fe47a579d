//! An order's deadline, and the first attempt at each call that the order needs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    ArchiveId, Cancellation, EndpointId, OrderChange, OrderEvent, OrderId, RefundId, RefundStatus, Timestamp,
};

use super::calls::OrderCall;
use super::exceptions::ExceptionKey;
use super::payments::CloseCall;
use super::{ExpireOrder, Orders};
use crate::PartitionState;
use crate::core::time::FAR_AHEAD;
use crate::core::timer::{FutureTimer, Timer, TimerQueue, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum OrderTimer {
    Expire(OrderId),
    /// Closes the payments of an order that wants no more money.
    ClosePayments(OrderId),
    SendRefund(OrderId, RefundId),
    CallSupplier(OrderId, EndpointId),
    SendCancellation(OrderId, Box<Cancellation>),
}

impl Timer for OrderTimer {
    type Call = OrderCall;

    fn work(&self, state: &PartitionState) -> Option<Work<OrderCall>> {
        let (call, failure) = match *self {
            Self::Expire(order_id) => {
                let calls = CloseCall::all_for(state.orders.unpaid(order_id)?);
                return Some(match calls.is_empty() {
                    true => Work::command(ExpireOrder { order_id, closed_attempts: 0 }),
                    false => Work::Call(OrderCall::CloseAndExpire(order_id, calls)),
                });
            }
            Self::ClosePayments(order_id) => {
                (OrderCall::close_remaining(state.orders.get(order_id)?)?, ExceptionKey::closing(order_id))
            }
            Self::SendRefund(order_id, refund_id) => {
                let order = state.orders.get(order_id)?;
                (
                    OrderCall::refund(order, refund_id)?,
                    ExceptionKey::refund(order_id, order.refund(refund_id)?),
                )
            }
            Self::CallSupplier(order_id, supplier_id) => (
                OrderCall::supplier(state.orders.get(order_id)?, supplier_id)?,
                ExceptionKey::supplier(order_id, supplier_id),
            ),
            Self::SendCancellation(order_id, ref cancellation) => (
                OrderCall::cancellation(state.orders.get(order_id)?, **cancellation)?,
                ExceptionKey::cancellation(order_id, **cancellation),
            ),
        };
        // Once a call has failed, its exception times the retries.
        (!state.exceptions.has(&failure)).then_some(Work::Call(call))
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        if let Self::Expire(order_id) = self { Some(order_id.created_at()) } else { None }
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, state: &PartitionState) -> Option<Timestamp> {
        match *self {
            Self::Expire(order_id) => {
                let terms = &state.orders.unpaid(order_id)?.terms;
                // A timer that is later than the order's deadline is a retry of closing its payments.
                let retry = timer.redate_call(FAR_AHEAD).filter(|_| timer.due > terms.expires_at);
                timer.redate_deadline(terms.placed_at).or(retry.map(|now| now.max(terms.expires_at)))
            }
            Self::ClosePayments(_) => timer.redate_call(FAR_AHEAD),
            Self::SendRefund(..) | Self::CallSupplier(..) | Self::SendCancellation(..) => {
                timer.redate_call(Duration::ZERO)
            }
        }
    }

    /// Only a refund makes work for an order that has been evicted.
    fn evicted_order(&self, state: &PartitionState) -> Option<ArchiveId> {
        let (Self::SendRefund(order_id, _) | Self::SendCancellation(order_id, _)) = *self else {
            return None;
        };
        Some(order_id.into()).filter(|id| state.is_evicted(*id))
    }

    fn endpoint_rank(&self, _: &PartitionState) -> Option<(EndpointId, i64)> {
        match self {
            Self::CallSupplier(_, supplier_id) => Some((*supplier_id, 0)),
            Self::SendCancellation(_, cancellation) => Some((cancellation.supplier_id, 0)),
            _ => None,
        }
    }

    /// A provider may take days over a refund, so it is asked about less often as it ages.
    fn min_retry_wait(&self, now: Timestamp) -> Duration {
        match self {
            Self::SendRefund(_, refund_id) => {
                (now.since(refund_id.created_at()) / 2).min(Duration::from_hours(1))
            }
            _ => Duration::ZERO,
        }
    }
}

/// These timers follow from the event alone, because the order may be in the archive.
pub(crate) fn set_refund_timers(
    OrderEvent { order_id, change, .. }: &OrderEvent,
    timers: &mut TimerQueue<OrderTimer>,
) {
    match change {
        OrderChange::RefundAccepted { refund, .. }
        | OrderChange::RefundSucceeded(refund)
        | OrderChange::RefundFailed(refund) => {
            let is_pending = refund.status == RefundStatus::Pending;
            timers.set(refund.created_at, OrderTimer::SendRefund(*order_id, refund.id), is_pending);
        }
        OrderChange::SupplyCancelled(owed) => set_cancellation_timer(*order_id, *owed, true, timers),
        OrderChange::CancellationDelivered(told) => set_cancellation_timer(*order_id, *told, false, timers),
        _ => {}
    }
}

fn set_cancellation_timer(
    order_id: OrderId,
    cancellation: Cancellation,
    is_owed: bool,
    timers: &mut TimerQueue<OrderTimer>,
) {
    timers.set(
        cancellation.refund_id.created_at(),
        OrderTimer::SendCancellation(order_id, Box::new(cancellation)),
        is_owed,
    );
}

/// Drops overdue calls for evicted orders. No event removes the timer of a call that turned out to be needless, so a
/// checkpoint would otherwise keep it for ever.
pub(crate) fn forget_needless_calls(
    orders: &Orders,
    due_before: Timestamp,
    timers: &mut TimerQueue<OrderTimer>,
) {
    let lowest = OrderTimer::Expire(OrderId::first_created_at(Timestamp::MIN));
    timers.remove_before((due_before, lowest), |timer| match *timer {
        OrderTimer::ClosePayments(order_id) | OrderTimer::CallSupplier(order_id, _) => {
            orders.get(order_id).is_none()
        }
        _ => false,
    });
}
