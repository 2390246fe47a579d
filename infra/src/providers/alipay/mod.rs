//! Alipay's in-app payments, through its OpenAPI gateway with RSA2 signatures.

mod messages;
pub(super) mod signing;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tillroll_commands::orders::payments::{CloseCall, Closing, RecordUnmatchedPayment};
use tillroll_commands::orders::refunds::{RefundCall, RefundCallback, RefundResult};
use tillroll_commands::{CallFailed, Refusal};
use tillroll_events::{Provider, Timestamp};

use self::messages::{Outcome, Refund, Trade, is_paid};
pub use self::signing::CertificateSerials;
use self::signing::Parameters;
use super::client::{self, Failure};
use super::fields::{from_value, reason};
use super::{
    BadNotice, Notice, PaymentParameters, PaymentProvider, PaymentStart, PrivateKey, ProviderClient,
    PublicKeys, close_if_open, description, in_beijing,
};
use crate::now;

const ACCEPTED: &str = "10000";
const BUSINESS_FAILED: &str = "40004";

pub struct Alipay {
    pub client: ProviderClient,
    pub app_id: String,
    pub seller_id: String,
    pub private_key: PrivateKey,
    pub alipay_keys: PublicKeys,
    /// `Some` only in certificate mode.
    pub certificates: Option<CertificateSerials>,
    pub callback_url: String,
}

fn clock(time: Timestamp) -> String {
    in_beijing(time, "%Y-%m-%d %H:%M:%S")
}

impl Alipay {
    fn signed(&self, method: &str, content: &Value, notify_url: Option<&str>) -> Parameters {
        let (content, timestamp) = (content.to_string(), clock(now()));
        let always = [
            ("app_id", self.app_id.as_str()),
            ("method", method),
            ("charset", "utf-8"),
            ("sign_type", "RSA2"),
            ("timestamp", &timestamp),
            ("version", "1.0"),
            ("biz_content", &content),
        ];
        let serials = (self.certificates.iter())
            .flat_map(|serials| [("app_cert_sn", &*serials.app), ("alipay_root_cert_sn", &*serials.root)]);
        let all = always.into_iter().chain(serials).chain(notify_url.map(|url| ("notify_url", url)));
        let mut parameters: Parameters = all.map(|(name, value)| (name.into(), value.into())).collect();
        parameters.insert("sign".into(), self.private_key.sign(signing::signed_text(&parameters).as_bytes()));
        parameters
    }

    /// Returns the parsed response of an accepted call, and its raw text.
    async fn call(&self, method: &str, content: Value) -> Result<(Outcome, String), Failure> {
        let mut parameters = self.signed(method, &content, None);
        // The gateway looks for the charset in the URL, and otherwise assumes GBK.
        let content = Vec::from_iter(parameters.remove_entry("biz_content"));
        let answer =
            client::send(self.client.post().query(&parameters).form(&content)).await?.require_success()?;
        let (text, is_signed) = signing::answer_to(method, &self.alipay_keys, &answer.body)
            .ok_or_else(|| CallFailed(format!("its answer is not one to {method}")))?;
        let outcome: Outcome = client::read(text.as_bytes())?;
        let Outcome { code, msg, sub_code, sub_msg, .. } = &outcome;
        let reason = reason(&format!("{code} {msg} {sub_code} {sub_msg}"));
        match code.as_str() {
            _ if !is_signed => {
                Err(CallFailed(format!("its answer has no signature that holds: {reason}")).into())
            }
            ACCEPTED => Ok((outcome, text.to_owned())),
            BUSINESS_FAILED if !sub_code.ends_with("SYSTEM_ERROR") => {
                Err(Failure::Refused { code: outcome.sub_code, reason })
            }
            _ => Err(CallFailed(reason).into()),
        }
    }

    /// Returns `None` until the buyer has opened the payment in Alipay, which creates the trade.
    async fn query(&self, call: &CloseCall) -> Result<Option<Closing>, CallFailed> {
        let (outcome, text) =
            match self.call("alipay.trade.query", json!({"out_trade_no": call.order_id})).await {
                Err(failure) if failure.is("ACQ.TRADE_NOT_EXIST") => return Ok(None),
                answer => answer?,
            };
        Ok(Some(match outcome.trade_status.as_str() {
            status if is_paid(status) => {
                Closing::Paid(client::read::<Trade>(text.as_bytes())?.paid_by(call.buyer_id.to_string()))
            }
            "TRADE_CLOSED" => Closing::Closed,
            _ => Closing::Open,
        }))
    }
}

