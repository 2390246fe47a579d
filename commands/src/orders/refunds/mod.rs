//! Refunds. A refund is durable before its provider is called, and keeps its id on every retry.

mod callback;
mod offers;
mod plan;
mod preview;
mod provider;
mod stock;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    self as events, ArchiveId, BookingKind, Event, LineUnits, Money, Order, OrderChange, OrderId,
    OrderStatus, Payment, PaymentOutcome, RefundReason, RefundStatus, Route, SavedReply, SellerId,
    WalletChange,
};

pub use self::callback::RefundCallback;
pub(crate) use self::offers::remaining_reduction;
use self::plan::RefundPlan;
pub use self::preview::{RefundPreview, preview};
pub(crate) use self::provider::{RecordRefundResult, call_provider_and_record};
pub use self::provider::{RefundCall, RefundResult};
use crate::orders::OrderDraft;
use crate::orders::exceptions::ExceptionKey;
use crate::orders::fulfilment::awaited_suppliers;
use crate::{Command, Context, Decision, PartitionState, Refusal, Saveable};

/// After this many requested refunds of an order, only one that finishes a seller's part is accepted. The refunds that
/// the engine makes by itself are never refused, though those for undeliverable goods count towards the limit.
pub const MAX_REFUNDS: usize = 1_000;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Shipping {
    None,
    /// The remaining shipping of the sellers whose lines are named, or of all sellers if no line is named.
    AllThatIsLeft,
    Amount(Money),
}

/// Some units of one line.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RefundUnits {
    pub line: usize,
    pub quantity: u64,
    /// Whether these are shipped units or unshipped ones. By default the unshipped units go first.
    pub shipped: Option<bool>,
}

/// What to refund. Its parts add up, and a request with no part refunds all that is left.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RefundRequest {
    pub lines: Vec<RefundUnits>,
    pub shipping: Option<Shipping>,
    pub amount: Option<Money>,
    /// Confines the refund to one seller's part.
    pub seller_id: Option<SellerId>,
    pub restock: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refund {
    pub order_id: OrderId,
    pub wanted: RefundRequest,
}

impl Command for Refund {
    const NAME: &str = "Refund";

    type Reply = events::Refund;

    fn route(&self) -> Route {
        self.order_id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.order_id.into()]
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.orders.buyer_of(self.order_id)
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<events::Refund>, Refusal> {
        let order = state.orders.find(self.order_id, context.scope)?;
        let mut wanted = self.wanted;
        if wanted.seller_id.as_ref().is_some_and(|named| context.scope.is_other_seller(named)) {
            return Err(Refusal::forbidden("A seller can refund only its own part of an order."));
        }
        wanted.seller_id = wanted.seller_id.or_else(|| context.scope.seller().cloned());
        if !matches!(order.status, OrderStatus::Paid | OrderStatus::Fulfilled) {
            let reason = format!("The order is {}, so nothing is left to refund.", order.status);
            return Err(Refusal::RefundExceedsPaid { reason });
        }

        let plan = RefundPlan::new(order, &wanted)?;
        check_refund_limit(order, &plan)?;

        let mut draft = OrderDraft::new(state, order);
        let refund = draft.refund(plan, context)?;
        for supplier_id in awaited_suppliers(order).difference(&awaited_suppliers(&draft.order)) {
            draft.events.extend(ExceptionKey::supplier(order.id, *supplier_id).resolve(state, context));
        }
        Ok(draft.answer(refund))
    }
}

/// Past the limit, each seller can still make the one refund that finishes its part.
fn check_refund_limit(order: &Order, plan: &RefundPlan) -> Result<(), Refusal> {
    let requested = || order.refunds.iter().filter(|refund| refund.reason == RefundReason::Requested).count();
    if order.refunds.len() < MAX_REFUNDS || plan.finishes_its_sellers || requested() < MAX_REFUNDS {
        return Ok(());
    }
    let reason = format!(
        "An order can have {MAX_REFUNDS} refunds. After that, a refund must take all that is left of a seller's part."
    );
    Err(Refusal::LimitExceeded { reason })
}

