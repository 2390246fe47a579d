//! Checks that each period after the first has one renewal order, and is added when that order is paid.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    OrderChange, OrderEvent, OrderId, SubscriptionChange, SubscriptionEvent, SubscriptionId,
};

use super::orders::OrderChecker;
use super::{Faults, require};

#[derive(Default)]
pub(super) struct SubscriptionChecker(BTreeMap<SubscriptionId, Periods>);

#[derive(Default)]
struct Periods {
    paid: u32,
    is_over: bool,
    /// The renewal orders, keyed by the number of their period.
    renewals: BTreeMap<u32, OrderId>,
    paid_renewals: BTreeSet<OrderId>,
}

impl SubscriptionChecker {
    pub fn record(&mut self, event: &SubscriptionEvent, faults: &mut Faults) {
        let SubscriptionEvent { change, subscription } = event;
        let (id, stated) = (subscription.id, subscription.periods_paid);
        let periods = self.0.entry(id).or_default();
        let is_start = *change == SubscriptionChange::Started;
        require!(faults, is_start == (periods.paid == 0), "{id} is not started once");
        periods.paid += u32::from(is_start || *change == SubscriptionChange::Renewed);
        periods.is_over |= *change == SubscriptionChange::Ended;
        let paid = periods.paid;
        require!(faults, stated == paid, "{id} states {stated} periods paid, but they come to {paid}");
        if *change == SubscriptionChange::Renewed {
            let is_ordered = periods.renewals.get(&paid) == Some(&subscription.order_id);
            require!(faults, is_ordered, "{id} is renewed without an order for period {paid}");
        }
    }

    pub fn record_order(&mut self, event: &OrderEvent, faults: &mut Faults) {
        let OrderChange::Placed(terms) = &event.change else { return };
        let Some(id) = terms.subscription_id else { return };
        let periods = self.0.entry(id).or_default();
        require!(
            faults,
            periods.paid > 0 && !periods.is_over,
            "{id} has a renewal order while it is not running"
        );
        let next = periods.paid + 1;
        let is_first = periods.renewals.insert(next, event.order_id).is_none();
        require!(faults, is_first, "{id} has two orders for period {next}");
    }

    pub fn note_paid(&mut self, orders: &OrderChecker) {
        for order in orders.placed.values().filter(|order| order.was_paid()) {
            if let Some(id) = order.terms.subscription_id {
                self.0.entry(id).or_default().paid_renewals.insert(order.id);
            }
        }
    }

    pub fn close(&self, faults: &mut Faults) {
        for (id, Periods { paid, renewals, paid_renewals, .. }) in &self.0 {
            for (period, order_id) in renewals {
                let is_paid = paid_renewals.contains(order_id);
                require!(
                    faults,
                    is_paid == (period <= paid),
                    "{id} and {order_id} disagree on whether period {period} is paid"
                );
            }
        }
    }
}
