//! Refunds, whole and in part.

use tillroll_commands::orders::refunds::{Refund, RefundRequest, RefundUnits, Shipping};
use tillroll_events::{
    Event, FlashEvent, LineUnits, Money, OrderChange, OrderEvent, RefundReason, UsageChange,
};

use super::{Attempt, Outcome, Tally};
use crate::simulator::lookout::Sale;

acts! {
    12 => refund,
}

async fn refund(attempt: &Attempt) -> Outcome {
    let (dice, Sale(order)) = (&attempt.dice, attempt.recall()?);
    let LineUnits { line, quantity } = attempt.units_of(&order);
    let units =
        RefundUnits { line, quantity, shipped: dice.pick(&[None, None, None, Some(false), Some(true)]) };
    let wanted = RefundRequest {
        lines: dice.pick(&[vec![], vec![units]]),
        shipping: dice.one_in(3).then(|| dice.pick(&[Shipping::AllThatIsLeft, Shipping::Amount(Money(30))])),
        amount: dice.one_in(3).then(|| Money(dice.within(1..=400))),
        seller_id: dice.pick(&[None, Some(order.terms.price.lines[units.line].seller_id.clone())]),
        restock: dice.pick(&[None, None, Some(false), Some(true)]),
    };
    attempt.send(Refund { order_id: order.id, wanted }).await
}

pub fn note(tally: &Tally, event: &Event) {
    tally.note("refund: of flash units", matches!(event, Event::Flash(FlashEvent::UnitsRefunded { .. })));
    if let Event::Usage(usage) = event {
        let is_of_discount = usage.offer_id.discount().is_some();
        tally.note("refund: reduced a use", usage.change == UsageChange::Reduced);
        tally.note(
            "refund: returned a discount's use",
            usage.change == UsageChange::Returned && is_of_discount,
        );
    }
    let Event::Order(OrderEvent { change, .. }) = event else { return };
    tally.note("refund: paid out", matches!(change, OrderChange::RefundSucceeded(_)));
    tally.note("refund: failed", matches!(change, OrderChange::RefundFailed(_)));
    tally.note("refund: left nothing", *change == OrderChange::Refunded);
    let OrderChange::RefundAccepted { refund, .. } = change else { return };
    let has_shipping = refund.sellers.iter().any(|part| !part.shipping.is_zero());
    let has_no_units = refund.reason == RefundReason::Requested && refund.lines.is_empty();
    tally.note("refund: of an amount alone", has_no_units && !has_shipping);
    tally.note("refund: of shipping, without units", has_no_units && has_shipping);
    let reverses_subsidy = refund.sellers.iter().any(|part| part.reversed_subsidy > Some(Money::ZERO));
    tally.note("refund: reversed subsidy, without units", has_no_units && reverses_subsidy);
    tally.note("refund: by several sellers", refund.sellers.len() > 1);
    tally.note("refund: in cash and coins", !refund.cash.is_zero() && !refund.coins.is_zero());
    tally.note("refund: of an unwanted payment", refund.reason == RefundReason::UnwantedPayment);
}
