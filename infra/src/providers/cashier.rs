//! Tillroll's own format for notices, which the sandbox and an external cashier share.

use reqwest::header::HeaderMap;
use serde::Deserialize;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::orders::refunds::{RefundCallback, RefundResult};
use tillroll_events::{Currency, Order, Provider};

use super::fields::{Amount, Id, from_json, reason};
use super::{BadNotice, Notice, PaymentParameters};
use crate::now;
use crate::standard_webhooks::Secret;

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "type")]
    kind: Kind,
}

#[derive(Deserialize, PartialEq)]
enum Kind {
    #[serde(rename = "payment.succeeded")]
    PaymentSucceeded,
    #[serde(rename = "payment.failed")]
    PaymentFailed,
    #[serde(rename = "refund.succeeded")]
    RefundSucceeded,
    #[serde(rename = "refund.failed")]
    RefundFailed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PaymentNotice {
    #[serde(rename = "type")]
    kind: Kind,
    order_id: Id,
    buyer_id: Id,
    transaction_id: Id,
    amount: Amount,
    currency: Option<Currency>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RefundNotice {
    #[serde(rename = "type")]
    kind: Kind,
    order_id: Id,
    refund_id: Id,
    provider_refund_id: Id,
    amount: Amount,
    reason: Option<String>,
}

/// `currency` is the default for a notice that names none.
pub(super) fn read_notice(
    provider: Provider,
    secret: &Secret,
    currency: Currency,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Notice, BadNotice> {
    secret.verify(headers, body, now()).map_err(BadNotice::Signature)?;
    if let Kind::PaymentSucceeded | Kind::PaymentFailed = from_json::<Head>(body)?.kind {
        let notice: PaymentNotice = from_json(body)?;
        return Ok(Notice::Payment(PayCallback {
            provider,
            order_id: notice.order_id.0,
            openid: notice.buyer_id.0,
            transaction_id: notice.transaction_id.0,
            amount: notice.amount.0,
            currency: notice.currency.unwrap_or(currency),
            succeeded: notice.kind == Kind::PaymentSucceeded,
        }));
    }
    let notice: RefundNotice = from_json(body)?;
    let provider_refund_id = notice.provider_refund_id.0;
    let result = match notice.kind {
        Kind::RefundSucceeded => RefundResult::Succeeded { provider_refund_id },
        _ => RefundResult::Failed { provider_refund_id, reason: why(notice.reason) },
    };
    let (order_id, refund_id, cash) = (notice.order_id.0, notice.refund_id.0, Some(notice.amount.0));
    Ok(Notice::Refund(RefundCallback { provider, order_id, refund_id, cash, result }))
}

pub(super) fn why(given: Option<String>) -> String {
    reason(given.as_deref().unwrap_or("no reason was given"))
}

/// The payment parameters are signed, so that a cashier can trust the amount that the buyer's app presents.
pub(super) fn handover(provider: Provider, secret: &Secret, order: &Order) -> PaymentParameters {
    // The signed text is not JSON, so its signature cannot be reused for a notice.
    let signed = format!("pay {} {}", order.terms.price.amount_due, order.terms.price.currency);
    let expiry = (order.terms.expires_at.ms() / 1000).to_string();
    let signature = secret.signature(&order.id.to_string(), &expiry, signed.as_bytes());
    PaymentParameters { app_id: provider.to_string(), signature, sdk: serde_json::json!({}), reference: None }
}