impl OrderDraft<'_> {
    fn refund(&mut self, mut plan: RefundPlan, context: &mut Context) -> Result<events::Refund, Refusal> {
        let (is_last, before) = (plan.is_last, self.order.remainder().into_owned());
        let mut after = before.clone();
        after.subtract(&self.order.terms.price, &plan.lines, &plan.sellers);
        self.revoke_grants(&plan.lines)?;
        self.book_refund(&mut plan.sellers, [&before, &after], context);
        let (uses, to_offers) = offers::return_to_offers(&self.order, &before, &after);
        let refund = refund_from_plan(&self.order, plan, context);
        let (paid, refunded) = (self.order.paid, self.order.refunded + refund.amount);
        self.change(OrderChange::RefundAccepted { refund: Box::new(refund.clone()), paid, refunded, uses });
        self.move_coins(WalletChange::Refunded, refund.coins);
        self.events.extend(stock::returned(self.state, &self.order, &refund));
        self.events.extend(to_offers.into_iter().map(Event::from));
        self.cancel_with_suppliers(&refund);
        if is_last {
            self.change(OrderChange::Refunded);
        }
        self.note_if_fulfilled();
        Ok(refund)
    }

    /// Refunds what has not been delivered of these lines, for what is still paid for it.
    pub(crate) fn refund_undeliverable(&mut self, lines: impl Iterator<Item = usize>, context: &mut Context) {
        let outstanding = lines.map(|line| LineUnits { line, quantity: self.order.units_outstanding(line) });
        let units: Vec<_> = outstanding.filter(|units| units.quantity > 0).collect();
        if units.is_empty() {
            return;
        }
        let plan = RefundPlan::for_undeliverable(&self.order, units);
        self.refund(plan, context).expect("it takes back no coins, because it leaves granted top-ups alone");
    }

    /// Refunds a payment that the order did not accept. A payment in another currency stays out of the order's totals.
    pub(crate) fn refund_payment(&mut self, payment: &Payment, context: &mut Context) {
        let empty_refund = empty_refund(&self.order, RefundReason::UnwantedPayment, Some(payment), context);
        let refund =
            Box::new(events::Refund { amount: payment.amount, cash: payment.amount, ..empty_refund });
        let in_order_currency =
            if payment.currency == self.order.terms.price.currency { payment.amount } else { Money::ZERO };
        let newly_paid =
            if payment.outcome == PaymentOutcome::Mismatched { in_order_currency } else { Money::ZERO };
        let (paid, refunded) = (self.order.paid + newly_paid, self.order.refunded + in_order_currency);
        self.change(OrderChange::RefundAccepted { refund, paid, refunded, uses: Vec::new() });
        self.book_unwanted_cash(BookingKind::Refund, in_order_currency, context);
    }
}

fn refund_from_plan(order: &Order, plan: RefundPlan, context: &mut Context) -> events::Refund {
    let amount: Money = plan.sellers.iter().map(|part| part.amount).sum();
    let coins = plan.sellers.iter().map(|part| part.coins).sum();
    let cash = amount - coins;
    let payment = order.accepted_payment().filter(|_| !cash.is_zero());
    events::Refund {
        amount,
        cash,
        coins,
        lines: plan.lines,
        sellers: plan.sellers,
        ..empty_refund(order, RefundReason::Requested, payment, context)
    }
}

/// A refund with no amounts yet, whose cash will go back to `payment`. Without a payment it succeeds at once.
fn empty_refund(
    order: &Order,
    reason: RefundReason,
    payment: Option<&Payment>,
    context: &mut Context,
) -> events::Refund {
    events::Refund {
        id: context.mint(order.id.route()),
        reason,
        status: if payment.is_some() { RefundStatus::Pending } else { RefundStatus::Succeeded },
        amount: Money::ZERO,
        cash: Money::ZERO,
        coins: Money::ZERO,
        currency: payment.map_or(order.terms.price.currency, |payment| payment.currency),
        lines: Vec::new(),
        sellers: Vec::new(),
        provider: payment.map(|payment| payment.provider),
        transaction_id: payment.map(|payment| payment.transaction_id.clone()),
        provider_refund_id: None,
        created_at: context.now,
    }
}

impl Saveable for events::Refund {
    fn save(&self) -> SavedReply {
        SavedReply::Refund(self.id)
    }

    fn restore(saved: &SavedReply, state: &PartitionState, named: &[ArchiveId]) -> Option<Self> {
        let (SavedReply::Refund(id), [ArchiveId::Order(order_id)]) = (saved, named) else { return None };
        let current = state.orders.get(*order_id)?.refund(*id)?;
        // A refund without cash succeeds as soon as it is accepted.
        let status = if current.provider.is_some() { RefundStatus::Pending } else { RefundStatus::Succeeded };
        Some(Self { status, provider_refund_id: None, ..current.clone() })
    }
}
