//! A provider that moves no money, for trying things out. Whoever has its secret can report any payment.

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::payments::{CloseCall, Closing, PayCallback, ProviderDown};
use tillroll_commands::refunds::{RefundCall, RefundResult};
use tillroll_commands::subscriptions::{Charge, ChargeCall};
use tillroll_events::{Currency, Money, Order, Provider};

use super::{BadNotice, Handover, PaymentProvider};
use crate::now;
use crate::standard_webhooks::Secret;

const LONGEST_ID: usize = 128;

pub struct Sandbox {
    pub secret: Secret,
    /// Of notices that name none.
    pub currency: Currency,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Notice {
    #[serde(rename = "type")]
    kind: Kind,
    order_id: String,
    buyer_id: String,
    transaction_id: String,
    amount: Money,
    currency: Option<Currency>,
}

#[derive(Deserialize, PartialEq)]
enum Kind {
    #[serde(rename = "payment.succeeded")]
    Succeeded,
    #[serde(rename = "payment.failed")]
    Failed,
}

impl Sandbox {
    fn understand(&self, body: &[u8]) -> Result<PayCallback, Refusal> {
        let notice =
            serde_json::from_slice(body).map_err(|error| Refusal::invalid("body", error.to_string()))?;
        let Notice { kind, order_id, buyer_id, transaction_id, amount, currency } = notice;
        for (field, id) in
            [("order_id", &order_id), ("buyer_id", &buyer_id), ("transaction_id", &transaction_id)]
        {
            if !(1..=LONGEST_ID).contains(&id.len()) || id.contains(char::is_control) {
                return Err(Refusal::invalid(
                    field,
                    format!("expected 1 to {LONGEST_ID} printable characters"),
                ));
            }
        }
        if !(Money::ZERO..=Money::LIMIT).contains(&amount) {
            return Err(Refusal::invalid("amount", format!("expected 0 to {}", Money::LIMIT)));
        }
        Ok(PayCallback {
            provider: Provider::Sandbox,
            order_id,
            openid: buyer_id,
            transaction_id,
            amount,
            currency: currency.unwrap_or(self.currency),
            succeeded: kind == Kind::Succeeded,
        })
    }
}

#[async_trait]
impl PaymentProvider for Sandbox {
    async fn start(&self, order: &Order, _: &str) -> Result<Handover, ProviderDown> {
        // What is signed is no JSON, so the signature cannot be passed off as a notice's.
        let signed = format!("pay {} {}", order.terms.price.amount_due, order.terms.price.currency);
        let expiry = (order.terms.expires_at.ms() / 1000).to_string();
        let signature = self.secret.signature(&order.id.to_string(), &expiry, signed.as_bytes());
        Ok(Handover { app_id: "sandbox".into(), signature, sdk: serde_json::json!({}) })
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<PayCallback, BadNotice> {
        self.secret.verify(headers, body, now()).map_err(BadNotice::Signature)?;
        self.understand(body).map_err(BadNotice::Content)
    }

    async fn close(&self, _: &CloseCall) -> Result<Closing, ProviderDown> {
        Ok(Closing::Closed)
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, ProviderDown> {
        Ok(RefundResult::Succeeded { provider_refund_id: format!("sandbox_{}", call.refund_id) })
    }

    /// Takes any mandate but one whose id starts with `declined`.
    async fn charge(&self, call: &ChargeCall) -> Result<Charge, ProviderDown> {
        if call.mandate.mandate_id.starts_with("declined") {
            return Ok(Charge::Declined);
        }
        Ok(Charge::Taken { transaction_id: format!("sandbox_{}_{}", call.order_id, call.attempt) })
    }
}
