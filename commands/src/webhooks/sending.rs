//! One attempt at a delivery: read its event from the log, post it, and record the result.

use std::sync::Arc;

use tillroll_events::{DeliveryBody, DeliveryStatus, Endpoint, EndpointId, Partition, WebhookDelivery};

use super::{DisableEndpoint, GetEndpoints, QueuedDelivery, RecordAttempt};
use crate::{CallFailed, Caller, Refusal, Saga, World};

/// The status by which a receiver asks for no more webhooks.
const GONE: u16 = 410;

/// Reads events and posts them. The server has one implementation, and the simulator another.
pub trait WebhookClient: Sync {
    /// Returns a public event as JSON, or `None` if that record gives no such event. An error is worth a retry.
    fn read_event(
        &self,
        event: &EventPointer,
    ) -> impl Future<Output = Result<Option<Arc<str>>, Refusal>> + Send;

    fn post_webhook(
        &self,
        call: &WebhookRequest,
    ) -> impl Future<Output = Result<WebhookResponse, CallFailed>> + Send;
}

/// Locates a public event by the log record that produces it.
#[derive(Debug, Clone)]
pub struct EventPointer {
    pub partition: Partition,
    pub offset: i64,
    pub event_id: String,
}

/// One POST, to be signed as the Standard Webhooks specification says.
#[derive(Clone)]
pub struct WebhookRequest {
    pub endpoint: Endpoint,
    /// The `webhook-id`.
    pub id: String,
    pub body: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct WebhookResponse {
    pub status: u16,
    /// The first few kilobytes of the response.
    pub body: Vec<u8>,
}

impl WebhookResponse {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// Why a POST got no answer.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("its endpoint is disabled")]
    Disabled,
    /// This is worth a retry, because a deposed owner may lack the latest endpoints.
    #[error("its endpoint was not found")]
    NoEndpoint,
    #[error(transparent)]
    Down(CallFailed),
}

/// Posts a signed body. The outer error means that the endpoint could not be looked up, so nothing was sent.
pub(crate) async fn post(
    world: &(impl World + WebhookClient),
    id: EndpointId,
    webhook_id: String,
    body: Arc<str>,
) -> Result<Result<WebhookResponse, Unanswered>, Refusal> {
    let found = Saga::new(world, Caller::SYSTEM, None).query(GetEndpoints { only: Some(id) }).await?;
    Ok(match found.into_iter().next() {
        Some(endpoint) if endpoint.disabled => Err(Unanswered::Disabled),
        Some(endpoint) => world
            .post_webhook(&WebhookRequest { endpoint, id: webhook_id, body })
            .await
            .map_err(Unanswered::Down),
        None => Err(Unanswered::NoEndpoint),
    })
}

/// One attempt at a delivery.
#[derive(Debug)]
pub(crate) struct DeliveryCall {
    pub(super) partitions: u16,
    pub(super) queued: QueuedDelivery,
}

impl DeliveryCall {
    /// If the result is lost on its way to the owner, the delivery is tried again under the same id.
    pub(crate) async fn make(self, world: &(impl World + WebhookClient)) {
        let (id, attempts_before) = (self.queued.delivery.id, self.queued.delivery.attempts);
        if let Ok((status, result)) = attempt(world, self.partitions, self.queued).await {
            let record = RecordAttempt { id, attempts_before, status, result };
            let _ = Saga::new(world, Caller::SYSTEM, None).send(record).await;
        }
    }
}

/// Returns the delivery's new status and its `last_result`. A failure on our own side does not count as an attempt.
async fn attempt(
    world: &(impl World + WebhookClient),
    partitions: u16,
    queued: QueuedDelivery,
) -> Result<(DeliveryStatus, String), Refusal> {
    let WebhookDelivery { id, endpoint_id, event_id, .. } = queued.delivery;
    let body = match queued.body {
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
        Ok(answer) if answer.is_success() => DeliveryStatus::Delivered,
        Ok(answer) if answer.status == GONE => {
            let _ = Saga::new(world, Caller::SYSTEM, None).send(DisableEndpoint { id: endpoint_id }).await;
            DeliveryStatus::Failed
        }
        Err(Unanswered::Disabled) => DeliveryStatus::Failed,
        Ok(_) | Err(Unanswered::NoEndpoint | Unanswered::Down(_)) => DeliveryStatus::Pending,
    };
    let result = posted
        .map_or_else(|unanswered| unanswered.to_string(), |answer| format!("it answered {}", answer.status));
    Ok((status, result))
}
