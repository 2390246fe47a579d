//! Payment providers, behind one small trait. A *notice* is a provider's callback about a payment or a refund.
//!
//! No type here that holds a key has `Debug`.

mod alipay;
mod cashier;
mod client;
mod external;
mod fields;
mod rsa;
mod sandbox;
mod stripe;
#[cfg(test)]
mod vectors;
mod wechat;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use tillroll_commands::orders::payments::{CloseCall, Closing, PayCallback, RecordUnmatchedPayment};
use tillroll_commands::orders::refunds::{RefundCall, RefundCallback, RefundResult};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_commands::{CallFailed, Refusal};
use tillroll_events::{Order, OrderId, Provider, Timestamp, string_enum};
use tokio::sync::Semaphore;

pub use self::alipay::{Alipay, CertificateSerials};
pub use self::client::ProviderClient;
pub use self::external::External;
pub use self::rsa::{PrivateKey, PublicKeys};
pub use self::sandbox::Sandbox;
pub use self::stripe::{Stripe, StripeKey, WebhookSecrets};
pub use self::wechat::{ApiKeys, PlatformKeys, Wechat};

/// The limit is for each provider, so that a slow one delays no other and a burst of expiries does not flood it.
const MAX_CONCURRENT_CALLS: usize = 64;

string_enum! {
    /// Where the buyer pays. Only WeChat Pay tells the two apart.
    #[derive(Default)]
    pub enum PaymentForm {
        #[default]
        App = "app",
        MiniProgram = "mini_program",
    }
}

pub struct PaymentStart<'a> {
    pub order: &'a Order,
    pub payer_id: Option<&'a str>,
    pub form: PaymentForm,
}

/// What a buyer's app needs in order to pay.
pub struct PaymentParameters {
    pub app_id: String,
    pub signature: String,
    /// The provider's own parameters for its app SDK.
    pub sdk: serde_json::Value,
    /// The provider's id for the payment, where that is not the order's id.
    pub reference: Option<String>,
}

pub enum Notice {
    Payment(PayCallback),
    UnmatchedPayment(RecordUnmatchedPayment),
    Refund(RefundCallback),
    /// An authentic notice about something that changes no order.
    Other,
}

pub enum BadNotice {
    /// The notice is not from the provider, or is too old. The text says which.
    Signature(String),
    /// The notice is authentic, but its content is invalid.
    Content(Refusal),
}

impl From<Refusal> for BadNotice {
    fn from(refusal: Refusal) -> Self {
        Self::Content(refusal)
    }
}

#[async_trait]
pub trait PaymentProvider: Send + Sync {
    /// Starts a payment. This takes no money, so a payment whose parameters never reach the buyer needs no closing.
    async fn start(&self, start: &PaymentStart) -> Result<PaymentParameters, Refusal>;

    /// Checks the signature over the raw bytes before it reads them.
    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<Notice, BadNotice>;

    /// The plain text that acknowledges a notice, where the status is not enough.
    fn acknowledgement(&self) -> Option<&'static str> {
        None
    }

    async fn close(&self, call: &CloseCall) -> Result<Closing, CallFailed>;

    /// Sends the refund, or returns its status if it has been sent before.
    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed>;

    fn check_mandate(&self, _mandate_id: &str) -> Result<(), Refusal> {
        Err(Refusal::invalid("provider", "Tillroll charges no mandates at this provider"))
    }

    async fn charge(&self, _call: &ChargeCall) -> Result<Charge, CallFailed> {
        Err(CallFailed("Tillroll charges no mandates at this provider".into()))
    }
}

/// Closes a payment that was `found` open. The buyer may pay in between, so a failed close is followed by another
/// query.
async fn close_if_open(
    found: Closing,
    close: impl Future<Output = Result<(), CallFailed>>,
    query_again: impl Future<Output = Result<Closing, CallFailed>>,
) -> Result<Closing, CallFailed> {
    let Closing::Open = found else { return Ok(found) };
    let Err(failure) = close.await else { return Ok(Closing::Closed) };
    match query_again.await? {
        Closing::Open => Err(failure),
        over => Ok(over),
    }
}

/// What the payer sees on their statement.
fn description(order_id: OrderId) -> String {
    format!("Order {order_id}")
}

/// WeChat Pay and Alipay use Beijing time, whatever the shop's zone.
fn in_beijing(time: Timestamp, format: &str) -> String {
    jiff::tz::offset(8).to_datetime(time.into()).strftime(format).to_string()
}

struct Configured {
    provider: Box<dyn PaymentProvider>,
    permits: Semaphore,
}

/// The providers that are configured.
#[derive(Clone, Default)]
pub struct Providers(BTreeMap<Provider, Arc<Configured>>);

impl Providers {
    pub fn add(&mut self, name: Provider, provider: impl PaymentProvider + 'static) {
        let (provider, permits) = (Box::new(provider), Semaphore::new(MAX_CONCURRENT_CALLS));
        self.0.insert(name, Arc::new(Configured { provider, permits }));
    }

    /// Returns the provider for a buyer's request, which takes no permit and so does not queue behind effects.
    pub fn get(&self, name: Provider) -> Option<&dyn PaymentProvider> {
        self.0.get(&name).map(|configured| &*configured.provider)
    }

    async fn with_permit<'a, T, Call: Future<Output = Result<T, CallFailed>>>(
        &'a self,
        name: Provider,
        call: impl FnOnce(&'a dyn PaymentProvider) -> Call,
    ) -> Result<T, CallFailed> {
        let configured = self.0.get(&name).ok_or_else(|| CallFailed(format!("{name} is not configured")))?;
        let _lane = configured.permits.acquire().await;
        call(&*configured.provider).await
    }

    pub(crate) async fn close_payment(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        let closing = self.with_permit(call.attempt.provider, |provider| provider.close(call)).await;
        closing
            .inspect_err(|error| tracing::warn!(order_id = %call.order_id, %error, "cannot close a payment"))
    }

    pub(crate) async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let result = self.with_permit(call.provider, |provider| provider.refund(call)).await;
        result
            .inspect_err(|error| tracing::warn!(refund_id = %call.refund_id, %error, "cannot send a refund"))
    }

    pub(crate) async fn charge(&self, call: &ChargeCall) -> Result<Charge, CallFailed> {
        let charge = self.with_permit(call.mandate.provider, |provider| provider.charge(call)).await;
        charge
            .inspect_err(|error| tracing::warn!(order_id = %call.order_id, %error, "cannot charge a mandate"))
    }
}
