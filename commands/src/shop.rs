//! One partition's state: the fold of its entries.

use std::collections::BTreeSet;

use tillroll_events::log::Entry;
use tillroll_events::{Event, OrderId, StockEvent};

use crate::access::Keys;
use crate::agenda::Agenda;
use crate::exceptions::Exceptions;
use crate::flash::Flash;
use crate::mail::Mail;
use crate::orders::Orders;
use crate::receipts::Receipts;
use crate::stock::Inventory;

/// Everything that one partition owns. Only [`Shop::apply`] changes it, the same live and in replay.
pub struct Shop {
    pub(crate) keys: Keys,
    pub(crate) inventory: Inventory,
    pub(crate) flash: Flash,
    pub(crate) orders: Orders,
    pub(crate) barred: BTreeSet<OrderId>,
    pub(crate) exceptions: Exceptions,
    pub(crate) receipts: Receipts,
    pub(crate) mail: Mail,
    pub(crate) agenda: Agenda,
}

impl Shop {
    pub fn new(partitions: u16) -> Self {
        Self {
            keys: Keys::default(),
            inventory: Inventory::default(),
            flash: Flash::default(),
            orders: Orders::default(),
            barred: BTreeSet::new(),
            exceptions: Exceptions::default(),
            receipts: Receipts::default(),
            mail: Mail::new(partitions),
            agenda: Agenda::default(),
        }
    }

    /// Never refuses. It panics on an event that no decision could have made, which stops the partition.
    pub fn apply(&mut self, entry: &Entry) {
        self.mail.note_causes(entry);
        for event in &entry.events {
            self.apply_event(event, entry);
        }
    }

    pub(crate) fn apply_event(&mut self, event: &Event, entry: &Entry) {
        match event {
            Event::Access(event) => self.keys.apply(event, entry.at),
            Event::Stock(event) => self.apply_stock(event, entry),
            Event::Flash(event) => self.flash.apply(event, &mut self.inventory, &mut self.agenda),
            Event::Order(event) => self.orders.apply(event, &mut self.agenda),
            Event::OrderBarred(order_id) => {
                self.barred.insert(*order_id);
            }
            Event::Exception(event) => self.exceptions.apply(event),
            Event::Mail(event) => self.mail.apply(event, entry),
            Event::Receipt(receipt) => self.receipts.keep(receipt, entry.at),
        }
    }

    fn apply_stock(&mut self, event: &StockEvent, entry: &Entry) {
        self.inventory.apply(event, entry.at, &mut self.agenda);
        self.flash.follow_stock(event);
    }
}
