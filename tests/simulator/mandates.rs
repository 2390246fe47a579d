//! The provider's side of renewals. It declines, and it charges and then answers once, twice or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tillroll_commands::CallFailed;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_events::OrderId;

use super::provider::{self, Books};
use super::world::Sim;

/// A mandate that is always declined.
pub const OVERDRAWN: &str = "overdrawn";

#[derive(Default)]
pub struct Mandates {
    /// By order and attempt.
    pub results: BTreeMap<(OrderId, u32), Charge>,
    /// Orders that were charged, and about which no call is ever answered.
    unanswered: BTreeSet<OrderId>,
}

impl Mandates {
    pub fn has_taken(&self, order_id: OrderId, charge: &PayCallback) -> bool {
        self.results.range((order_id, 0)..=(order_id, u32::MAX)).any(|(_, result)| {
            matches!(result, Charge::Taken { transaction_id } if *transaction_id == charge.transaction_id)
        })
    }
}

/// Has one result for each order and attempt, however often it is asked.
pub async fn charge(sim: &Arc<Sim>, call: &ChargeCall) -> Result<Charge, CallFailed> {
    let answer = provider::call(sim, |books| {
        let known = books.mandates.results.get(&(call.order_id, call.attempt)).cloned();
        sim.tally.note("mandate: asked again for a charge", matches!(known, Some(Charge::Taken { .. })));
        let result = known.unwrap_or_else(|| charge_afresh(sim, books, call));
        books.mandates.results.insert((call.order_id, call.attempt), result.clone());
        (!books.mandates.unanswered.contains(&call.order_id)).then_some(result)
    });
    answer.await?.ok_or_else(|| CallFailed("timed out".into()))
}

fn charge_afresh(sim: &Arc<Sim>, books: &mut Books, call: &ChargeCall) -> Charge {
    if call.mandate.mandate_id == OVERDRAWN || sim.strikes("mandate: declined by chance", 4) {
        return Charge::Declined;
    }
    let notice = books.take(call.order_id, call.buyer_id.to_string(), call.amount, call.currency);
    let transaction_id = notice.transaction_id.clone();
    if sim.strikes("mandate: charged, and never answered", 4) {
        books.mandates.unanswered.insert(call.order_id);
    }
    // Otherwise no notice ever comes, and only asking finds the money.
    if books.closed.contains(&call.order_id) || sim.strikes("mandate: notified of a charge", 3) {
        books.send(sim, notice);
    }
    Charge::Taken { transaction_id }
}
