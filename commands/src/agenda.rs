//! Timers. They follow from the events, so they survive a take-over and need no records of their own.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Cancellation, CouponId, DeliveryId, DiscountId, EndpointId, ExceptionId, ExceptionKind, FlashItemId,
    FlashSaleId, Holder, OrderId, ProposalKey, RedPacketId, RefundId, ReservationId, SettledId,
    SubscriptionId, Timestamp, VenueId,
};

use crate::coupons::SteerCoupon;
use crate::discounts::{CoverProducts, StartActivity, SteerDiscount};
use crate::errand::Call;
use crate::exceptions::Subject;
use crate::flash::{ListFlashItem, SteerFlashItem, SteerFlashSale};
use crate::fulfilment::{CancellationCall, SupplierCall};
use crate::orders::ExpireOrder;
use crate::packets::ExpirePacket;
use crate::payments::{CloseCall, has_leftovers};
use crate::refunds::RefundCall;
use crate::registry::{AnyCommand, Listed};
use crate::stock::{SettleReservation, Settlement};
use crate::subscriptions::{ChargeCall, GiveNotice, Renew};
use crate::venues::EndVenue;
use crate::{Errand, Shop, Steer};

/// Something to look at when its time comes. By then it may need nothing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Chore {
    ListFlashItem(FlashItemId),
    CloseFlashItem(FlashItemId),
    EndFlashSale(FlashSaleId),
    StartDiscount(DiscountId),
    EndDiscount(DiscountId),
    CoverProducts(DiscountId),
    EndCoupon(CouponId),
    EndVenue(VenueId),
    /// What became of a venue's change that this seller agreed to.
    AskAboutProposal(Box<ProposalKey>),
    ExpireReservation(ReservationId),
    ExpireOrder(OrderId),
    /// Of an order that wants no more money.
    ClosePayments(OrderId),
    /// Whether the order that a hold was made for ever came to be.
    AskAboutHold(OrderId, Holder),
    SendRefund(OrderId, RefundId),
    CallSupplier(OrderId, EndpointId),
    SendCancellation(OrderId, Box<Cancellation>),
    /// After this many failures.
    RetryException(ExceptionId, u32),
    /// After this many tries.
    SendWebhook(DeliveryId, u32),
    GiveNotice(SubscriptionId),
    /// For what was due at this time.
    Renew(SubscriptionId, Timestamp),
    ExpirePacket(RedPacketId),
}

pub(crate) enum Work {
    Command(AnyCommand),
    Errand(Errand),
    /// Gathered with others of its kind into one errand.
    Question(OrderId, Holder),
}

impl Chore {
    pub(crate) fn work(self, shop: &Shop) -> Option<Work> {
        if let Some(call) = self.call(shop) {
            return Some(Work::Errand(Errand::call(call, self)));
        }
        let command = match self {
            Self::ListFlashItem(item_id) => ListFlashItem { item_id }.wrap(),
            Self::CloseFlashItem(item_id) => SteerFlashItem { item_id, steer: Steer::End }.wrap(),
            Self::EndFlashSale(sale_id) => SteerFlashSale { sale_id, steer: Steer::End }.wrap(),
            Self::StartDiscount(discount_id) => StartActivity { discount_id, early: false }.wrap(),
            Self::EndDiscount(discount_id) => SteerDiscount { discount_id, steer: Steer::End }.wrap(),
            Self::CoverProducts(discount_id) => CoverProducts { discount_id }.wrap(),
            Self::EndCoupon(coupon_id) => SteerCoupon { coupon_id, steer: Steer::End }.wrap(),
            Self::EndVenue(venue_id) => EndVenue { venue_id }.wrap(),
            Self::ExpireReservation(id) => SettleReservation { id, settlement: Settlement::Release }.wrap(),
            Self::ExpireOrder(order_id) => {
                ExpireOrder { order_id: shop.orders.unpaid(order_id)?.id, closed_attempts: 0 }.wrap()
            }
            Self::GiveNotice(id) => GiveNotice { id }.wrap(),
            Self::Renew(id, due_at) => Renew { id: shop.subscriptions.still_due(id, due_at)?.id }.wrap(),
            Self::ExpirePacket(packet_id) => ExpirePacket { packet_id }.wrap(),
            Self::AskAboutHold(order_id, holder) => {
                return shop.is_holding(order_id, &holder).then_some(Work::Question(order_id, holder));
            }
            Self::AskAboutProposal(_)
            | Self::ClosePayments(_)
            | Self::SendRefund(..)
            | Self::CallSupplier(..)
            | Self::SendCancellation(..)
            | Self::RetryException(..)
            | Self::SendWebhook(..) => return None,
        };
        Some(Work::Command(command))
    }

