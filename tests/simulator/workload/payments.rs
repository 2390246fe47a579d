//! Paying, mostly as one should.

use tillroll_commands::orders::payments::StartPayment;
use tillroll_events::{
    Event, Money, Order, OrderChange, OrderEvent, PaymentAttempt, PaymentOutcome, Provider,
};

use super::{Attempt, Outcome, Tally};
use crate::simulator::provider;

acts! {
    28 => start_payment,
}

async fn start_payment(attempt: &Attempt) -> Outcome {
    let (sim, order): (_, Order) = (&attempt.link.sim, attempt.recall()?);
    let payer_id = attempt.dice.one_in(3).then(|| format!("app-{}", order.buyer_id));
    let payer = payer_id.clone().unwrap_or_else(|| order.buyer_id.to_string());
    let start =
        StartPayment { order_id: order.id, attempt: PaymentAttempt::new(Provider::Sandbox, payer_id) };
    let receipt = attempt.send(start).await?;

    if !sim.strikes("payer: walked away", 4) {
        let payer = if sim.strikes("payer: a stranger", 25) { "stranger".into() } else { payer };
        let excess = Money(sim.strikes("payer: paid the wrong amount", 15).into());
        provider::charge(sim, &order, payer, order.terms.price.amount_due + excess);
    }
    Ok(receipt)
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Order(OrderEvent { change: OrderChange::PaymentReceived { payment, .. }, .. }) = event else {
        return;
    };
    tally.note("payment: accepted", payment.outcome == PaymentOutcome::Accepted);
    tally.note("payment: mismatched", payment.outcome == PaymentOutcome::Mismatched);
    tally.note("payment: surplus", payment.outcome == PaymentOutcome::Surplus);
}
