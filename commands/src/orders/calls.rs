//! The calls that orders make to payment providers and suppliers. Each is safe to repeat, and sends its result back
//! to the order's owner as a command.

use tillroll_events::{Cancellation, EndpointId, ExceptionId, Order, OrderId, RefundId};

use super::exceptions;
use super::fulfilment::{self, CancellationCall, SupplierCall};
use super::payments::{self, CloseCall, Closing, has_payments_to_close};
use super::refunds::{self, RefundCall, RefundResult};
use super::subscriptions::{self, Charge, ChargeCall};
use crate::webhooks::WebhookClient;
use crate::{CallFailed, World};

/// Reaches the payment providers. The server has one implementation, and the simulator another.
pub trait PaymentGateway: Sync {
    /// Asks a provider to take no more money for an order.
    fn close_payment(&self, call: &CloseCall) -> impl Future<Output = Result<Closing, CallFailed>> + Send;

    /// Asks a provider to refund. The same refund may be asked for many times, and must be paid once.
    fn refund(&self, call: &RefundCall) -> impl Future<Output = Result<RefundResult, CallFailed>> + Send;

    /// Asks a provider to charge a subscription's mandate.
    fn charge(&self, call: &ChargeCall) -> impl Future<Output = Result<Charge, CallFailed>> + Send;
}

#[derive(Debug)]
pub(crate) enum OrderCall {
    CloseAndExpire(OrderId, Vec<CloseCall>),
    CloseRemaining(OrderId, Vec<CloseCall>),
    Refund(OrderId, RefundCall),
    ReturnUnmatched(ExceptionId, RefundCall),
    Supplier(SupplierCall),
    Cancellation(CancellationCall),
    Charge(ChargeCall),
}

/// Each constructor returns `None` if the order no longer needs the call.
impl OrderCall {
    pub(super) fn close_remaining(order: &Order) -> Option<Self> {
        has_payments_to_close(order).then(|| Self::CloseRemaining(order.id, CloseCall::all_for(order)))
    }

    pub(super) fn refund(order: &Order, refund_id: RefundId) -> Option<Self> {
        Some(Self::Refund(order.id, RefundCall::if_owed(order, refund_id)?))
    }

    pub(super) fn supplier(order: &Order, supplier_id: EndpointId) -> Option<Self> {
        SupplierCall::if_awaited(order, supplier_id).map(Self::Supplier)
    }

    pub(super) fn cancellation(order: &Order, cancellation: Cancellation) -> Option<Self> {
        CancellationCall::if_due(order, cancellation).map(Self::Cancellation)
    }

    pub(crate) async fn make(self, world: &(impl World + PaymentGateway + WebhookClient)) {
        match self {
            Self::CloseAndExpire(order_id, calls) => {
                payments::close_and_expire(world, order_id, &calls).await
            }
            Self::CloseRemaining(order_id, calls) => payments::close_remaining(world, order_id, &calls).await,
            Self::Refund(order_id, call) => refunds::call_provider_and_record(world, order_id, &call).await,
            Self::ReturnUnmatched(id, call) => exceptions::return_unmatched(world, id, &call).await,
            Self::Supplier(call) => fulfilment::call_supplier(world, call).await,
            Self::Cancellation(call) => fulfilment::send_cancellation(world, call).await,
            Self::Charge(call) => subscriptions::charge(world, call).await,
        }
    }
}
