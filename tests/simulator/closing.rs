//! Ends a run so that a real server can open its log at any later time and find nothing to do.

use std::sync::Arc;

use tillroll_commands::access::SetSwitch;
use tillroll_commands::orders::subscriptions::CancelSubscription;
use tillroll_commands::webhooks::{DisableEndpoint, GetEndpoints};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{Event, SubscriptionChange, SubscriptionEvent, Switch};

use super::executor::Executor;
use super::network::Link;
use super::world::Sim;
use super::{MAX_RUN, checks, heal, story};

/// Each partition's records, whether they count or not.
pub fn log_of_a_closed_shop(seed: u64) -> Vec<Vec<Vec<u8>>> {
    let executor = Executor::default();
    let sim = Arc::new(Sim::new(seed, executor.scheduler()));
    executor.run(trade_and_close(sim.clone()), 2 * MAX_RUN);
    sim.log.records()
}

async fn trade_and_close(sim: Arc<Sim>) {
    story(sim.clone()).await;
    let link = Link::new(&sim);
    let saga = || Saga::new(&link, Caller::SYSTEM, None);

    for event in checks::read_log(&sim).iter().flat_map(|(_, entry)| &entry.events) {
        if let Event::Subscription(SubscriptionEvent { change: SubscriptionChange::Started, subscription }) =
            event
        {
            // One that is over already refuses.
            let _ = saga().send(CancelSubscription { id: subscription.id }).await;
        }
    }
    heal(&sim).await;
    for endpoint in saga().query(GetEndpoints { only: None }).await.unwrap() {
        saga().send(DisableEndpoint { id: endpoint.id }).await.unwrap();
    }
    for switch in Switch::ALL {
        saga().send(SetSwitch { switch: *switch, shed: false }).await.unwrap();
    }
    heal(&sim).await;
}
