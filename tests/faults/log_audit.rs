//! Reads the log directly, without any node, to find out which commands took effect.

use std::collections::HashMap;
use std::sync::Arc;

use tillroll_events::log::{Cursor, Record};
use tillroll_events::{
    Event, OrderChange, OrderEvent, OrderId, OrderTerms, PricedLine, RefundReason, WalletChange,
};
use tillroll_infra::log::Follower;

use super::PARTITIONS;
use super::history::{CommandKey, LoggedCommands};
use crate::support::*;

pub struct LogAudit<'a> {
    storage: &'a Storage,
    cursors: [Cursor; PARTITIONS as usize],
    pub commands: LoggedCommands,
    pub claims: u64,
    /// How many records are in the log but invalid, such as a replaced owner's late appends.
    pub ignored: u64,
    orders: HashMap<OrderId, Arc<OrderTerms>>,
    taken: HashMap<String, u64>,
}

impl<'a> LogAudit<'a> {
    pub fn new(storage: &'a Storage) -> Self {
        let (cursors, commands, claims, ignored, orders, taken) = Default::default();
        Self { storage, cursors, commands, claims, ignored, orders, taken }
    }

    /// How many units of a `seller/product`, or uses of the coupon with this id, orders have taken and not returned.
    pub fn taken(&self, goods: &str) -> u64 {
        self.taken.get(goods).copied().unwrap_or(0)
    }

    pub async fn catch_up(&mut self) {
        let log = self.storage.log().await;
        for partition in 0..PARTITIONS {
            let (from, end) = (self.cursors[usize::from(partition)], log.end(partition).await.unwrap());
            let (mut follower, mut counted) = (Follower::start(&*log, partition, from).await.unwrap(), 0);
            while let Some(records) = follower.records_before(end).await.unwrap() {
                counted += records.len() as u64;
                for record in records {
                    match record {
                        Record::Claim(_) => self.claims += 1,
                        Record::Data(entry) => {
                            entry.events.into_iter().for_each(|event| self.apply_event(event))
                        }
                    }
                }
            }
            self.ignored += follower.cursor().offset.abs_diff(from.offset) - counted;
            self.cursors[usize::from(partition)] = follower.cursor();
        }
    }

    fn apply_event(&mut self, event: Event) {
        let done = match event {
            Event::Order(event) => self.apply_order_event(event),
            Event::Wallet(event) if event.change == WalletChange::Credited => Some((
                CommandKey::Credit { amount: event.amount.0.unsigned_abs() },
                event.buyer_id.to_string(),
            )),
            _ => None,
        };
        if let Some((command_key, id)) = done {
            self.commands.entry(command_key).or_default().push(id);
        }
    }

    fn apply_order_event(
        &mut self,
        OrderEvent { order_id: id, change, .. }: OrderEvent,
    ) -> Option<(CommandKey, String)> {
        let order_id = id.to_string();
        let command_key = match change {
            OrderChange::Placed(terms) => {
                goods_of(&terms).for_each(|(goods, units)| *self.taken.entry(goods).or_default() += units);
                self.orders.insert(id, terms.clone());
                CommandKey::Order { reference: terms.reference.clone().unwrap() }
            }
            OrderChange::PaymentReceived { .. } => CommandKey::Payment { order_id },
            OrderChange::Cancelled | OrderChange::Expired => {
                for (goods, units) in goods_of(&self.orders[&id]) {
                    *self.taken.entry(goods).or_default() -= units;
                }
                (change == OrderChange::Cancelled).then_some(CommandKey::Cancellation { order_id })?
            }
            OrderChange::RefundAccepted { refund, .. } if refund.reason == RefundReason::Requested => {
                for refunded in &refund.lines {
                    let product = product_of(&self.orders[&id].price.lines[refunded.line]);
                    *self.taken.entry(product).or_default() -= refunded.restocked;
                }
                return Some((CommandKey::Refund { order_id }, refund.id.to_string()));
            }
            _ => return None,
        };
        Some((command_key, id.to_string()))
    }
}

fn product_of(line: &PricedLine) -> String {
    format!("{}/{}", line.seller_id, line.product_id)
}

fn goods_of(terms: &OrderTerms) -> impl Iterator<Item = (String, u64)> {
    let coupons = terms.price.applied.iter().map(|offer| (offer.id.to_string(), 1));
    terms.price.lines.iter().map(|line| (product_of(line), line.quantity)).chain(coupons)
}
