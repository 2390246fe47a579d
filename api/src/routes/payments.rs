//! Starting a payment, and receiving the providers' signed notices.

use std::sync::Arc;

use aide::UseApi;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::orders::GetOrder;
use tillroll_commands::orders::payments::{StartPayment, check_payable};
use tillroll_commands::wallets::GetWallet;
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{Currency, Money, OrderId, PaymentAttempt, Provider, Timestamp, WalletType};
use tillroll_infra::providers::{
    BadNotice, Notice, PaymentForm, PaymentParameters, PaymentProvider, PaymentStart,
};
use tillroll_infra::{Engine, now};

use super::{Routes, routes};
use crate::access::{ADMIN, BUYER, STOREFRONT};
use crate::app::{App, Call};
use crate::http::{Body, Created, Path, Problem, RawBody, Reply, Text};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/orders/{order_id}/payments" => start, "startPayment", "Start paying for an order",
            refuses [limit_exceeded, wrong_state];
        POST "/v1/callbacks/{provider}" => callback, "payCallback", "Take a provider's own signed notice",
            refuses [unauthorized, busy, unavailable, outcome_unknown];
    }
}

/// `public_url` must have no trailing slash.
pub fn callback_url(public_url: &str, provider: Provider) -> String {
    format!("{public_url}/v1/callbacks/{provider}")
}

pub(super) fn configured_provider(app: &App, provider: Provider) -> Result<&dyn PaymentProvider, Refusal> {
    app.engine.providers().get(provider).ok_or_else(|| Refusal::not_found("configured provider", provider))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPayment {
    provider: Provider,
    /// The buyer's id at the provider, where that is not the buyer id.
    payer_id: Option<Text<128>>,
    /// `app` by default.
    form: Option<PaymentForm>,
}

impl From<Provider> for NewPayment {
    fn from(provider: Provider) -> Self {
        Self { provider, payer_id: None, form: None }
    }
}

/// What the buyer's app needs in order to pay.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StartedPayment")]
pub(super) struct PaymentView {
    provider: Provider,
    app_id: String,
    order_id: OrderId,
    amount: Money,
    currency: Currency,
    callback_url: String,
    /// The buyer's spendable coins.
    balance: Money,
    expires_at: Timestamp,
    signature: String,
    /// The provider's own parameters for its app SDK.
    sdk: serde_json::Value,
}

async fn start(
    call: Call<{ ADMIN | STOREFRONT | BUYER }>,
    Path(order_id): Path<OrderId>,
    body: Body<NewPayment>,
) -> Created<PaymentView> {
    let (mut saga, new) = call.begin(body);
    let payment = start_payment(&call, &mut saga, order_id, new).await?;
    Ok(Reply::with_position(&saga, payment))
}

/// Calls the provider first, so that the attempt is recorded with the provider's own reference.
pub(super) async fn start_payment(
    app: &App,
    saga: &mut Saga<'_, Engine>,
    order_id: OrderId,
    NewPayment { provider, payer_id, form }: NewPayment,
) -> Result<PaymentView, Refusal> {
    let (driver, payer_id) = (configured_provider(app, provider)?, payer_id.map(String::from));
    let order = saga.query(GetOrder { order_id }).await?;
    check_payable(&order, now())?;
    let start = PaymentStart { order: &order, payer_id: payer_id.as_deref(), form: form.unwrap_or_default() };
    let PaymentParameters { app_id, signature, sdk, reference } = driver.start(&start).await?;
    let attempt = PaymentAttempt { reference, ..PaymentAttempt::new(provider, payer_id) };
    saga.send(StartPayment { order_id, attempt }).await?;
    let wallet =
        saga.query(GetWallet { buyer_id: order.buyer_id.clone(), wallet: WalletType::COINS }).await?;
    Ok(PaymentView {
        provider,
        app_id,
        order_id,
        amount: order.terms.price.amount_due,
        currency: order.terms.price.currency,
        callback_url: callback_url(&app.public_url, provider),
        balance: wallet.balance,
        expires_at: order.terms.expires_at,
        signature,
        sdk,
    })
}

/// A signed notice in the provider's own format. Alipay sends a form, not JSON.
#[derive(JsonSchema)]
struct ProviderNotice {}

/// Alipay is answered with the plain text `success` instead.
#[derive(Serialize, JsonSchema)]
struct Acknowledgement {
    received: bool,
}

async fn callback(
    State(app): State<Arc<App>>,
    Path(provider): Path<Provider>,
    headers: HeaderMap,
    body: UseApi<RawBody, Body<ProviderNotice>>,
) -> Result<UseApi<Response, Reply<200, Acknowledgement>>, Problem> {
    let RawBody(body) = body.into_inner();
    let driver = configured_provider(&app, provider)?;
    let notice = driver.read_notice(&headers, &body).map_err(|bad| match bad {
        BadNotice::Signature(detail) => Problem::unauthorized(detail),
        BadNotice::Content(refusal) => {
            tracing::warn!(%provider, %refusal, "cannot read a genuine notice");
            refusal.into()
        }
    })?;
    let mut saga = Saga::new(&app.engine, Caller::provider(provider), None);
    match notice {
        Notice::Payment(notice) => saga.send(notice).await?,
        Notice::UnmatchedPayment(notice) => saga.send(notice).await?,
        Notice::Refund(notice) => saga.send(notice).await?,
        Notice::Other => {}
    }
    Ok(UseApi::from(match driver.acknowledgement() {
        Some(text) => text.into_response(),
        None => Reply::<200, _>::with_position(&saga, Acknowledgement { received: true }).into_response(),
    }))
}
