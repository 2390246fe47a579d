//! A marketplace's own cashier. Requests and notices both travel as Standard Webhooks.

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tillroll_commands::orders::payments::{CloseCall, Closing, PayCallback};
use tillroll_commands::orders::refunds::{RefundCall, RefundResult};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_commands::{CallFailed, Refusal};
use tillroll_events::{Currency, Provider};

use super::fields::{Amount, Id};
use super::{
    BadNotice, Notice, PaymentParameters, PaymentProvider, PaymentStart, ProviderClient, cashier, client,
};
use crate::standard_webhooks::Secret;

pub struct External {
    pub client: ProviderClient,
    pub secret: Secret,
    /// The currency of notices and responses that name none.
    pub currency: Currency,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum CloseAnswer {
    Closed,
    Paid { transaction_id: Id, amount: Amount, currency: Option<Currency> },
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum RefundAnswer {
    Succeeded { provider_refund_id: Id },
    Pending,
    Refused { reason: Option<String> },
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum ChargeAnswer {
    Paid { transaction_id: Id },
    Declined,
}

impl External {
    async fn ask<T: DeserializeOwned>(&self, id: &str, request: Value) -> Result<T, CallFailed> {
        let signed = self.secret.sign(self.client.post(), id, request.to_string());
        client::read(&client::send(signed).await?.require_success()?.body)
    }
}

#[async_trait]
impl PaymentProvider for External {
    async fn start(&self, start: &PaymentStart) -> Result<PaymentParameters, Refusal> {
        Ok(cashier::handover(Provider::External, &self.secret, start.order))
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<Notice, BadNotice> {
        cashier::read_notice(Provider::External, &self.secret, self.currency, headers, body)
    }

    async fn close(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        let request = json!({"type": "payment.close", "order_id": call.order_id, "buyer_id": call.buyer_id});
        Ok(match self.ask(&format!("close_{}", call.order_id), request).await? {
            CloseAnswer::Closed => Closing::Closed,
            CloseAnswer::Paid { transaction_id, amount, currency } => Closing::Paid(PayCallback {
                provider: Provider::External,
                order_id: call.order_id.to_string(),
                openid: call.buyer_id.to_string(),
                transaction_id: transaction_id.0,
                amount: amount.0,
                currency: currency.unwrap_or(self.currency),
                succeeded: true,
            }),
        })
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let request = json!({
            "type": "payment.refund", "order_id": call.order_id, "refund_id": call.refund_id,
            "transaction_id": call.transaction_id, "amount": call.cash, "currency": call.currency,
        });
        Ok(match self.ask(&call.refund_id.to_string(), request).await? {
            RefundAnswer::Succeeded { provider_refund_id: Id(provider_refund_id) } => {
                RefundResult::Succeeded { provider_refund_id }
            }
            RefundAnswer::Pending => RefundResult::Processing,
            RefundAnswer::Refused { reason } => RefundResult::Refused { reason: cashier::why(reason) },
        })
    }

    fn check_mandate(&self, _: &str) -> Result<(), Refusal> {
        Ok(())
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, CallFailed> {
        let request = json!({
            "type": "mandate.charge", "order_id": call.order_id, "buyer_id": call.buyer_id,
            "mandate_id": call.mandate.mandate_id, "amount": call.amount, "currency": call.currency,
        });
        Ok(match self.ask(&format!("charge_{}_{}", call.order_id, call.attempt), request).await? {
            ChargeAnswer::Paid { transaction_id: Id(transaction_id) } => Charge::Taken { transaction_id },
            ChargeAnswer::Declined => Charge::Declined,
        })
    }
}
