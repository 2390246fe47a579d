//! Shipments, and what suppliers answer.

use tillroll_commands::orders::fulfilment::ShipOrder;
use tillroll_events::{Event, LineUnits, Order, OrderChange, OrderEvent};

use super::{Attempt, Outcome, Tally};
use crate::simulator::lookout::Sale;

acts! {
    7 => ship_order,
}

impl Attempt {
    pub(super) fn units_of(&self, order: &Order) -> LineUnits {
        LineUnits { line: self.dice.within(0..=order.terms.price.lines.len() - 1), quantity: self.quantity() }
    }
}

async fn ship_order(attempt: &Attempt) -> Outcome {
    let Sale(order) = attempt.recall()?;
    let lines = (0..attempt.dice.pick(&[1, 1, 2])).map(|_| attempt.units_of(&order)).collect();
    attempt.send(ShipOrder { order_id: order.id, lines, carrier: None, tracking_number: None }).await
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Order(OrderEvent { change, .. }) = event else { return };
    tally.note("order: fulfilled", *change == OrderChange::Fulfilled);
    tally.note(
        "order: its supplier told of a refund",
        matches!(change, OrderChange::CancellationDelivered(_)),
    );
    let OrderChange::Supplied(supply) = change else { return };
    tally.note("order: taken by its supplier", supply.accepted);
    tally.note("order: refused by its supplier", !supply.accepted);
}
