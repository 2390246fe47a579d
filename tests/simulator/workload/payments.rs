//! Payments, most of them correct.

use tillroll_commands::orders::payments::StartPayment;
use tillroll_events::{
    Event, Money, Order, OrderChange, OrderEvent, PaymentAttempt, PaymentOutcome, Provider,
};

use super::{Attempt, Counters, Outcome};
use crate::simulator::provider;

operations! {
    28 => start_payment,
}

async fn start_payment(attempt: &Attempt) -> Outcome {
    let (sim, order): (_, Order) = (&attempt.link.sim, attempt.pick_known()?);
    let payer_id = attempt.rng.one_in(3).then(|| format!("app-{}", order.buyer_id));
    let payer = payer_id.clone().unwrap_or_else(|| order.buyer_id.to_string());
    let start =
        StartPayment { order_id: order.id, attempt: PaymentAttempt::new(Provider::Sandbox, payer_id) };
    let receipt = attempt.send(start).await?;

    if !sim.inject_fault("payer: walked away", 4) {
        let payer = if sim.inject_fault("payer: a stranger", 25) { "stranger".into() } else { payer };
        let excess = Money(sim.inject_fault("payer: paid the wrong amount", 15).into());
        provider::charge(sim, &order, payer, order.terms.price.amount_due + excess);
    }
    Ok(receipt)
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Order(OrderEvent { change: OrderChange::PaymentReceived { payment, .. }, .. }) = event else {
        return;
    };
    counters.count("payment: accepted", payment.outcome == PaymentOutcome::Accepted);
    counters.count("payment: mismatched", payment.outcome == PaymentOutcome::Mismatched);
    counters.count("payment: surplus", payment.outcome == PaymentOutcome::Surplus);
}
