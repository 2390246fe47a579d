//! Starting a payment, and the providers' notices.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::payments::StartPayment;
use tillroll_commands::wallets::GetWallet;
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{Currency, Money, OrderId, PaymentAttempt, Provider, Timestamp, WalletType};
use tillroll_infra::Engine;
use tillroll_infra::providers::{BadNotice, Handover, PaymentProvider};

use super::{Routes, routes};
use crate::access::{ADMIN, BUYER, STOREFRONT};
use crate::app::App;
use crate::http::{Answered, Body, Call, Created, Path, Problem, RawBody, Reply, Text};

pub fn routes() -> Routes {
    routes! {
        POST "/v1/orders/{order_id}/payments" => start, "startPayment", "Start paying for an order";
        POST "/v1/callbacks/{provider}" => callback, "payCallback", "Take a provider's own signed notice";
    }
}

pub(super) fn configured(app: &App, provider: Provider) -> Result<&dyn PaymentProvider, Refusal> {
    app.engine.providers().get(provider).map_err(|_| Refusal::not_found("configured provider", provider))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewPayment {
    provider: Provider,
    /// The buyer's id at the provider, where that is not the buyer id.
    payer_id: Option<Text<128>>,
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
    let (mut saga, NewPayment { provider, payer_id }) = call.begin(body);
    let attempt = PaymentAttempt { provider, payer_id: payer_id.map(String::from) };
    let payment = start_for(&call, &mut saga, order_id, attempt).await?;
    Ok(Reply::after(&saga, payment))
}

pub(super) async fn start_for(
    app: &App,
    saga: &mut Saga<'_, Engine>,
    order_id: OrderId,
    attempt: PaymentAttempt,
) -> Result<PaymentView, Refusal> {
    let provider = attempt.provider;
    let driver = configured(app, provider)?;
    let order = saga.decide(StartPayment { order_id, attempt }).await?;
    let wallet = saga.ask(GetWallet { buyer_id: order.buyer_id.clone(), wallet: WalletType::COINS }).await?;
    let callback_url = format!("{}/v1/callbacks/{provider}", app.url);
    let handover = driver.start(&order, &callback_url).await;
    let Handover { app_id, signature, sdk } = handover
        .map_err(|error| Refusal::unavailable(format!("{provider} did not start the payment: {error}.")))?;
    Ok(PaymentView {
        provider,
        app_id,
        order_id,
        amount: order.terms.price.amount_due,
        currency: order.terms.price.currency,
        callback_url,
        balance: wallet.balance,
        expires_at: order.terms.expires_at,
        signature,
        sdk,
    })
}

#[derive(Serialize, JsonSchema)]
struct Acknowledgement {
    received: bool,
}

async fn callback(
    State(app): State<Arc<App>>,
    Path(provider): Path<Provider>,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Answered<Acknowledgement> {
    let notice = configured(&app, provider)?.read_notice(&headers, &body).map_err(|bad| match bad {
        BadNotice::Signature(detail) => Problem::unauthorized(detail),
        BadNotice::Content(refusal) => refusal.into(),
    })?;
    let mut saga = Saga::new(&app.engine, Caller::provider(provider), None);
    saga.ask(notice).await?;
    Ok(Reply::after(&saga, Acknowledgement { received: true }))
}
