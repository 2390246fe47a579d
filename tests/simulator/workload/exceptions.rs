//! An operator at the exception list.

use std::sync::Arc;

use tillroll_commands::orders::exceptions::{GetException, ResolveException, RetryException};
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{Event, Exception, ExceptionEvent, ExceptionKind};

use super::{Attempt, Dice, Outcome, Reader, Tally};
use crate::simulator::network::Link;
use crate::simulator::node::TAKE_OVER;
use crate::simulator::world::Sim;

acts! {
    3 => retry_exception,
    4 => resolve_exception,
}

async fn retry_exception(attempt: &Attempt) -> Outcome {
    attempt.send(RetryException { id: attempt.recall::<Exception>()?.id }).await
}

async fn resolve_exception(attempt: &Attempt) -> Outcome {
    attempt.send(deal_with(&attempt.recall()?, &attempt.link.sim, &attempt.dice)).await
}

/// Resolves those that no retry will.
pub async fn clear_the_list(sim: &Arc<Sim>, open: Vec<Exception>) {
    let link = Link::new(sim);
    for exception in open.iter().filter(|exception| exception.retry_at.is_none()) {
        let resolve = deal_with(exception, sim, &sim.dice);
        let send = async || Saga::new(&link, Caller::SYSTEM, None).send(resolve.clone()).await;
        let mut outcome = send().await;
        // An idle owner learns only from its next write of a claim whose maker gave up in the storm.
        if outcome == Err(Refusal::OutcomeUnknown) {
            sim.sleep(TAKE_OVER).await;
            outcome = send().await;
        }
        outcome.expect("the storm is over");
    }
}

/// The operator settles it with the provider or the supplier first, and then says what was agreed.
fn deal_with(exception: &Exception, sim: &Arc<Sim>, dice: &Dice) -> ResolveException {
    let mut refund = dice.one_in(2);
    if let Some((refund_id, transaction_id)) = exception.refund_id.zip(exception.transaction_id.as_ref()) {
        sim.books.lock().pay_back(refund_id, transaction_id, exception.amount);
        refund = false;
    }
    if exception.kind == ExceptionKind::PaymentNotClosed {
        sim.books.lock().close_by_hand(sim, exception.order_id.parse().unwrap());
        refund = false;
    }
    if let Some((refund_id, supplier_id)) = exception.refund_id.zip(exception.supplier_id) {
        sim.endpoints.lock().cancelled.insert((refund_id, supplier_id));
        refund = false;
    } else if let Some(supplier_id) = exception.supplier_id {
        let key = (exception.order_id.parse().unwrap(), supplier_id);
        refund = !*sim.endpoints.lock().verdicts.entry(key).or_insert(!refund);
    }
    ResolveException { id: exception.id, note: Some("Settled by phone.".into()), refund }
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Exception(ExceptionEvent::Raised(exception)) = event {
        reader.query(GetException { id: exception.id }).await;
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let Event::Exception(ExceptionEvent::Resolved(exception)) = event else { return };
    let (by_hand, is) = (exception.note.is_some(), |kind| exception.kind == kind);
    tally.note("exception: a stray payment", is(ExceptionKind::UnknownOrder));
    tally.note(
        "exception: a stray sent back",
        is(ExceptionKind::UnknownOrder) && exception.refund_id.is_some(),
    );
    tally.note("exception: a wrong amount", is(ExceptionKind::WrongAmount));
    tally.note("exception: a refund paid by hand", is(ExceptionKind::RefundFailed) && by_hand);
    tally.note("exception: a refund paid on a retry", is(ExceptionKind::RefundFailed) && !by_hand);
    tally.note("exception: a payment closed by hand", is(ExceptionKind::PaymentNotClosed) && by_hand);
    tally.note("exception: a payment closed on a retry", is(ExceptionKind::PaymentNotClosed) && !by_hand);
    tally.note("exception: a cancellation delivered late", is(ExceptionKind::CancellationFailed));
    tally.note("exception: a supplier settled by hand", is(ExceptionKind::SupplierDown) && by_hand);
    tally.note("exception: a supplier's closed by itself", is(ExceptionKind::SupplierDown) && !by_hand);
}
