//! WeChat Pay's response and notice formats, and their translation to Tillroll's types.

use serde::Deserialize;
use tillroll_commands::orders::payments::PayCallback;
use tillroll_commands::orders::refunds::RefundResult;
use tillroll_events::{Currency, Provider};

use super::signing::Resource;
use crate::providers::fields::{Amount, Id};

#[derive(Deserialize)]
pub(super) struct Envelope {
    pub event_type: String,
    pub resource: Resource,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Error {
    pub code: String,
    pub message: String,
}

#[derive(Deserialize)]
pub(super) struct Prepay {
    pub prepay_id: Id,
}

#[derive(Deserialize)]
pub(super) struct TradeState {
    pub trade_state: String,
}

/// A transaction that has been paid.
#[derive(Deserialize)]
pub(super) struct Transaction {
    pub appid: Id,
    pub mchid: Id,
    out_trade_no: Id,
    transaction_id: Id,
    /// The buyer's id, as it was sent.
    attach: Option<String>,
    payer: Option<Payer>,
    amount: Total,
}

#[derive(Deserialize)]
struct Payer {
    openid: Option<Id>,
}

#[derive(Deserialize)]
struct Total {
    /// The amount before any discount of WeChat's own, unlike `payer_total`.
    total: Amount,
    currency: Option<Currency>,
}

impl From<Transaction> for PayCallback {
    fn from(paid: Transaction) -> Self {
        let buyer = paid.attach.and_then(|attach| Id::try_from(attach).ok());
        Self {
            provider: Provider::Wechat,
            order_id: super::without_suffix(paid.out_trade_no.0),
            openid: buyer.or(paid.payer.and_then(|payer| payer.openid)).map(|id| id.0).unwrap_or_default(),
            transaction_id: paid.transaction_id.0,
            amount: paid.amount.total.0,
            currency: paid.amount.currency.unwrap_or(Currency::CNY),
            succeeded: true,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Refund {
    /// The merchant id, which only a notice has.
    pub mchid: Option<Id>,
    pub out_trade_no: Id,
    pub out_refund_no: Id,
    refund_id: Id,
    #[serde(alias = "refund_status")]
    status: String,
    pub amount: Refunded,
}

#[derive(Deserialize)]
pub(super) struct Refunded {
    pub refund: Amount,
}

impl Refund {
    pub(super) fn result(&self) -> RefundResult {
        let provider_refund_id = self.refund_id.0.clone();
        match self.status.as_str() {
            "SUCCESS" => RefundResult::Succeeded { provider_refund_id },
            "CLOSED" => {
                RefundResult::Failed { provider_refund_id, reason: "WeChat Pay has closed it".into() }
            }
            "ABNORMAL" => RefundResult::Refused {
                reason: "it is ABNORMAL, and must be completed on WeChat Pay's merchant platform".into(),
            },
            _ => RefundResult::Processing,
        }
    }
}