    /// The order that its call is about, if that has left memory. Only a refund makes work for an evicted order.
    pub(crate) fn evicted_order(&self, shop: &Shop) -> Option<SettledId> {
        let order_id = match *self {
            Self::SendRefund(order_id, _) | Self::SendCancellation(order_id, _) => order_id,
            Self::RetryException(id, attempts) => {
                let failed = shop.exceptions.to_retry(id, attempts)?;
                failed.order_id.parse().ok().filter(|_| failed.kind != ExceptionKind::UnknownOrder)?
            }
            _ => return None,
        };
        Some(order_id.into()).filter(|id| shop.is_away(*id))
    }

    /// The webhook endpoint or supplier that it calls, and its rank among the calls that wait for that one.
    pub(crate) fn place_in_line(&self, shop: &Shop) -> Option<(EndpointId, i64)> {
        let supplier_id = match *self {
            Self::SendWebhook(id, attempts) => {
                return Some(shop.webhooks.to_send(id, attempts)?.place_in_line());
            }
            Self::CallSupplier(_, supplier_id) => supplier_id,
            Self::SendCancellation(_, ref cancellation) => cancellation.supplier_id,
            Self::RetryException(id, attempts) => shop.exceptions.to_retry(id, attempts)?.supplier_id?,
            _ => return None,
        };
        Some((supplier_id, 0))
    }

    /// The least wait before another try. A refund may be under way for days, and is asked about ever less often.
    pub(crate) fn pause(&self, now: Timestamp) -> Duration {
        match self {
            Self::SendRefund(_, refund_id) => (now.since(refund_id.born()) / 2).min(Duration::from_hours(1)),
            _ => Duration::ZERO,
        }
    }

