//! Outgoing webhooks: endpoints, and the deliveries that are owed to them.

mod deliveries;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    DeliveryId, Dispatched, Endpoint, EndpointId, Route, Settled, Timestamp, WebhookDelivery, WebhookEvent,
};

pub use self::deliveries::{GetDelivery, GetDispatched, NewDelivery, QueueDeliveries, Redeliver};
pub(crate) use self::deliveries::{RecordAttempt, deliver};
use crate::agenda::{Agenda, Chore};
use crate::payments::ProviderDown;
use crate::{Caller, Command, Context, Decision, Refusal, Saga, Shop, World};

const MOST_ENDPOINTS: usize = 1_000;

/// A delivery and its body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Parcel {
    delivery: WebhookDelivery,
    body: Arc<str>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Webhooks {
    endpoints: BTreeMap<EndpointId, Endpoint>,
    parcels: BTreeMap<DeliveryId, Parcel>,
    dispatched: Dispatched,
}

impl Webhooks {
    /// The parcel, if its try after that many is still to be made.
    pub(crate) fn to_send(&self, id: DeliveryId, attempts: u32) -> Option<&Parcel> {
        self.parcels.get(&id).filter(|parcel| {
            parcel.delivery.next_attempt_at.is_some() && parcel.delivery.attempts == attempts
        })
    }

    pub(crate) fn evict(&mut self, born_before: Timestamp) -> Vec<Settled> {
        let old = ..DeliveryId::first_born_at(born_before);
        let finished = self.parcels.extract_if(old, |_, parcel| parcel.delivery.next_attempt_at.is_none());
        finished.map(|(_, Parcel { delivery, body })| Settled::Delivery { delivery, body }).collect()
    }

    pub(crate) fn has_delivery(&self, id: DeliveryId) -> bool {
        self.parcels.contains_key(&id)
    }

    pub(crate) fn recall(&mut self, delivery: &WebhookDelivery, body: &Arc<str>) {
        self.parcels.insert(delivery.id, Parcel { delivery: delivery.clone(), body: body.clone() });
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
                parcel.delivery.clone_from(delivery);
            }
            WebhookEvent::Dispatched(dispatched) => self.dispatched = *dispatched,
        }
    }
}

/// One signed POST, as Standard Webhooks has it.
#[derive(Clone)]
pub struct HookCall {
    pub endpoint: Endpoint,
    /// The `webhook-id`.
    pub id: String,
    pub body: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct HookAnswer {
    pub status: u16,
    /// Its first few kilobytes.
    pub body: Vec<u8>,
}

/// Why a POST got no answer.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("its endpoint is disabled")]
    Disabled,
    /// Not for good, because a deposed owner has not heard of the latest endpoints.
    #[error("its endpoint was not found")]
    NoEndpoint,
    #[error(transparent)]
    Down(ProviderDown),
}

/// The outer error is our own: the endpoint could not be looked up, so nothing was tried.
pub(crate) async fn post(
    world: &impl World,
    id: EndpointId,
    webhook_id: String,
    body: Arc<str>,
) -> Result<Result<HookAnswer, Unanswered>, Refusal> {
    let found = Saga::new(world, Caller::SYSTEM, None).ask(GetEndpoints { only: Some(id) }).await?;
    Ok(match found.into_iter().next() {
        Some(endpoint) if endpoint.disabled => Err(Unanswered::Disabled),
        Some(endpoint) => {
            world.post_webhook(&HookCall { endpoint, id: webhook_id, body }).await.map_err(Unanswered::Down)
        }
        None => Err(Unanswered::NoEndpoint),
    })
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AddEndpoint {
    pub url: String,
    pub event_types: Vec<String>,
    pub secret: String,
}

impl Command for AddEndpoint {
    type Reply = Endpoint;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Endpoint>, Refusal> {
        if shop.webhooks.endpoints.values().filter(|endpoint| !endpoint.disabled).count() >= MOST_ENDPOINTS {
            return Err(Refusal::LimitExceeded {
                reason: format!("A shop can have {MOST_ENDPOINTS} webhook endpoints."),
            });
        }
        let Self { url, event_types, secret } = self;
        let endpoint = Endpoint {
            id: context.mint(Route::CONTROL),
            url,
            event_types,
            secret,
            disabled: false,
            since: context.now,
        };
        Ok(Decision::record(vec![WebhookEvent::EndpointSaved(endpoint.clone()).into()], endpoint))
    }
}

/// Oldest first, disabled ones included.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetEndpoints {
    pub only: Option<EndpointId>,
}

impl Command for GetEndpoints {
    type Reply = Vec<Endpoint>;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let wanted =
            shop.webhooks.endpoints.values().filter(|endpoint| self.only.is_none_or(|id| id == endpoint.id));
        Ok(Decision::answer(wanted.cloned().collect()))
    }
}

/// Disables an endpoint, or enables it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SwitchEndpoint {
    pub id: EndpointId,
    pub disabled: bool,
}

impl Command for SwitchEndpoint {
    type Reply = Endpoint;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Endpoint>, Refusal> {
        let old = shop
            .webhooks
            .endpoints
            .get(&self.id)
            .ok_or_else(|| Refusal::not_found("webhook endpoint", self.id))?;
        let since = if old.disabled && !self.disabled { context.now } else { old.since };
        let endpoint = Endpoint { disabled: self.disabled, since, ..old.clone() };
        let events = if endpoint == *old {
            vec![]
        } else {
            vec![WebhookEvent::EndpointSaved(endpoint.clone()).into()]
        };
        Ok(Decision::record(events, endpoint))
    }
}
