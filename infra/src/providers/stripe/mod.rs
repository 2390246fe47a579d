//! Stripe's PaymentIntents. Stripe forgets an idempotency key after a day, so existing charges and refunds are listed
//! before any money is moved.

mod keys;
mod messages;

use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::json;
use tillroll_commands::orders::payments::{CloseCall, Closing, RecordUnmatchedPayment};
use tillroll_commands::orders::refunds::{RefundCall, RefundResult};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_commands::{CallFailed, Refusal};
use tillroll_events::{BuyerId, Currency, Money, OrderId, ProductKind};

pub use self::keys::{StripeKey, WebhookSecrets};
use self::messages::{ErrorBody, Event, Intent, Page, Refund, stripe_amount};
use super::client::{self, Failure};
use super::fields::{from_json, from_value, reason};
use super::{
    BadNotice, Notice, PaymentParameters, PaymentProvider, PaymentStart, ProviderClient, close_if_open,
    description,
};
use crate::now;

const API_VERSION: &str = "2026-12-16.endive";
const INTENTS: &str = "/v1/payment_intents";
const REFUNDS: &str = "/v1/refunds";
/// Far more than Stripe's clock and ours can differ by.
const MAX_CLOCK_SKEW: Duration = Duration::from_hours(24);

type Form = Vec<(&'static str, String)>;

pub struct Stripe {
    pub client: ProviderClient,
    pub secret_key: StripeKey,
    pub webhook_secrets: WebhookSecrets,
    /// This key is only passed on to the buyer's app.
    pub publishable_key: Option<String>,
}

fn is_plain(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_customer(id: &str) -> bool {
    id.starts_with("cus_") && is_plain(id)
}

/// Splits a mandate id into a customer and one of their saved payment methods.
fn mandate_parts(mandate_id: &str) -> Result<(&str, &str), Refusal> {
    let parts =
        mandate_id.split_once('/').filter(|(customer, method)| is_customer(customer) && is_plain(method));
    parts.ok_or_else(|| {
        Refusal::invalid("mandate_id", "expected a customer and a payment method, as cus_…/pm_…")
    })
}

fn intent_for(order_id: OrderId, buyer_id: &BuyerId, amount: Money, currency: Currency) -> Form {
    vec![
        ("amount", stripe_amount(amount, currency)),
        ("currency", currency.as_str().to_ascii_lowercase()),
        ("description", description(order_id)),
        ("metadata[order_id]", order_id.to_string()),
        ("metadata[buyer_id]", buyer_id.to_string()),
    ]
}

fn closing_status(intent: Intent) -> Result<Closing, CallFailed> {
    match intent.status.as_str() {
        "succeeded" => {
            intent.into_notice().map(Closing::Paid).ok_or(CallFailed("it has lost its metadata".into()))
        }
        "canceled" => Ok(Closing::Closed),
        _ => Ok(Closing::Open),
    }
}

fn still_processing() -> CallFailed {
    CallFailed("the charge is still processing".into())
}

impl Stripe {
    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let answer =
            client::send(request.bearer_auth(&self.secret_key.0).header("stripe-version", API_VERSION))
                .await?;
        if answer.status.is_success() {
            return Ok(client::read(&answer.body)?);
        }
        let (status, ErrorBody { error }) =
            (answer.status.as_u16(), from_json(&answer.body).unwrap_or_default());
        let should_retry = answer.headers.get("stripe-should-retry").is_some_and(|advice| advice == "true");
        let is_final = matches!(status, 400 | 402 | 404)
            && matches!(error.kind.as_str(), "card_error" | "invalid_request_error")
            && !should_retry;
        let code = error.code.unwrap_or(error.kind);
        // The message of a 401 or a 403 quotes part of the key.
        let message = error.message.filter(|_| !matches!(status, 401 | 403)).unwrap_or_default();
        let reason = reason(&format!("{status} {code} {message}"));
        Err(if is_final { Failure::Refused { code, reason } } else { Failure::Unknown(CallFailed(reason)) })
    }

    async fn create<T: DeserializeOwned>(&self, path: &str, key: &str, form: &Form) -> Result<T, Failure> {
        self.call(self.client.request(Method::POST, path).header("idempotency-key", key).form(form)).await
    }

    /// Returns the objects of a list that have this value in their metadata. Unlike Stripe's search, a list never lags.
    async fn list_by_metadata<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: &Form,
        (tag, value): (&str, String),
    ) -> Result<Vec<T>, Failure> {
        let (mut found, mut after) = (Vec::new(), None);
        loop {
            let paging = [("limit", Some("100")), ("starting_after", after.as_deref())];
            let page: Page =
                self.call(self.client.request(Method::GET, path).query(filter).query(&paging)).await?;
            after = page.data.last().and_then(|last| last["id"].as_str()).map(String::from);
            for object in page.data.into_iter().filter(|object| object["metadata"][tag] == value) {
                found.push(from_value(object).map_err(client::unreadable)?);
            }
            if !page.has_more || after.is_none() {
                return Ok(found);
            }
        }
    }

    /// Returns the off-session charge to this customer that paid for the order, if any. Fails while one is still
    /// processing.
    async fn find_charge(&self, customer: &str, order_id: OrderId) -> Result<Option<Intent>, CallFailed> {
        let since = (order_id.created_at() - MAX_CLOCK_SKEW).ms() / 1000;
        let filter = vec![("customer", customer.into()), ("created[gte]", since.to_string())];
        let intents: Vec<Intent> =
            match self.list_by_metadata(INTENTS, &filter, ("renewal", order_id.to_string())).await {
                Err(failure) if failure.is("resource_missing") => Vec::new(),
                found => found?,
            };
        if intents.iter().any(|intent| intent.status == "processing") {
            return Err(still_processing());
        }
        Ok(intents.into_iter().find(|intent| intent.status == "succeeded"))
    }
}

