//! A delivery's life. Its progress is in the log, so no restart or rebuild sends a finished one again.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    DeliveryId, DeliveryStatus, Dispatched, EndpointId, Event, Partition, Route, SettledId, WebhookDelivery,
    WebhookEvent,
};

use super::{Parcel, SwitchEndpoint, Unanswered, post};
use crate::{Caller, Command, Context, Decision, Refusal, Saga, Shop, World};

/// The waits between tries, which add up to about three days.
const RETRY_SECONDS: [u64; 11] = [1, 5, 30, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400];
/// A receiver's way of saying that it wants no more.
const GONE: u16 = 410;

/// How far the partition's events have been queued.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetDispatched {
    pub partition: Partition,
}

impl Command for GetDispatched {
    type Reply = Dispatched;

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Dispatched>, Refusal> {
        Ok(Decision::answer(shop.webhooks.dispatched))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NewDelivery {
    pub endpoint_id: EndpointId,
    pub event_id: String,
    pub event_type: String,
    pub body: Arc<str>,
}

/// Queues what a dispatcher found between two places, and answers how far the partition then is. A
/// dispatcher that started from anywhere else changes nothing, so no event is queued twice.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueueDeliveries {
    pub partition: Partition,
    pub from: Dispatched,
    pub to: Dispatched,
    pub deliveries: Vec<NewDelivery>,
}

impl Command for QueueDeliveries {
    type Reply = Dispatched;

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Dispatched>, Refusal> {
        if self.from != shop.webhooks.dispatched {
            return Ok(Decision::answer(shop.webhooks.dispatched));
        }
        let route = self.route();
        let queue = |NewDelivery { endpoint_id, event_id, event_type, body }| {
            let delivery = WebhookDelivery {
                id: context.mint(route),
                endpoint_id,
                event_id,
                event_type,
                status: DeliveryStatus::Pending,
                attempts: 0,
                next_attempt_at: Some(context.now),
                last_result: None,
            };
            WebhookEvent::Queued { delivery, body }
        };
        let events = self.deliveries.into_iter().map(queue).chain([WebhookEvent::Dispatched(self.to)]);
        Ok(Decision::record(events.map(Event::from).collect(), self.to))
    }
}

/// If the result is lost on the way, the delivery is tried again under the same id.
pub(crate) async fn deliver(world: &impl World, parcel: Parcel) {
    let Parcel { delivery: WebhookDelivery { id, endpoint_id, attempts, .. }, body } = parcel;
    let Ok(posted) = post(world, endpoint_id, id.to_string(), body).await else { return };
    let mut saga = Saga::new(world, Caller::SYSTEM, None);
    let status = match &posted {
        Ok(answer) if (200..300).contains(&answer.status) => DeliveryStatus::Delivered,
        Ok(answer) if answer.status == GONE => {
            let _ = saga.ask(SwitchEndpoint { id: endpoint_id, disabled: true }).await;
            DeliveryStatus::Failed
        }
        Err(Unanswered::Disabled) => DeliveryStatus::Failed,
        Ok(_) | Err(Unanswered::NoEndpoint | Unanswered::Down(_)) => DeliveryStatus::Pending,
    };
    let result = posted
        .map_or_else(|unanswered| unanswered.to_string(), |answer| format!("it answered {}", answer.status));
    let _ = saga.ask(RecordAttempt { id, attempts_before: attempts, status, result }).await;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordAttempt {
    id: DeliveryId,
    attempts_before: u32,
    /// Pending if it is worth another try.
    status: DeliveryStatus,
    result: String,
}

impl Command for RecordAttempt {
    type Reply = ();

    fn route(&self) -> Route {
        self.id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Some(parcel) = shop.webhooks.to_send(self.id, self.attempts_before) else {
            return Ok(Decision::answer(()));
        };
        let (status, next_attempt_at) = match (self.status, RETRY_SECONDS.get(self.attempts_before as usize))
        {
            (DeliveryStatus::Pending, Some(wait)) => {
                (self.status, Some(context.now + Duration::from_secs(*wait)))
            }
            (DeliveryStatus::Pending, None) => (DeliveryStatus::Failed, None),
            (status, _) => (status, None),
        };
        let (attempts, last_result) = (self.attempts_before + 1, Some(self.result));
        let delivery =
            WebhookDelivery { status, attempts, next_attempt_at, last_result, ..parcel.delivery.clone() };
        Ok(Decision::record(vec![WebhookEvent::Updated(delivery).into()], ()))
    }
}

fn find(shop: &Shop, id: DeliveryId) -> Result<&WebhookDelivery, Refusal> {
    shop.webhooks
        .parcels
        .get(&id)
        .map(|parcel| &parcel.delivery)
        .ok_or_else(|| Refusal::not_found("webhook delivery", id))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetDelivery {
    pub id: DeliveryId,
}

impl Command for GetDelivery {
    type Reply = WebhookDelivery;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.id.into()]
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<WebhookDelivery>, Refusal> {
        find(shop, self.id).cloned().map(Decision::answer)
    }
}

/// Sends it again now, under the same id, whatever became of it before.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Redeliver {
    pub id: DeliveryId,
}

impl Command for Redeliver {
    type Reply = WebhookDelivery;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.id.into()]
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<WebhookDelivery>, Refusal> {
        let (status, next_attempt_at) = (DeliveryStatus::Pending, Some(context.now));
        let delivery = WebhookDelivery { status, next_attempt_at, ..find(shop, self.id)?.clone() };
        Ok(Decision::record(vec![WebhookEvent::Updated(delivery.clone()).into()], delivery))
    }
}
