//! Refunds, whole and in part.

use tillroll_commands::refunds::{Refund, Shipping, Wanted};
use tillroll_events::{Event, LineUnits, Money, Order, OrderChange, OrderEvent};

use super::{Attempt, Outcome, Tally};

acts! {
    15 => refund,
}

async fn refund(attempt: &Attempt) -> Outcome {
    let (dice, order): (_, Order) = (&attempt.dice, attempt.recall()?);
    let line = dice.within(0..=order.terms.price.lines.len() - 1);
    let wanted = Wanted {
        lines: dice.pick(&[vec![], vec![LineUnits { line, quantity: attempt.quantity() }]]),
        shipping: dice.one_in(4).then_some(Shipping::AllThatIsLeft),
        amount: dice.one_in(3).then(|| Money(dice.within(1..=400))),
        seller_id: dice.pick(&[None, Some(order.terms.price.lines[line].seller_id.clone())]),
        restock: dice.pick(&[None, None, Some(false)]),
    };
    attempt.decide(Refund { order_id: order.id, wanted }).await
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Order(OrderEvent { change, .. }) = event else { return };
    tally.note("refund: paid out", matches!(change, OrderChange::RefundSucceeded(_)));
    tally.note("refund: failed", matches!(change, OrderChange::RefundFailed(_)));
    tally.note("refund: left nothing", *change == OrderChange::Refunded);
}
