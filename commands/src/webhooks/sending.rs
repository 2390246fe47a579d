//! One try at a delivery: reading its event from the log, posting it, and recording the result.

use std::sync::Arc;

use tillroll_events::{DeliveryBody, DeliveryStatus, Endpoint, EndpointId, Partition, WebhookDelivery};

use super::{DisableEndpoint, GetEndpoints, Parcel, RecordAttempt};
use crate::payments::ProviderDown;
use crate::{Caller, Refusal, Saga, World};

/// A receiver's way of saying that it wants no more.
const GONE: u16 = 410;

/// A public event, by the record that gives it.
#[derive(Debug, Clone)]
pub struct EventPointer {
    pub partition: Partition,
    pub offset: i64,
    pub event_id: String,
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

/// If the result is lost on the way, the delivery is tried again under the same id.
pub(crate) async fn deliver(world: &impl World, partitions: u16, parcel: Parcel) {
    let (id, attempts_before) = (parcel.delivery.id, parcel.delivery.attempts);
    if let Ok((status, result)) = attempt(world, partitions, parcel).await {
        let record = RecordAttempt { id, attempts_before, status, result };
        let _ = Saga::new(world, Caller::SYSTEM, None).ask(record).await;
    }
}

/// The delivery's new status and its `last_result`. A failure on our own side does not count as a try.
async fn attempt(
    world: &impl World,
    partitions: u16,
    parcel: Parcel,
) -> Result<(DeliveryStatus, String), Refusal> {
    let WebhookDelivery { id, endpoint_id, event_id, .. } = parcel.delivery;
    let body = match parcel.body {
        DeliveryBody::Copied(body) => Some(body),
        DeliveryBody::InLog { offset } => {
            world
                .read_event(&EventPointer { partition: id.route().partition(partitions), offset, event_id })
                .await?
        }
    };
    let Some(body) = body else { return Ok((DeliveryStatus::Failed, "its event is not in the log".into())) };
    let posted = post(world, endpoint_id, id.to_string(), body).await?;
    let status = match &posted {
        Ok(answer) if (200..300).contains(&answer.status) => DeliveryStatus::Delivered,
        Ok(answer) if answer.status == GONE => {
            let _ = Saga::new(world, Caller::SYSTEM, None).ask(DisableEndpoint { id: endpoint_id }).await;
            DeliveryStatus::Failed
        }
        Err(Unanswered::Disabled) => DeliveryStatus::Failed,
        Ok(_) | Err(Unanswered::NoEndpoint | Unanswered::Down(_)) => DeliveryStatus::Pending,
    };
    let result = posted
        .map_or_else(|unanswered| unanswered.to_string(), |answer| format!("it answered {}", answer.status));
    Ok((status, result))
}