#[async_trait]
impl PaymentProvider for Alipay {
    /// Makes no call to Alipay, because the buyer's app takes a signed order string there.
    async fn start(&self, start: &PaymentStart) -> Result<PaymentParameters, Refusal> {
        let (order, price) = (start.order, &start.order.terms.price);
        let content = json!({
            "out_trade_no": order.id, "total_amount": price.currency.major_units(price.amount_due),
            "subject": description(order.id), "product_code": "QUICK_MSECURITY_PAY",
            "time_expire": clock(order.terms.expires_at), "passback_params": order.buyer_id,
        });
        let parameters = self.signed("alipay.trade.app.pay", &content, Some(&self.callback_url));
        let form = serde_urlencoded::to_string(&parameters).expect("text can be put in a form");
        // A form writes a space as a plus sign, and Alipay's own libraries as %20.
        let sdk = json!({"order_string": form.replace('+', "%20")});
        Ok(PaymentParameters {
            app_id: self.app_id.clone(),
            signature: parameters["sign"].clone(),
            sdk,
            reference: None,
        })
    }

    /// A notice's age is not checked, because Alipay resends for a day. A replayed notice changes nothing.
    fn read_notice(&self, _: &HeaderMap, body: &[u8]) -> Result<Notice, BadNotice> {
        let mut notice = signing::verified_notice(&self.alipay_keys, body).map_err(BadNotice::Signature)?;
        notice.retain(|_, value| !value.is_empty());
        let field = |name| notice.get(name).map_or("", String::as_str);
        let is_ours = (field("app_id"), field("seller_id")) == (&self.app_id, &self.seller_id);
        // A refund's notice comes the same way, and may say TRADE_SUCCESS too.
        let [has_number, has_time, has_fee] =
            ["out_biz_no", "gmt_refund", "refund_fee"].map(|name| !field(name).is_empty());
        if has_number && (has_time || has_fee) && is_ours {
            let Refund { out_trade_no, out_biz_no } = from_value(json!(notice))?;
            return Ok(Notice::Refund(RefundCallback {
                provider: Provider::Alipay,
                order_id: out_trade_no.0,
                result: RefundResult::Succeeded { provider_refund_id: out_biz_no.0.clone() },
                refund_id: out_biz_no.0,
                // The notice's `refund_fee` is the sum of all the trade's refunds, so this refund's amount is unknown.
                cash: None,
            }));
        }
        if has_number || has_time || has_fee || !is_paid(field("trade_status")) {
            return Ok(Notice::Other);
        }
        let payer =
            ["passback_params", "buyer_open_id", "buyer_id"].map(field).into_iter().find(|id| !id.is_empty());
        let paid = from_value::<Trade>(json!(notice))?.paid_by(reason(payer.unwrap_or_default()));
        if is_ours {
            return Ok(Notice::Payment(paid));
        }
        let payee = reason(&format!("app {} of seller {}", field("app_id"), field("seller_id")));
        Ok(Notice::UnmatchedPayment(RecordUnmatchedPayment { notice: paid, payee }))
    }

    fn acknowledgement(&self) -> Option<&'static str> {
        Some("success")
    }

    async fn close(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        // Without a trade there is nothing to close, but the signed order string can be paid until it expires.
        let without_trade = if now() < call.expires_at { Closing::Open } else { Closing::Closed };
        let Some(found) = self.query(call).await? else { return Ok(without_trade) };
        let close = async {
            self.call("alipay.trade.close", json!({"out_trade_no": call.order_id})).await?;
            Ok(())
        };
        close_if_open(found, close, async { Ok(self.query(call).await?.unwrap_or(Closing::Open)) }).await
    }

    /// Alipay has no number of its own for a refund.
    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let paid = RefundResult::Succeeded { provider_refund_id: call.refund_id.to_string() };
        let which = json!({"trade_no": call.transaction_id, "out_request_no": call.refund_id});
        let mut refund = which.clone();
        refund["refund_amount"] = call.currency.major_units(call.cash).into();
        let unless_paid_before = match self.call("alipay.trade.refund", refund).await {
            Ok((outcome, _)) if outcome.fund_change == "Y" => return Ok(paid),
            Ok(_) => RefundResult::Processing,
            Err(Failure::Refused { reason, .. }) => RefundResult::Refused { reason },
            Err(Failure::Unknown(failure)) => return Err(failure),
        };
        match self.call("alipay.trade.fastpay.refund.query", which).await {
            Ok((outcome, _)) if outcome.refund_status == "REFUND_SUCCESS" => Ok(paid),
            Ok(_) | Err(Failure::Refused { .. }) => Ok(unless_paid_before),
            Err(Failure::Unknown(failure)) => Err(failure),
        }
    }
}
