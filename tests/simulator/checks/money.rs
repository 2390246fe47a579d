//! Every cent that the provider took or gave back is in the log, and no other.

use std::collections::BTreeMap;

use tillroll_events::{Event, ExceptionEvent, ExceptionKind, OrderChange, OrderEvent};

use super::{Entries, events};
use crate::simulator::provider::Books;

pub fn the_provider_agrees_with_the_log(entries: &Entries, books: &Books) {
    let (mut received, mut returned) = (Vec::new(), BTreeMap::new());
    for event in events(entries) {
        match event {
            Event::Order(OrderEvent { change: OrderChange::PaymentReceived { payment, .. }, .. }) => {
                received.push((payment.transaction_id.clone(), payment.amount));
            }
            Event::Exception(ExceptionEvent::Raised(stray)) if stray.kind == ExceptionKind::UnknownOrder => {
                received.push((stray.transaction_id.clone().unwrap(), stray.amount));
            }
            Event::Order(OrderEvent { change: OrderChange::RefundSucceeded(refund), .. }) => {
                let earlier =
                    returned.insert(refund.id, (refund.transaction_id.clone().unwrap(), refund.cash));
                assert_eq!(earlier, None, "{} succeeded twice", refund.id);
            }
            _ => {}
        }
    }
    received.sort();
    let charged: Vec<_> = books.charges.iter().map(|(id, charge)| (id.clone(), charge.amount)).collect();
    assert_eq!(received, charged, "the log and the provider disagree on what was paid");
    assert_eq!(returned, books.refunds, "the log and the provider disagree on what was refunded");
}
