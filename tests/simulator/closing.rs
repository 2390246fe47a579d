//! Ends a run so that a real server can open its log at any later time and find nothing to do.

use std::sync::Arc;

use tillroll_commands::access::SetSwitch;
use tillroll_commands::catalogue::SetShippingRule;
use tillroll_commands::orders::subscriptions::CancelSubscription;
use tillroll_commands::webhooks::{DisableEndpoint, GetEndpoints};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{Event, ShippingEvent, SubscriptionChange, SubscriptionEvent, Switch};

use super::executor::Executor;
use super::network::Link;
use super::world::Sim;
use super::{MAX_RUN, checks, run_phases, run_quiet_day};

/// Runs a seed, and returns each partition's records, including those that readers ignore.
pub fn log_of_a_closed_shop(seed: u64) -> Vec<Vec<Vec<u8>>> {
    let executor = Executor::default();
    let sim = Arc::new(Sim::new(seed, executor.scheduler()));
    executor.run(run_and_close(sim.clone()), 2 * MAX_RUN);
    sim.log.records()
}

async fn run_and_close(sim: Arc<Sim>) {
    run_phases(sim.clone()).await;
    let link = Link::new(&sim);
    let saga = || Saga::new(&link, Caller::SYSTEM, None);

    for event in checks::read_log(&sim).iter().flat_map(|(_, entry)| &entry.events) {
        if let Event::Subscription(SubscriptionEvent { change: SubscriptionChange::Started, subscription }) =
            event
        {
            // A subscription that has already ended refuses the cancellation.
            let _ = saga().send(CancelSubscription { id: subscription.id }).await;
        }
        // The scenarios that carry on from the log share a seller with it, and expect no shipping fee.
        if let Event::Shipping(ShippingEvent { seller_id, .. }) = event {
            saga().send(SetShippingRule { seller_id: seller_id.clone(), rule: None }).await.unwrap();
        }
    }
    run_quiet_day(&sim).await;
    for endpoint in saga().query(GetEndpoints { only: None }).await.unwrap() {
        saga().send(DisableEndpoint { id: endpoint.id }).await.unwrap();
    }
    for switch in Switch::ALL {
        saga().send(SetSwitch { switch: *switch, shed: false }).await.unwrap();
    }
    run_quiet_day(&sim).await;
}
