//! The checks that need all the events of an order, which several partitions log at different times.
//!
//! While the log is read, such events are set aside under their *subject*, such as the order id. Afterwards they are
//! reviewed in batches of subjects, so that a long log's orders never have to be in memory together.

use serde::{Deserialize, Serialize};
use tillroll_events::log::Position;
use tillroll_events::{
    BuyerChange, BuyerEvent, BuyerId, Event, FirstReply, FlashEvent, FlashItemId, OrderId, StockEvent,
    Timestamp,
};

use super::bookings::BookingChecker;
use super::goods::GrantChecker;
use super::holds::HoldChecker;
use super::orders::OrderChecker;
use super::usage::UseChecker;
use super::wallets::CoinMovements;
use super::{Audit, Corrections, Faults, Totals, reconcile};

/// An event that is set aside, to be checked together with the other events of its subject.
#[derive(Serialize, Deserialize)]
pub struct DeferredEvent {
    position: Position,
    at: Timestamp,
    event: Event,
}

impl DeferredEvent {
    /// Returns the subject and a copy of the event, if the event has a subject.
    pub(super) fn of(position: Position, at: Timestamp, event: &Event) -> Option<(String, Self)> {
        subject_of(event).map(|subject| (subject, Self { position, at, event: event.clone() }))
    }
}

/// The order, reservation or idempotency key that the event is about.
fn subject_of(event: &Event) -> Option<String> {
    Some(match event {
        Event::Order(event) => event.order_id.to_string(),
        Event::OrderAborted(order_id) => order_id.to_string(),
        Event::Stock(
            StockEvent::Reserved { movement, .. }
            | StockEvent::Confirmed(movement)
            | StockEvent::Released(movement)
            | StockEvent::Returned(movement),
        ) => movement.hold_id.to_string(),
        Event::Stock(StockEvent::Tombstoned { hold_id, .. }) => hold_id.to_string(),
        Event::Flash(FlashEvent::UnitsRefunded { order_id, .. }) => order_id.to_string(),
        Event::Usage(event) => event.order.as_ref()?.order_id.to_string(),
        Event::Booked(booking) => booking.order_id.to_string(),
        Event::Wallet(event) => event.order_id?.to_string(),
        Event::Buyer(event) => match &event.change {
            BuyerChange::Granted(owned) | BuyerChange::TakenBack(owned) => owned.order_id.to_string(),
            BuyerChange::Struck { order_id, .. } => order_id.to_string(),
            BuyerChange::Flagged { .. } | BuyerChange::FlagCleared | BuyerChange::FlagCopied { .. } => {
                return None;
            }
        },
        Event::Receipt(receipt) if matches!(receipt.reply, FirstReply::Placed(_)) => receipt.key.to_string(),
        _ => return None,
    })
}

#[derive(Default)]
struct OrderCheckers {
    orders: OrderChecker,
    holds: HoldChecker,
    flash_refunds: Totals<(OrderId, FlashItemId)>,
    uses: UseChecker,
    bookings: BookingChecker,
    coins: CoinMovements,
    grants: GrantChecker,
    strikes: Vec<(OrderId, BuyerId)>,
}

impl OrderCheckers {
    fn record(
        &mut self,
        DeferredEvent { position, at, event }: &DeferredEvent,
        corrections: &Corrections,
        faults: &mut Faults,
    ) {
        match event {
            Event::Order(event) => self.orders.record(event, faults),
            Event::OrderAborted(order_id) => self.orders.abort(*order_id, faults),
            Event::Stock(event) => self.holds.record(event, faults),
            &Event::Flash(FlashEvent::UnitsRefunded { item_id, order_id, quantity, .. }) => {
                self.flash_refunds.add((order_id, item_id), quantity.into());
            }
            Event::Usage(event) => self.uses.record(event, faults),
            Event::Booked(booking) => self.bookings.record(booking, faults),
            Event::Wallet(event) => self.coins.record(event),
            Event::Buyer(BuyerEvent { buyer_id, change: BuyerChange::Struck { order_id, .. } }) => {
                self.strikes.push((*order_id, buyer_id.clone()));
            }
            Event::Buyer(event) => self.grants.record(event),
            Event::Receipt(receipt) => {
                self.orders.record_receipt(receipt, *position, *at, corrections, faults)
            }
            _ => {}
        }
    }
}

impl Audit {
    /// Takes the events set aside so far, each with its subject. The caller must pass them to [`Audit::review`] later.
    pub fn take_deferred_events(&mut self) -> Vec<(String, DeferredEvent)> {
        std::mem::take(&mut self.facts)
    }

    /// Checks a batch of subjects. Call it after the last entry, with all the events of each subject in their original
    /// order.
    pub fn review(&mut self, facts: impl IntoIterator<Item = DeferredEvent>) {
        let (mut checkers, mut faults, report) =
            (OrderCheckers::default(), Faults::default(), &mut self.report);
        for fact in facts {
            checkers.record(&fact, &self.corrections, &mut faults);
            report.faults.extend(faults.drain_with_position(fact.position));
        }
        let OrderCheckers { orders, holds, flash_refunds, uses, bookings, coins, grants, strikes } = checkers;
        orders.close(report, &mut faults);
        bookings.close(&orders, &mut faults);
        self.platform_range.check_orders(&orders, &mut faults);
        grants.close(&orders, &mut faults);
        coins.compare(&CoinMovements::due_to_orders(&orders), &mut faults);
        reconcile::reconcile_stock(&holds, &orders, &self.messages, report, &mut faults);
        reconcile::reconcile_flash_refunds(flash_refunds, &orders, &self.messages, &mut faults);
        reconcile::reconcile_strikes(&strikes, &orders, &mut faults);
        reconcile::reconcile_offers(&uses, &orders, &self.messages, report, &mut faults);
        self.subscriptions.note_paid(&orders);
        self.wallets.note_unpaid(&orders);
        report.faults.extend(faults.0);
    }
}
