//! The provider's side of renewals. The provider may decline, or charge and then report it once, twice or never.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tillroll_commands::CallFailed;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_events::OrderId;

use super::provider::{self, ProviderLedger};
use super::world::Sim;

/// A mandate that is always declined.
pub const OVERDRAWN: &str = "overdrawn";

#[derive(Default)]
pub struct Mandates {
    /// The result of each charge, by order and attempt.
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

/// Gives one result for each order and attempt, however often the call is repeated.
pub async fn charge(sim: &Arc<Sim>, call: &ChargeCall) -> Result<Charge, CallFailed> {
    let answer = provider::call(sim, |ledger| {
        let known = ledger.mandates.results.get(&(call.order_id, call.attempt)).cloned();
        sim.counters.count("mandate: asked again for a charge", matches!(known, Some(Charge::Taken { .. })));
        let result = known.unwrap_or_else(|| new_charge(sim, ledger, call));
        ledger.mandates.results.insert((call.order_id, call.attempt), result.clone());
        (!ledger.mandates.unanswered.contains(&call.order_id)).then_some(result)
    });
    answer.await?.ok_or_else(|| CallFailed("timed out".into()))
}

fn new_charge(sim: &Arc<Sim>, ledger: &mut ProviderLedger, call: &ChargeCall) -> Charge {
    if call.mandate.mandate_id == OVERDRAWN || sim.inject_fault("mandate: declined by chance", 4) {
        return Charge::Declined;
    }
    let notice = ledger.take(call.order_id, call.buyer_id.to_string(), call.amount, call.currency);
    let transaction_id = notice.transaction_id.clone();
    if sim.inject_fault("mandate: charged, and never answered", 4) {
        ledger.mandates.unanswered.insert(call.order_id);
    }
    // Without a notice, the shop can only find the charge by querying the provider.
    if ledger.closed.contains(&call.order_id) || sim.inject_fault("mandate: notified of a charge", 3) {
        ledger.send(sim, notice);
    }
    Charge::Taken { transaction_id }
}
