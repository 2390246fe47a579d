//! Timers. They follow from the events, so they survive a take-over and need no records of their own.

use std::collections::BTreeSet;

use tillroll_events::{
    CouponId, DiscountId, FlashItemId, FlashSaleId, Holder, OrderId, ProposalKey, RefundId, ReservationId,
    Timestamp, VenueId,
};

use crate::coupons::SteerCoupon;
use crate::discounts::{CoverProducts, StartActivity, SteerDiscount};
use crate::flash::{ListFlashItem, SteerFlashItem, SteerFlashSale};
use crate::orders::ExpireOrder;
use crate::payments::CloseCall;
use crate::refunds::RefundCall;
use crate::registry::{AnyCommand, Listed};
use crate::stock::{SettleReservation, Settlement};
use crate::venues::EndVenue;
use crate::{Errand, Shop, Steer};

/// Something to look at when its time comes. By then it may need nothing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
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
    /// Whether the order that a hold was made for ever came to be.
    AskAboutHold(OrderId, Holder),
    SendRefund(OrderId, RefundId),
}

pub(crate) enum Work {
    Command(AnyCommand),
    Errand(Errand),
    /// Gathered with others of its kind into one errand.
    Question(OrderId, Holder),
}

impl Chore {
    pub(crate) fn work(self, shop: &Shop) -> Option<Work> {
        let command = match self {
            Self::ListFlashItem(item_id) => ListFlashItem { item_id }.wrap(),
            Self::CloseFlashItem(item_id) => SteerFlashItem { item_id, steer: Steer::End }.wrap(),
            Self::EndFlashSale(sale_id) => SteerFlashSale { sale_id, steer: Steer::End }.wrap(),
            Self::StartDiscount(discount_id) => StartActivity { discount_id, early: false }.wrap(),
            Self::EndDiscount(discount_id) => SteerDiscount { discount_id, steer: Steer::End }.wrap(),
            Self::CoverProducts(discount_id) => CoverProducts { discount_id }.wrap(),
            Self::EndCoupon(coupon_id) => SteerCoupon { coupon_id, steer: Steer::End }.wrap(),
            Self::EndVenue(venue_id) => EndVenue { venue_id }.wrap(),
            Self::AskAboutProposal(key) => {
                return shop.claims.is_pending(&key).then(|| Work::Errand(Errand::ask_about_proposal(*key)));
            }
            Self::ExpireReservation(id) => SettleReservation { id, settlement: Settlement::Release }.wrap(),
            Self::ExpireOrder(order_id) => match CloseCall::all_for(shop.orders.unpaid(order_id)?) {
                calls if calls.is_empty() => ExpireOrder { order_id, closed_attempts: 0 }.wrap(),
                calls => return Some(Work::Errand(Errand::close_payments(order_id, calls))),
            },
            Self::AskAboutHold(order_id, holder) => {
                return shop.is_holding(order_id, &holder).then_some(Work::Question(order_id, holder));
            }
            Self::SendRefund(order_id, refund_id) => {
                let call = RefundCall::if_pending(shop.orders.get(order_id)?, refund_id)?;
                return Some(Work::Errand(Errand::refund(call)));
            }
        };
        Some(Work::Command(command))
    }
}

#[derive(Default)]
pub(crate) struct Agenda(BTreeSet<(Timestamp, Chore)>);

impl Agenda {
    pub(crate) fn add(&mut self, at: Timestamp, chore: Chore) {
        self.0.insert((at, chore));
    }

    /// Only keeps the agenda as small as the open work: a chore left on it would find nothing to do.
    pub(crate) fn remove(&mut self, at: Timestamp, chore: Chore) {
        self.0.remove(&(at, chore));
    }

    pub(crate) fn set(&mut self, at: Timestamp, chore: Chore, is_needed: bool) {
        if is_needed { self.add(at, chore) } else { self.remove(at, chore) }
    }

    /// The one change that is not logged. A new owner's replay puts back whatever is still undone.
    pub(crate) fn take_due(&mut self, now: Timestamp) -> Option<Chore> {
        self.0.first().filter(|(at, _)| *at <= now)?;
        self.0.pop_first().map(|(_, chore)| chore)
    }
}
