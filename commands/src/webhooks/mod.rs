//! Outgoing webhooks: endpoints, and the deliveries that are owed to them.

mod deliveries;
mod endpoints;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{
    DeliveryBody, DeliveryId, Dispatched, Endpoint, EndpointId, Settled, Timestamp, WebhookDelivery,
    WebhookEvent,
};

pub use self::deliveries::{GetDelivery, GetDispatched, NewDelivery, QueueDeliveries, Redeliver};
pub(crate) use self::deliveries::{RecordAttempt, wait_after};
pub(crate) use self::endpoints::{AddEndpoint, CountPartitions, EnableEndpoint};
pub use self::endpoints::{DisableEndpoint, GetEndpoints, add_endpoint, enable_endpoint};
pub use self::sending::{EventPointer, HookAnswer, HookCall};
pub(crate) use self::sending::{deliver, post};
use crate::agenda::{Agenda, Chore};

/// A shorter wait passes soon enough by itself.
const FEWEST_TRIES_TO_CUT_A_WAIT: u32 = 3;

/// A delivery, and where to find its body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Parcel {
    delivery: WebhookDelivery,
    body: DeliveryBody,
    /// Whether it has been tried ahead of its time.
    was_brought_forward: bool,
}

impl Parcel {
    /// Its endpoint, and its rank among those that wait for it. Going in the log's order makes the fewest reads.
    pub(crate) fn place_in_line(&self) -> (EndpointId, i64) {
        let offset = match self.body {
            DeliveryBody::InLog { offset } => offset,
            DeliveryBody::Copied(_) => 0,
        };
        (self.delivery.endpoint_id, offset)
    }

    /// Only once, or an event that the endpoint always fails on would use up its tries in seconds.
    fn may_be_brought_forward(&self) -> bool {
        self.delivery.next_attempt_at.is_some()
            && self.delivery.attempts >= FEWEST_TRIES_TO_CUT_A_WAIT
            && !self.was_brought_forward
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Webhooks {
    endpoints: BTreeMap<EndpointId, Endpoint>,
    parcels: BTreeMap<DeliveryId, Parcel>,
    /// The deliveries that need wait no longer once their endpoint takes another.
    backing_off: BTreeSet<(EndpointId, DeliveryId)>,
    dispatched: Dispatched,
}

impl Webhooks {
    /// The parcel, if its try after that many is still to be made.
    pub(crate) fn to_send(&self, id: DeliveryId, attempts: u32) -> Option<&Parcel> {
        self.parcels.get(&id).filter(|parcel| {
            parcel.delivery.next_attempt_at.is_some() && parcel.delivery.attempts == attempts
        })
    }

    /// Oldest first.
    fn backing_off_from(&self, endpoint_id: EndpointId) -> impl Iterator<Item = &WebhookDelivery> {
        let onwards = self.backing_off.range((endpoint_id, DeliveryId::first_born_at(Timestamp::MIN))..);
        onwards.take_while(move |(to, _)| *to == endpoint_id).map(|(_, id)| &self.parcels[id].delivery)
    }

    pub(crate) fn evict(&mut self, born_before: Timestamp) -> Vec<Settled> {
        let old = ..DeliveryId::first_born_at(born_before);
        let finished = self.parcels.extract_if(old, |_, parcel| parcel.delivery.next_attempt_at.is_none());
        finished.map(|(_, Parcel { delivery, body, .. })| Settled::Delivery { delivery, body }).collect()
    }

    pub(crate) fn has_delivery(&self, id: DeliveryId) -> bool {
        self.parcels.contains_key(&id)
    }

    pub(crate) fn recall(&mut self, delivery: &WebhookDelivery, body: &DeliveryBody) {
        let parcel = Parcel { delivery: delivery.clone(), body: body.clone(), was_brought_forward: false };
        self.parcels.insert(delivery.id, parcel);
    }

    pub(crate) fn remove(&mut self, id: DeliveryId) {
        self.parcels.remove(&id);
    }

    pub(crate) fn apply(&mut self, event: &WebhookEvent, agenda: &mut Agenda) {
        let next_try =
            |of: &WebhookDelivery| Some((of.next_attempt_at?, Chore::SendWebhook(of.id, of.attempts)));
        match event {
            WebhookEvent::EndpointSaved(endpoint) => _ = self.endpoints.insert(endpoint.id, endpoint.clone()),
            WebhookEvent::Queued { delivery, body } => {
                agenda.replace(None, next_try(delivery));
                self.recall(delivery, body);
            }
            WebhookEvent::Updated(delivery) => {
                let parcel =
                    self.parcels.get_mut(&delivery.id).expect("a delivery is queued before it is tried");
                agenda.replace(next_try(&parcel.delivery), next_try(delivery));
                let was_backing_off = self.backing_off.remove(&(delivery.endpoint_id, delivery.id));
                parcel.was_brought_forward |=
                    was_backing_off && delivery.attempts == parcel.delivery.attempts;
                parcel.delivery.clone_from(delivery);
                if parcel.may_be_brought_forward() {
                    self.backing_off.insert((delivery.endpoint_id, delivery.id));
                }
            }
            WebhookEvent::Dispatched(dispatched) => self.dispatched = *dispatched,
        }
    }
}