#[async_trait]
impl PaymentProvider for Stripe {
    async fn start(&self, start: &PaymentStart) -> Result<PaymentParameters, Refusal> {
        let (order, price) = (start.order, &start.order.terms.price);
        let mut form = intent_for(order.id, &order.buyer_id, price.amount_due, price.currency);
        if let Some(customer) = start.payer_id {
            if !is_customer(customer) {
                return Err(Refusal::invalid(
                    "payer_id",
                    "expected a Stripe customer's id, which starts with cus_",
                ));
            }
            form.push(("customer", customer.into()));
            if price.lines.iter().any(|line| line.kind == ProductKind::Subscription) {
                form.push(("setup_future_usage", "off_session".into()));
            }
        }
        let key = format!("start_{}_{}", order.id, start.payer_id.unwrap_or_default());
        let intent: Intent =
            self.create(INTENTS, &key, &form).await.map_err(|failure| failure.at_start("Stripe"))?;
        Ok(PaymentParameters {
            app_id: self.publishable_key.clone().unwrap_or_default(),
            sdk: json!({"client_secret": intent.client_secret, "publishable_key": self.publishable_key}),
            signature: intent.client_secret.unwrap_or_default(),
            reference: Some(intent.id.0),
        })
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<Notice, BadNotice> {
        self.webhook_secrets.verify(headers, body, now()).map_err(BadNotice::Signature)?;
        let Event { kind, livemode, account, data } = from_json(body)?;
        let other_mode =
            (livemode != self.secret_key.is_live()).then_some(if livemode { "live" } else { "test" });
        let stranger =
            account.map(|id| format!("account {}", id.0)).or(other_mode.map(|mode| format!("{mode} mode")));
        let notice = match (kind.as_str(), stranger) {
            ("payment_intent.succeeded", Some(payee)) => from_value::<Intent>(data.object)?
                .into_notice()
                .map(|notice| Notice::UnmatchedPayment(RecordUnmatchedPayment { notice, payee })),
            ("payment_intent.succeeded" | "payment_intent.payment_failed", None) => {
                from_value::<Intent>(data.object)?.into_notice().map(Notice::Payment)
            }
            ("refund.created" | "refund.updated" | "refund.failed", None) => {
                from_value::<Refund>(data.object)?.into_notice().map(Notice::Refund)
            }
            _ => None,
        };
        Ok(notice.unwrap_or(Notice::Other))
    }

    async fn close(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        if let Some(Ok((customer, _))) = call.attempt.mandate_id.as_deref().map(mandate_parts) {
            // Nobody was given a declined charge's client secret, so none can be paid later.
            return self
                .find_charge(customer, call.order_id)
                .await?
                .map_or(Ok(Closing::Closed), closing_status);
        }
        let Some(id) = &call.attempt.reference else { return Ok(Closing::Closed) };
        let path = format!("{INTENTS}/{id}");
        let query = || async { closing_status(self.call(self.client.request(Method::GET, &path)).await?) };
        let cancel = async {
            self.call::<Intent>(
                self.client.request(Method::POST, &format!("{path}/cancel")).form(&Form::new()),
            )
            .await?;
            Ok(())
        };
        close_if_open(query().await?, cancel, query()).await
    }

    /// A failed refund is not sent again, because the same card would fail it again.
    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let mut form = vec![("payment_intent", call.transaction_id.clone())];
        let id = call.refund_id.to_string();
        if let Some(earlier) =
            self.list_by_metadata::<Refund>(REFUNDS, &form, ("refund_id", id.clone())).await?.pop()
        {
            return Ok(earlier.result());
        }
        form.extend([
            ("amount", stripe_amount(call.cash, call.currency)),
            ("metadata[order_id]", call.order_id.clone()),
            ("metadata[refund_id]", id.clone()),
        ]);
        match self.create::<Refund>(REFUNDS, &id, &form).await {
            Err(Failure::Refused { reason, .. }) => Ok(RefundResult::Refused { reason }),
            refund => Ok(refund?.result()),
        }
    }

    fn check_mandate(&self, mandate_id: &str) -> Result<(), Refusal> {
        mandate_parts(mandate_id).map(drop)
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, CallFailed> {
        let Ok((customer, method)) = mandate_parts(&call.mandate.mandate_id) else {
            return Ok(Charge::Declined);
        };
        if let Some(earlier) = self.find_charge(customer, call.order_id).await? {
            return Ok(Charge::Taken { transaction_id: earlier.id.0 });
        }
        let mut form = intent_for(call.order_id, &call.buyer_id, call.amount, call.currency);
        let unattended = [
            ("customer", customer),
            ("payment_method", method),
            ("off_session", "true"),
            ("confirm", "true"),
        ];
        form.extend(unattended.map(|(name, value)| (name, value.into())));
        form.push(("metadata[renewal]", call.order_id.to_string()));
        let key = format!("charge_{}_{}_{method}", call.order_id, call.attempt);
        match self.create::<Intent>(INTENTS, &key, &form).await {
            Ok(intent) if intent.status == "succeeded" => Ok(Charge::Taken { transaction_id: intent.id.0 }),
            Ok(intent) if intent.status == "processing" => Err(still_processing()),
            Ok(_) | Err(Failure::Refused { .. }) => Ok(Charge::Declined),
            Err(Failure::Unknown(failure)) => Err(failure),
        }
    }
}
