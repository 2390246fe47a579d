//! One partition's state: the fold of its entries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{
    CouponEvent, Day, DiscountEvent, Event, OrderChange, OrderEvent, OrderId, RunState, StockEvent,
};

use crate::access::Keys;
use crate::agenda::Agenda;
use crate::archive::Archive;
use crate::buyers::Buyers;
use crate::claims::Claims;
use crate::clock::LogTime;
use crate::coupons::Coupons;
use crate::discounts::Discounts;
use crate::exceptions::Exceptions;
use crate::flash::Flash;
use crate::mail::Mail;
use crate::orders::{Orders, set_refund_timers};
use crate::packets::Packets;
use crate::receipts::Receipts;
use crate::rules::RuleState;
use crate::stock::Inventory;
use crate::subscriptions::Subscriptions;
use crate::usage::Usage;
use crate::venues::Venues;
use crate::wallets::Wallets;
use crate::webhooks::Webhooks;

/// Everything that one partition owns. Only [`Shop::apply`] changes it, the same live and in replay.
#[derive(Default, Serialize, Deserialize)]
pub struct Shop {
    pub(crate) keys: Keys,
    pub(crate) rules: RuleState,
    pub(crate) inventory: Inventory,
    pub(crate) flash: Flash,
    pub(crate) discounts: Discounts,
    pub(crate) venues: Venues,
    pub(crate) claims: Claims,
    pub(crate) coupons: Coupons,
    pub(crate) usage: Usage,
    pub(crate) orders: Orders,
    pub(crate) barred: BTreeSet<OrderId>,
    pub(crate) last_booked_day: Day,
    pub(crate) wallets: Wallets,
    pub(crate) packets: Packets,
    pub(crate) buyers: Buyers,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) webhooks: Webhooks,
    pub(crate) exceptions: Exceptions,
    pub(crate) receipts: Receipts,
    pub(crate) mail: Mail,
    pub(crate) agenda: Agenda,
    pub(crate) archive: Archive,
    pub(crate) time: LogTime,
}

impl Shop {
    pub fn new(partitions: u16) -> Self {
        Self { mail: Mail::new(partitions), ..Self::default() }
    }

    /// Never refuses. It panics on an event that no decision could have made, which stops the partition.
    pub fn apply(&mut self, entry: &Entry) {
        self.mail.note_causes(entry);
        self.archive.horizon.note_work(entry);
        self.time.note(entry);
        for event in &entry.events {
            self.apply_event(event, entry);
        }
    }

    fn apply_event(&mut self, event: &Event, entry: &Entry) {
        match event {
            Event::Access(event) => self.keys.apply(event, entry.at),
            Event::Rules(event) => self.apply_rules(event),
            Event::Stock(event) => self.apply_stock(event, entry),
            Event::Flash(event) => self.flash.apply(event, entry.at, &mut self.inventory, &mut self.agenda),
            Event::Discount(event) => self.apply_discount(event, entry),
            Event::Venue(event) => self.venues.apply(event, entry.at, &mut self.discounts, &mut self.agenda),
            Event::Claim(event) => self.claims.apply(event, entry.at, &mut self.agenda),
            Event::Coupon(event) => self.apply_coupon(event),
            Event::Usage(event) => self.usage.apply(event, entry.at, &mut self.agenda),
            Event::Order(event) => self.apply_order(event, entry),
            Event::OrderBarred(order_id) => {
                self.barred.insert(*order_id);
            }
            Event::Booked(booking) => self.last_booked_day = booking.day,
            Event::Wallet(event) => self.wallets.apply(event),
            Event::Packet(event) => self.packets.apply(event, &mut self.agenda),
            Event::Buyer(event) => self.buyers.apply(event),
            Event::Subscription(event) => self.subscriptions.apply(event, &mut self.agenda),
            Event::Webhook(event) => self.webhooks.apply(event, &mut self.agenda),
            Event::Exception(event) => self.exceptions.apply(event, &mut self.agenda),
            Event::Mail(event) => self.mail.apply(event, entry),
            Event::Receipt(receipt) => self.receipts.keep(receipt, &entry.command, self.time.latest),
            Event::Horizon(horizon) => self.move_horizon(*horizon, entry),
            Event::Clock(event) => self.apply_clock(event, entry.at),
            Event::Recalled(settled) => self.recall(settled),
        }
    }

    fn apply_order(&mut self, event: &OrderEvent, entry: &Entry) {
        set_refund_timers(event, &mut self.agenda);
        if matches!(event.change, OrderChange::Placed(_)) || self.orders.get(event.order_id).is_some() {
            self.orders.apply(event, entry.at, &mut self.buyers, &mut self.agenda);
        } else {
            self.archive_change(event, entry.seq);
        }
    }

    fn apply_discount(&mut self, event: &DiscountEvent, entry: &Entry) {
        self.discounts.apply(event, entry.at, &mut self.claims, &mut self.agenda);
        if let DiscountEvent::Changed { discount, .. } = event {
            self.venues.offer_changed(
                discount.venue_id,
                discount.id.into(),
                discount.state == RunState::Ended,
            );
        }
    }

    fn apply_coupon(&mut self, event: &CouponEvent) {
        self.coupons.apply(event, &mut self.agenda);
        if let CouponEvent::Changed { coupon, .. } = event {
            self.venues.offer_changed(coupon.venue_id, coupon.id.into(), coupon.state == RunState::Ended);
        }
    }

    fn apply_stock(&mut self, event: &StockEvent, entry: &Entry) {
        self.inventory.apply(event, entry.at, &mut self.agenda);
        self.flash.follow_stock(event);
    }
}
