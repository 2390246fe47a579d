//! Those whom a market calls: its payment provider, and whoever receives its webhooks.

use std::sync::Arc;

use super::Market;
use crate::owner::{Answer, Request};
use crate::payments::{CloseCall, Closing, ProviderDown};
use crate::refunds::{RefundCall, RefundResult};
use crate::subscriptions::{Charge, ChargeCall};
use crate::webhooks::{HookAnswer, HookCall};
use crate::{Settings, World};

/// What they answer, where `None` means that they are down, and what they have been asked.
pub(crate) struct Provider {
    pub(crate) closing: Option<Closing>,
    pub(crate) close_calls: Vec<CloseCall>,
    pub(crate) refunding: Option<RefundResult>,
    pub(crate) refund_calls: Vec<RefundCall>,
    pub(crate) takes_charges: Option<bool>,
    pub(crate) charge_calls: Vec<ChargeCall>,
    /// A status and a body.
    pub(crate) hook_answer: Option<(u16, &'static str)>,
    pub(crate) hook_calls: Vec<HookCall>,
}

impl Default for Provider {
    fn default() -> Self {
        Self {
            closing: Some(Closing::Closed),
            close_calls: Vec::new(),
            refunding: Some(RefundResult::Succeeded { provider_refund_id: "back-1".into() }),
            refund_calls: Vec::new(),
            takes_charges: Some(true),
            charge_calls: Vec::new(),
            hook_answer: None,
            hook_calls: Vec::new(),
        }
    }
}

fn down() -> ProviderDown {
    ProviderDown("down".into())
}

impl World for Market {
    fn settings(&self) -> Arc<Settings> {
        Arc::new(self.settings.clone())
    }

    async fn send(&self, request: Request) -> Answer {
        self.answer(request)
    }

    async fn close_payment(&self, call: &CloseCall) -> Result<Closing, ProviderDown> {
        self.provider().close_calls.push(call.clone());
        self.provider().closing.clone().ok_or_else(down)
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, ProviderDown> {
        self.provider().refund_calls.push(call.clone());
        self.provider().refunding.clone().ok_or_else(down)
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, ProviderDown> {
        self.provider().charge_calls.push(call.clone());
        let transaction_id = format!("{}-{}", call.order_id, call.attempt);
        let is_taken = self.provider().takes_charges.ok_or_else(down)?;
        Ok(if is_taken { Charge::Taken { transaction_id } } else { Charge::Declined })
    }

    async fn post_webhook(&self, call: &HookCall) -> Result<HookAnswer, ProviderDown> {
        self.provider().hook_calls.push(call.clone());
        let (status, body) = self.provider().hook_answer.ok_or_else(down)?;
        Ok(HookAnswer { status, body: body.into() })
    }
}
