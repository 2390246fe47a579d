//! The demo's side of the HTTP API.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tillroll_events::{Currency, Money};
use tillroll_infra::now;
use tillroll_infra::standard_webhooks::Secret;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    key: String,
    sandbox_secret: Secret,
    currency: Currency,
}

/// What the server said: the resource, or a problem.
pub type Outcome = Result<Value, Value>;

impl Client {
    pub fn new(
        url: String,
        admin_key: String,
        sandbox_secret: Secret,
        currency: Currency,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            http: reqwest::Client::builder().no_proxy().build()?,
            url,
            key: admin_key,
            sandbox_secret,
            currency,
        })
    }

    /// A client that calls with another key.
    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        accepted(send(self.request(Method::GET, path)).await?)
    }

    pub async fn has(&self, path: &str) -> anyhow::Result<bool> {
        Ok(send(self.request(Method::GET, path)).await?.is_ok())
    }

    pub async fn put(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        accepted(send(self.request(Method::PUT, path).json(&body)).await?)
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        accepted(self.try_post(path, body).await?)
    }

    pub async fn try_post(&self, path: &str, body: Value) -> anyhow::Result<Outcome> {
        let key = format!("{:032x}", rand::random::<u128>());
        send(self.request(Method::POST, path).header("idempotency-key", key).json(&body)).await
    }

    /// Plays the sandbox provider, which says that the order has been paid.
    pub async fn notify_paid(&self, order: &Value) -> anyhow::Result<()> {
        let transaction_id = format!("txn_{}", id(order)?);
        let notice = json!({
            "type": "payment.succeeded",
            "order_id": order["id"],
            "buyer_id": order["buyer_id"],
            "transaction_id": transaction_id,
            "amount": order["amount_due"],
        })
        .to_string();
        let headers = self.sandbox_secret.headers(&transaction_id, now(), notice.as_bytes());
        let request = self.http.post(format!("{}/v1/callbacks/sandbox", self.url)).body(notice);
        let signed = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        accepted(send(signed).await?).map(drop)
    }

    /// Polls until the server's background work has had the expected result.
    pub async fn wait_for(
        &self,
        what: &str,
        look: impl AsyncFn() -> anyhow::Result<Option<Value>>,
    ) -> anyhow::Result<Value> {
        for _ in 0..200 {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        bail!("gave up waiting for {what}")
    }

    /// An amount from a reply, as people write it.
    pub fn money(&self, amount: &Value) -> String {
        format!("{} {}", self.currency.major_units(Money(amount.as_i64().unwrap_or_default())), self.currency)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }
}

async fn send(request: RequestBuilder) -> anyhow::Result<Outcome> {
    let response = request.send().await?;
    let (is_accepted, body) = (response.status().is_success(), response.json().await?);
    Ok(if is_accepted { Ok(body) } else { Err(body) })
}

fn accepted(outcome: Outcome) -> anyhow::Result<Value> {
    match outcome {
        Ok(resource) => Ok(resource),
        Err(problem) => bail!("the server refused a step of the demo: {problem}"),
    }
}

pub fn id(resource: &Value) -> anyhow::Result<&str> {
    resource["id"].as_str().context("a reply has no id")
}

pub fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
