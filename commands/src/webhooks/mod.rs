//! Outgoing webhooks: endpoints, and the deliveries that are owed to them.

mod deliveries;
mod endpoints;
mod sending;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    ArchiveRecord, DeliveryBody, DeliveryId, Dispatched, Endpoint, EndpointId, Timestamp, WebhookDelivery,
    WebhookEvent,
};

pub(crate) use self::deliveries::RecordAttempt;
pub use self::deliveries::{GetDelivery, GetDispatched, NewDelivery, QueueDeliveries, Redeliver};
pub(crate) use self::endpoints::{AddEndpoint, CountPartitions, EnableEndpoint};
pub use self::endpoints::{DisableEndpoint, GetEndpoints, add_endpoint, enable_endpoint};
pub(crate) use self::sending::post;
pub use self::sending::{EventPointer, WebhookClient, WebhookRequest, WebhookResponse};
pub(crate) use self::timers::DeliveryTimer;
use crate::core::timer::TimerQueue;

/// After fewer attempts than this, the wait is too short to be worth cutting.
const MIN_ATTEMPTS_TO_RETRY_EARLY: u32 = 3;

/// A delivery, and where to find its body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct QueuedDelivery {
    delivery: WebhookDelivery,
    body: DeliveryBody,
    /// Whether the delivery has been retried ahead of its schedule.
    was_brought_forward: bool,
}

impl QueuedDelivery {
    /// The delivery's endpoint, and its rank among those that wait for it. The log's order makes for the fewest reads.
    pub(crate) fn endpoint_rank(&self) -> (EndpointId, i64) {
        let offset = match self.body {
            DeliveryBody::InLog { offset } => offset,
            DeliveryBody::Copied(_) => 0,
        };
        (self.delivery.endpoint_id, offset)
    }

    /// A delivery is retried early only once, or an event that always fails would use up its attempts in seconds.
    fn may_be_brought_forward(&self) -> bool {
        self.delivery.next_attempt_at.is_some()
            && self.delivery.attempts >= MIN_ATTEMPTS_TO_RETRY_EARLY
            && !self.was_brought_forward
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Webhooks {
    endpoints: BTreeMap<EndpointId, Endpoint>,
    deliveries: BTreeMap<DeliveryId, QueuedDelivery>,
    /// The deliveries to retry early once their endpoint accepts another.
    backing_off: BTreeSet<(EndpointId, DeliveryId)>,
    dispatched: Dispatched,
}

impl Webhooks {
    /// Returns the delivery if it has had exactly that many attempts and is due another.
    pub(crate) fn to_send(&self, id: DeliveryId, attempts: u32) -> Option<&QueuedDelivery> {
        self.deliveries.get(&id).filter(|queued| {
            queued.delivery.next_attempt_at.is_some() && queued.delivery.attempts == attempts
        })
    }

    /// The endpoint's deliveries that may be retried early, oldest first.
    fn backing_off_from(&self, endpoint_id: EndpointId) -> impl Iterator<Item = &WebhookDelivery> {
        let onwards = self.backing_off.range((endpoint_id, DeliveryId::first_created_at(Timestamp::MIN))..);
        onwards.take_while(move |(to, _)| *to == endpoint_id).map(|(_, id)| &self.deliveries[id].delivery)
    }

    pub(crate) fn evict(&mut self, born_before: Timestamp) -> Vec<ArchiveRecord> {
        let old = ..DeliveryId::first_created_at(born_before);
        let finished = self.deliveries.extract_if(old, |_, queued| queued.delivery.next_attempt_at.is_none());
        finished
            .map(|(_, QueuedDelivery { delivery, body, .. })| ArchiveRecord::Delivery { delivery, body })
            .collect()
    }

    pub(crate) fn has_delivery(&self, id: DeliveryId) -> bool {
        self.deliveries.contains_key(&id)
    }

    pub(crate) fn recall(&mut self, delivery: &WebhookDelivery, body: &DeliveryBody) {
        let queued =
            QueuedDelivery { delivery: delivery.clone(), body: body.clone(), was_brought_forward: false };
        self.deliveries.insert(delivery.id, queued);
    }

    pub(crate) fn remove(&mut self, id: DeliveryId) {
        self.deliveries.remove(&id);
    }

    pub(crate) fn apply(&mut self, event: &WebhookEvent, timers: &mut TimerQueue<DeliveryTimer>) {
        let next_try = |of: &WebhookDelivery| {
            Some((of.next_attempt_at?, DeliveryTimer { id: of.id, attempts: of.attempts }))
        };
        match event {
            WebhookEvent::EndpointSaved(endpoint) => _ = self.endpoints.insert(endpoint.id, endpoint.clone()),
            WebhookEvent::Queued { delivery, body } => {
                timers.replace(None, next_try(delivery));
                self.recall(delivery, body);
            }
            WebhookEvent::Updated(delivery) => {
                let queued =
                    self.deliveries.get_mut(&delivery.id).expect("a delivery is queued before it is tried");
                timers.replace(next_try(&queued.delivery), next_try(delivery));
                let was_backing_off = self.backing_off.remove(&(delivery.endpoint_id, delivery.id));
                queued.was_brought_forward |=
                    was_backing_off && delivery.attempts == queued.delivery.attempts;
                queued.delivery.clone_from(delivery);
                if queued.may_be_brought_forward() {
                    self.backing_off.insert((delivery.endpoint_id, delivery.id));
                }
            }
            WebhookEvent::Dispatched(dispatched) => self.dispatched = *dispatched,
        }
    }
}
