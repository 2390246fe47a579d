//! Payment providers, behind one small trait.

mod sandbox;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use tillroll_commands::Refusal;
use tillroll_commands::payments::{CloseCall, Closing, PayCallback, ProviderDown};
use tillroll_commands::refunds::{RefundCall, RefundResult};
use tillroll_commands::subscriptions::{Charge, ChargeCall};
use tillroll_events::{Order, Provider};

pub use self::sandbox::Sandbox;

/// What a buyer's app needs in order to pay.
pub struct Handover {
    pub app_id: String,
    pub signature: String,
    /// The provider's own parameters for its app SDK.
    pub sdk: serde_json::Value,
}

pub enum BadNotice {
    /// It is not from the provider, or is too old. The text says which.
    Signature(String),
    /// It is from the provider, but makes no sense.
    Content(Refusal),
}

#[async_trait]
pub trait PaymentProvider: Send + Sync {
    async fn start(&self, order: &Order, callback_url: &str) -> Result<Handover, ProviderDown>;

    /// Checks the signature over the raw bytes before it reads them.
    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<PayCallback, BadNotice>;

    async fn close(&self, call: &CloseCall) -> Result<Closing, ProviderDown>;

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, ProviderDown>;

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, ProviderDown>;
}

/// The providers that are configured. The others do not exist.
#[derive(Clone, Default)]
pub struct Providers(BTreeMap<Provider, Arc<dyn PaymentProvider>>);

impl Providers {
    pub fn add(&mut self, name: Provider, provider: impl PaymentProvider + 'static) {
        self.0.insert(name, Arc::new(provider));
    }

    pub fn get(&self, name: Provider) -> Result<&dyn PaymentProvider, ProviderDown> {
        self.0.get(&name).map(Arc::as_ref).ok_or_else(|| ProviderDown(format!("{name} is not configured")))
    }
}
