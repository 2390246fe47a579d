//! Repeats a failed call. Once a call has failed, its exception times the retries in place of the order.

use serde::{Deserialize, Serialize};
use tillroll_events::{ArchiveId, Cancellation, EndpointId, ExceptionId, ExceptionKind, Timestamp};

use crate::PartitionState;
use crate::core::time::FAR_AHEAD;
use crate::core::timer::{FutureTimer, Timer, Work};
use crate::orders::calls::OrderCall;
use crate::orders::refunds::RefundCall;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RetryTimer {
    pub(super) id: ExceptionId,
    /// How many times the call has failed.
    pub(super) attempts: u32,
}

impl Timer for RetryTimer {
    type Call = OrderCall;

    fn work(&self, state: &PartitionState) -> Option<Work<OrderCall>> {
        let failed = state.exceptions.to_retry(self.id, self.attempts)?;
        if failed.kind == ExceptionKind::UnknownOrder {
            return Some(Work::Call(OrderCall::ReturnUnmatched(self.id, RefundCall::of_unmatched(failed)?)));
        }
        let order = state.orders.get_by_text_id(&failed.order_id)?;
        let call = match (failed.kind, failed.refund_id) {
            (ExceptionKind::CancellationFailed, Some(refund_id)) => {
                OrderCall::cancellation(order, Cancellation { supplier_id: failed.supplier_id?, refund_id })
            }
            (_, Some(refund_id)) => OrderCall::refund(order, refund_id),
            (ExceptionKind::PaymentNotClosed, None) => OrderCall::close_remaining(order),
            (_, None) => OrderCall::supplier(order, failed.supplier_id?),
        };
        call.map(Work::Call)
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_call(FAR_AHEAD)
    }

    fn evicted_order(&self, state: &PartitionState) -> Option<ArchiveId> {
        let failed = state.exceptions.to_retry(self.id, self.attempts)?;
        let order_id = failed.order_id.parse().ok().filter(|_| failed.kind != ExceptionKind::UnknownOrder)?;
        Some(ArchiveId::Order(order_id)).filter(|id| state.is_evicted(*id))
    }

    fn endpoint_rank(&self, state: &PartitionState) -> Option<(EndpointId, i64)> {
        Some((state.exceptions.to_retry(self.id, self.attempts)?.supplier_id?, 0))
    }
}
