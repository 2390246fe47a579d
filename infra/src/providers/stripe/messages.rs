//! Stripe's objects, and their translation to Tillroll's types.

use serde::Deserialize;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::orders::refunds::{RefundCallback, RefundResult};
use tillroll_events::{Currency, Money, Provider};

use crate::providers::fields::{Amount, Id, reason};

/// Stripe counts two currencies in hundredths although they have no minor unit.
fn scale(currency: Currency) -> i64 {
    if matches!(currency.as_str(), "ISK" | "UGX") { 100 } else { 1 }
}

pub(super) fn stripe_amount(amount: Money, currency: Currency) -> String {
    (amount.0 * scale(currency)).to_string()
}

fn our_amount(amount: Amount, currency: Currency) -> Money {
    Money(amount.0.0 / scale(currency))
}

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub livemode: bool,
    /// Given on the events of a connected account.
    pub account: Option<Id>,
    #[serde(default)]
    pub data: EventData,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EventData {
    pub object: serde_json::Value,
}

#[derive(Default, Deserialize)]
pub(super) struct ErrorBody {
    pub error: Error,
}

#[derive(Default, Deserialize)]
pub(super) struct Error {
    #[serde(rename = "type")]
    pub kind: String,
    pub code: Option<String>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Page {
    pub data: Vec<serde_json::Value>,
    pub has_more: bool,
}

#[derive(Default, Deserialize)]
struct Metadata {
    order_id: Option<Id>,
    buyer_id: Option<Id>,
    refund_id: Option<Id>,
}

#[derive(Deserialize)]
pub(super) struct Intent {
    pub id: Id,
    pub status: String,
    pub client_secret: Option<String>,
    amount_received: Amount,
    currency: Currency,
    customer: Option<Id>,
    metadata: Option<Metadata>,
}

impl Intent {
    /// Returns `None` if the payment names no order, as with the account's other payments.
    pub(super) fn into_notice(self) -> Option<PayCallback> {
        let metadata = self.metadata?;
        Some(PayCallback {
            provider: Provider::Stripe,
            order_id: metadata.order_id?.0,
            openid: metadata.buyer_id.or(self.customer).map(|id| id.0).unwrap_or_default(),
            transaction_id: self.id.0,
            amount: our_amount(self.amount_received, self.currency),
            currency: self.currency,
            succeeded: self.status == "succeeded",
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Refund {
    id: Id,
    status: Option<String>,
    failure_reason: Option<String>,
    amount: Amount,
    currency: Currency,
    payment_intent: Option<Id>,
    metadata: Option<Metadata>,
}

impl Refund {
    pub(super) fn result(&self) -> RefundResult {
        let provider_refund_id = self.id.0.clone();
        match self.status.as_deref() {
            Some("succeeded") => RefundResult::Succeeded { provider_refund_id },
            Some(status @ ("failed" | "canceled")) => {
                let reason = reason(self.failure_reason.as_deref().unwrap_or(status));
                RefundResult::Failed { provider_refund_id, reason }
            }
            _ => RefundResult::Processing,
        }
    }

    /// A refund made in Stripe's dashboard names no order, so it is identified by Stripe's own ids.
    pub(super) fn into_notice(self) -> Option<RefundCallback> {
        let result = Some(self.result()).filter(|result| *result != RefundResult::Processing)?;
        let metadata = self.metadata.unwrap_or_default();
        Some(RefundCallback {
            provider: Provider::Stripe,
            order_id: metadata.order_id.or(self.payment_intent)?.0,
            refund_id: metadata.refund_id.unwrap_or(self.id).0,
            cash: Some(our_amount(self.amount, self.currency)),
            result,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kronur_go_to_stripe_in_hundredths_and_yen_do_not() {
        for (code, sent) in [("ISK", 50_000), ("JPY", 500), ("USD", 500)] {
            let currency = code.parse().unwrap();
            assert_eq!(stripe_amount(Money(500), currency), sent.to_string());
            assert_eq!(our_amount(Amount(Money(sent)), currency), Money(500));
        }
    }
}
