//! Webhook deliveries, written by the partition of their event. Endpoints hold secrets, and have no table.

use tillroll_events::{DeliveryId, DeliveryStatus, EndpointId, Timestamp, WebhookDelivery, WebhookEvent};

use crate::sql::{Rows, table};

table! {
    webhook_deliveries {
        key {
            id: DeliveryId,
        }
        columns {
            endpoint_id: EndpointId,
            event_id: String,
            event_type: String,
            status: DeliveryStatus,
            attempts: u32,
            next_attempt_at: Option<Timestamp>,
            last_result: Option<String>,
        }
        indexes {
            (endpoint_id, id),
            (status, id),
        }
    }
}

pub(super) fn project(rows: &mut Rows, event: &WebhookEvent) {
    let (WebhookEvent::Queued { delivery, .. } | WebhookEvent::Updated(delivery)) = event else { return };
    let WebhookDelivery {
        id,
        endpoint_id,
        event_id,
        event_type,
        status,
        attempts,
        next_attempt_at,
        last_result,
    } = delivery.clone();
    rows.put(webhook_deliveries::Row {
        id,
        endpoint_id,
        event_id,
        event_type,
        status,
        attempts,
        next_attempt_at,
        last_result,
    });
}

impl From<webhook_deliveries::Row> for WebhookDelivery {
    fn from(row: webhook_deliveries::Row) -> Self {
        let webhook_deliveries::Row {
            id,
            endpoint_id,
            event_id,
            event_type,
            status,
            attempts,
            next_attempt_at,
            last_result,
        } = row;
        Self { id, endpoint_id, event_id, event_type, status, attempts, next_attempt_at, last_result }
    }
}
