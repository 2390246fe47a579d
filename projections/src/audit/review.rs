//! The checks that need an order's whole story, which several partitions tell at different times.
//!
//! Its events are set aside as facts. Once the log has been read they are reviewed, any number of orders
//! at a time, so that a long log's orders need never be in memory together.

use serde::{Deserialize, Serialize};
use tillroll_events::log::Position;
use tillroll_events::{
    BuyerChange, Event, FirstReply, FlashEvent, FlashItemId, OrderId, StockEvent, Timestamp,
};

use super::bookings::BookingBook;
use super::goods::GrantBook;
use super::holds::HoldBook;
use super::orders::OrderBook;
use super::usage::UseBook;
use super::wallets::Moves;
use super::{Audit, Corrections, Faults, Totals, fates};

/// An event that is to be checked beside the others with its subject.
#[derive(Serialize, Deserialize)]
pub struct Fact {
    position: Position,
    at: Timestamp,
    event: Event,
}

impl Fact {
    /// With its subject, if the event has one.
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
            BuyerChange::Flagged { .. } | BuyerChange::FlagCleared => return None,
        },
        Event::Receipt(receipt) if matches!(receipt.reply, FirstReply::Placed(_)) => receipt.key.to_string(),
        _ => return None,
    })
}

#[derive(Default)]
struct Books {
    orders: OrderBook,
    holds: HoldBook,
    flash_refunds: Totals<(OrderId, FlashItemId)>,
    uses: UseBook,
    bookings: BookingBook,
    coins: Moves,
    grants: GrantBook,
}

impl Books {
    fn record(
        &mut self,
        Fact { position, at, event }: &Fact,
        corrections: &Corrections,
        faults: &mut Faults,
    ) {
        match event {
            Event::Order(event) => self.orders.record(event, faults),
            Event::OrderAborted(order_id) => self.orders.bar(*order_id, faults),
            Event::Stock(event) => self.holds.record(event, faults),
            &Event::Flash(FlashEvent::UnitsRefunded { item_id, order_id, quantity, .. }) => {
                self.flash_refunds.add((order_id, item_id), quantity.into());
            }
            Event::Usage(event) => self.uses.record(event, faults),
            Event::Booked(booking) => self.bookings.record(booking, faults),
            Event::Wallet(event) => self.coins.record(event),
            Event::Buyer(event) => self.grants.record(event),
            Event::Receipt(receipt) => {
                self.orders.record_receipt(receipt, *position, *at, corrections, faults)
            }
            _ => {}
        }
    }
}

impl Audit {
    /// The facts so far, each with its subject. Whoever takes them must bring them to [`Audit::review`].
    pub fn take_facts(&mut self) -> Vec<(String, Fact)> {
        std::mem::take(&mut self.facts)
    }

    /// Takes every fact of some subjects, each subject's in the order that they came, after the last entry.
    pub fn review(&mut self, facts: impl IntoIterator<Item = Fact>) {
        let (mut books, mut faults, report) = (Books::default(), Faults::default(), &mut self.report);
        for fact in facts {
            books.record(&fact, &self.corrections, &mut faults);
            report.faults.extend(faults.take_as_of(fact.position));
        }
        let Books { orders, holds, flash_refunds, uses, bookings, coins, grants } = books;
        orders.close(report, &mut faults);
        bookings.close(&orders, &mut faults);
        grants.close(&orders, &mut faults);
        coins.compare(&Moves::due_to_orders(&orders), &mut faults);
        fates::reconcile_stock(&holds, &orders, &self.mail, report, &mut faults);
        fates::reconcile_flash_refunds(flash_refunds, &orders, &self.mail, &mut faults);
        fates::reconcile_offers(&uses, &orders, &self.mail, report, &mut faults);
        self.subscriptions.note_paid(&orders);
        self.wallets.note_unpaid(&orders);
        report.faults.extend(faults.0);
    }
}
