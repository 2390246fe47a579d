//! Each period of a subscription has one order and at most one charge, and none is left overdue.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_commands::orders::subscriptions::Charge;
use tillroll_events::{Event, OrderChange, OrderEvent, Subscription, SubscriptionChange, SubscriptionEvent};

use super::{Entries, Orders, events};
use crate::simulator::world::{DAY, Sim};

pub fn each_period_is_charged_once(sim: &Sim, entries: &Entries, orders: &Orders) {
    let (mut latest, mut ordered) = (BTreeMap::<_, &Subscription>::new(), BTreeSet::new());
    for event in events(entries) {
        match event {
            Event::Subscription(event) => {
                let before = latest.insert(event.subscription.id, &event.subscription);
                assert!(before.is_none_or(|before| !before.is_over()), "changed after its end: {event:#?}");
            }
            Event::Order(OrderEvent { change: OrderChange::Placed(terms), .. }) => {
                let Some(id) = terms.subscription_id else { continue };
                assert!(ordered.insert((id, latest[&id].periods_paid)), "{id} has two orders for a period");
                assert!(terms.placed_at >= latest[&id].period_ends_at, "{id} was renewed early");
            }
            _ => {}
        }
    }
    for (id, subscription) in latest {
        let own = || orders.values().filter(|order| order.terms.subscription_id == Some(id));
        let periods = 1 + own().filter(|order| order.paid_at.is_some()).count() as u32;
        let (start, before) = subscription
            .counted_from
            .map_or((subscription.started_at, 0), |count| (count.at, count.periods_before));
        assert_eq!(
            (subscription.periods_paid, subscription.period_ends_at),
            (periods, start + (periods - before) * DAY),
            "{id} does not have the periods that were paid for"
        );
        assert!(
            subscription.is_over() || sim.now() < subscription.period_ends_at,
            "overdue: {subscription:#?}"
        );
    }

    for (_, entry) in entries {
        for event in &entry.events {
            let Event::Subscription(SubscriptionEvent { change: SubscriptionChange::Renewed, subscription }) =
                event
            else {
                continue;
            };
            assert!(
                subscription.period_ends_at >= entry.at + DAY / 2,
                "charged in arrears: {subscription:#?}"
            );
        }
    }

    let mut charged = BTreeSet::new();
    for ((order_id, _), result) in &sim.ledger.lock().mandates.results {
        let Charge::Taken { transaction_id } = result else { continue };
        assert!(charged.insert(order_id), "{order_id} was charged twice");
        let order = &orders[order_id];
        let is_kept = order.accepted_payment().is_some_and(|paid| paid.transaction_id == *transaction_id);
        let is_back = order.refunds.iter().any(|back| back.transaction_id.as_ref() == Some(transaction_id));
        assert!(is_kept || is_back, "{transaction_id} bought nothing, and was kept: {order:#?}");
        sim.counters.count("renewal: charged, and paid back", is_back);
    }
}