    /// The call to someone else that it needs now, if any. Once a call has failed, its exception times the retries.
    fn call(&self, shop: &Shop) -> Option<Call> {
        let refund = |order_id, refund_id| {
            Some(Call::Refund(order_id, RefundCall::if_owed(shop.orders.get(order_id)?, refund_id)?))
        };
        let supplier =
            |order_id, supplier_id| SupplierCall::if_awaited(shop.orders.get(order_id)?, supplier_id);
        let cancel = |order_id, cancellation| {
            CancellationCall::if_due(shop.orders.get(order_id)?, cancellation).map(Call::Cancellation)
        };
        let leftovers = |order_id| {
            let order = shop.orders.get(order_id).filter(|order| has_leftovers(order))?;
            Some(Call::CloseLeftovers(order_id, CloseCall::all_for(order)))
        };
        match *self {
            Self::AskAboutProposal(ref key) => {
                shop.claims.is_pending(key).then(|| Call::AskAboutProposal(*key.clone()))
            }
            Self::ExpireOrder(order_id) => {
                let calls = CloseCall::all_for(shop.orders.unpaid(order_id)?);
                (!calls.is_empty()).then_some(Call::CloseAndExpire(order_id, calls))
            }
            Self::ClosePayments(order_id) => {
                leftovers(order_id).filter(|_| !shop.exceptions.has(&Subject::closing(order_id)))
            }
            Self::SendRefund(order_id, refund_id) => {
                let subject = Subject::refund(order_id, shop.orders.get(order_id)?.refund(refund_id)?);
                refund(order_id, refund_id).filter(|_| !shop.exceptions.has(&subject))
            }
            Self::CallSupplier(order_id, supplier_id) => {
                let has_failed = shop.exceptions.has(&Subject::supplier(order_id, supplier_id));
                supplier(order_id, supplier_id).filter(|_| !has_failed).map(Call::Supplier)
            }
            Self::SendCancellation(order_id, ref cancellation) => {
                let has_failed = shop.exceptions.has(&Subject::cancellation(order_id, **cancellation));
                if has_failed { None } else { cancel(order_id, **cancellation) }
            }
            Self::RetryException(id, attempts) => {
                let failed = shop.exceptions.to_retry(id, attempts)?;
                if failed.kind == ExceptionKind::UnknownOrder {
                    return Some(Call::ReturnStray(id, RefundCall::of_stray(failed)?));
                }
                match (failed.order_id.parse().ok()?, failed.refund_id) {
                    (order_id, Some(refund_id)) if failed.kind == ExceptionKind::CancellationFailed => {
                        cancel(order_id, Cancellation { supplier_id: failed.supplier_id?, refund_id })
                    }
                    (order_id, Some(refund_id)) => refund(order_id, refund_id),
                    (order_id, None) if failed.kind == ExceptionKind::PaymentNotClosed => leftovers(order_id),
                    (order_id, None) => supplier(order_id, failed.supplier_id?).map(Call::Supplier),
                }
            }
            Self::SendWebhook(id, attempts) => {
                Some(Call::Webhook(shop.mail.partitions(), shop.webhooks.to_send(id, attempts)?.clone()))
            }
            Self::Renew(id, due_at) => {
                ChargeCall::if_ordered(shop, shop.subscriptions.still_due(id, due_at)?).map(Call::Charge)
            }
            _ => None,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Agenda {
    timers: BTreeSet<(Timestamp, Chore)>,
    /// Due, but waiting until the clock can be trusted. Only an owner has any.
    #[serde(skip)]
    held_back: BTreeSet<(Timestamp, Chore)>,
}

impl Agenda {
    pub(crate) fn add(&mut self, at: Timestamp, chore: Chore) {
        self.timers.insert((at, chore));
    }

    /// Only keeps the agenda as small as the open work: a chore left on it would find nothing to do.
    pub(crate) fn remove(&mut self, at: Timestamp, chore: Chore) {
        let timer = (at, chore);
        if !self.timers.remove(&timer) {
            self.held_back.remove(&timer);
        }
    }

    pub(crate) fn set(&mut self, at: Timestamp, chore: Chore, is_needed: bool) {
        if is_needed { self.add(at, chore) } else { self.remove(at, chore) }
    }

    pub(crate) fn replace(&mut self, old: Option<(Timestamp, Chore)>, new: Option<(Timestamp, Chore)>) {
        if let Some((at, chore)) = old {
            self.remove(at, chore);
        }
        self.timers.extend(new);
    }

    /// No event removes the timers of a call that turned out needless, and a checkpoint would keep them for ever.
    pub(crate) fn forget_calls(&mut self, due_before: Timestamp, is_gone: impl Fn(OrderId) -> bool) {
        // The first kind of chore, with the lowest id.
        let first = Chore::ListFlashItem(FlashItemId::first_born_at(Timestamp::MIN));
        let is_needless = |(_, chore): &(Timestamp, Chore)| match *chore {
            Chore::ClosePayments(order_id) | Chore::CallSupplier(order_id, _) => is_gone(order_id),
            _ => false,
        };
        self.timers.extract_if(..(due_before, first), is_needless).for_each(drop);
    }

    #[cfg(test)]
    pub(crate) fn is_empty(&self) -> bool {
        self.timers.is_empty()
    }

    /// The one change that is not logged. A new owner's replay puts back whatever is still undone.
    pub(crate) fn take_due(&mut self, now: Timestamp, must_wait: impl Fn(&Chore) -> bool) -> Option<Chore> {
        loop {
            self.timers.first().filter(|(at, _)| *at <= now)?;
            let (at, chore) = self.timers.pop_first()?;
            if !must_wait(&chore) {
                return Some(chore);
            }
            self.held_back.insert((at, chore));
        }
    }

    pub(crate) fn release_held_back(&mut self) {
        self.timers.append(&mut self.held_back);
    }

    pub(crate) fn due_after(&self, now: Timestamp) -> impl Iterator<Item = &(Timestamp, Chore)> {
        self.timers.iter().rev().take_while(move |(at, _)| *at > now)
    }
}
