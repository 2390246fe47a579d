//! WeChat Pay's API v3, for a direct merchant.

mod messages;
pub(super) mod signing;

use async_trait::async_trait;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tillroll_commands::orders::payments::{CloseCall, Closing, RecordUnmatchedPayment};
use tillroll_commands::orders::refunds::{RefundCall, RefundCallback, RefundResult};
use tillroll_commands::{CallFailed, Refusal};
use tillroll_events::{Provider, Route};

use self::messages::{Envelope, Error, Prepay, Refund, TradeState, Transaction};
pub use self::signing::{ApiKeys, PlatformKeys};
use super::client::{self, Failure};
use super::fields::{from_json, reason};
use super::{
    BadNotice, Notice, PaymentForm, PaymentParameters, PaymentProvider, PaymentStart, PrivateKey,
    ProviderClient, close_if_open, description, in_beijing,
};
use crate::now;

const REFUNDS: &str = "/v3/refund/domestic/refunds";
/// A refund that WeChat has closed can be resent only under another number. There are few suffixes, because WeChat
/// allows an order only 50 refunds.
const REFUND_SUFFIXES: [&str; 3] = ["", "-2", "-3"];
/// The length of an order id, and of a refund id.
const ID_LENGTH: usize = 30;

pub struct Wechat {
    pub client: ProviderClient,
    pub merchant_id: String,
    pub app_id: Option<String>,
    pub mini_program_id: Option<String>,
    /// The serial number of the merchant's certificate.
    pub serial: String,
    pub private_key: PrivateKey,
    pub platform_keys: PlatformKeys,
    pub api_keys: ApiKeys,
    pub callback_url: String,
}

/// WeChat rejects a trade number that is reused with other parameters, and allows 32 characters. So a mini program's
/// payment appends to the order's id two characters that depend on its payer.
fn trade_number(start: &PaymentStart) -> String {
    match start.form {
        PaymentForm::App => start.order.id.to_string(),
        PaymentForm::MiniProgram => format!("{}{:02x}", start.order.id, Route::of(openid(start)).0 as u8),
    }
}

fn openid<'a>(start: &PaymentStart<'a>) -> &'a str {
    start.payer_id.unwrap_or(start.order.buyer_id.as_str())
}

/// Recovers our id from a number that was derived from it. Any other number is returned unchanged.
fn without_suffix(mut number: String) -> String {
    if number.len() == ID_LENGTH + 2 && number.is_ascii() && ["ord_", "ref_"].contains(&&number[..4]) {
        number.truncate(ID_LENGTH);
    }
    number
}

fn seconds_and_nonce() -> (String, String) {
    ((now().ms() / 1000).to_string(), format!("{:032x}", rand::random::<u128>()))
}

impl Wechat {
    /// Sends a POST if there is a body, and otherwise a GET. Returns the body of a success whose signature is valid.
    async fn call(&self, path: &str, body: Option<Value>) -> Result<Vec<u8>, Failure> {
        let (method, body) =
            body.map_or((Method::GET, String::new()), |body| (Method::POST, body.to_string()));
        let (seconds, nonce) = seconds_and_nonce();
        let signature =
            self.private_key.sign(&signing::request_text(method.as_str(), path, &seconds, &nonce, &body));
        let Self { merchant_id, serial, .. } = self;
        let authorization = format!(
            "WECHATPAY2-SHA256-RSA2048 mchid=\"{merchant_id}\",nonce_str=\"{nonce}\",timestamp=\"{seconds}\",\
             serial_no=\"{serial}\",signature=\"{signature}\""
        );
        let request = (self.client.request(method, path).header(AUTHORIZATION, authorization))
            .header("wechatpay-serial", self.platform_keys.first_name())
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/json");
        let answer = client::send(request.body(body)).await?;
        if answer.status.is_success() {
            let distrust = |fault| CallFailed(format!("its answer cannot be trusted: {fault}"));
            self.platform_keys.verify(&answer.headers, &answer.body, now()).map_err(distrust)?;
            return Ok(answer.body);
        }
        let Error { code, message } = from_json(&answer.body).unwrap_or_default();
        let reason = reason(&format!("{} {code} {message}", answer.status.as_u16()));
        let is_transient = [StatusCode::UNAUTHORIZED, StatusCode::TOO_MANY_REQUESTS].contains(&answer.status);
        Err(match answer.status.is_client_error() && !is_transient && !code.is_empty() {
            true => Failure::Refused { code, reason },
            false => Failure::Unknown(CallFailed(reason)),
        })
    }

    async fn query(&self, trade: &str) -> Result<Closing, CallFailed> {
        let body = match self.call(&format!("{trade}?mchid={}", self.merchant_id), None).await {
            Err(failure) if failure.is("ORDER_NOT_EXIST") => return Ok(Closing::Closed),
            answer => answer?,
        };
        Ok(match client::read::<TradeState>(&body)?.trade_state.as_str() {
            "SUCCESS" | "REFUND" => Closing::Paid(client::read::<Transaction>(&body)?.into()),
            "CLOSED" | "REVOKED" => Closing::Closed,
            _ => Closing::Open,
        })
    }

    async fn refund_as(&self, number: &str, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let body = match self.call(&format!("{REFUNDS}/{number}"), None).await {
            // WeChat has no such refund. Even if it had, resending under the same number would pay nothing more.
            Err(Failure::Refused { .. }) => {
                let refund = json!({
                    "transaction_id": call.transaction_id, "out_refund_no": number, "notify_url": self.callback_url,
                    "amount": {"refund": call.cash, "total": call.paid, "currency": call.currency},
                });
                match self.call(REFUNDS, Some(refund)).await {
                    Err(Failure::Refused { reason, .. }) => return Ok(RefundResult::Refused { reason }),
                    answer => answer?,
                }
            }
            answer => answer?,
        };
        Ok(client::read::<Refund>(&body)?.result())
    }

    fn payment_notice(&self, paid: Transaction) -> Notice {
        let is_our_app =
            [&self.app_id, &self.mini_program_id].into_iter().flatten().any(|id| *id == paid.appid.0);
        if is_our_app && paid.mchid.0 == self.merchant_id {
            return Notice::Payment(paid.into());
        }
        let payee = format!("app {} of merchant {}", paid.appid.0, paid.mchid.0);
        Notice::UnmatchedPayment(RecordUnmatchedPayment { notice: paid.into(), payee })
    }

    fn refund_notice(&self, refund: Refund) -> Result<Notice, Refusal> {
        if refund.mchid.as_ref().is_none_or(|id| id.0 != self.merchant_id) {
            return Err(Refusal::invalid("mchid", "the refund is another merchant's"));
        }
        Ok(Notice::Refund(RefundCallback {
            provider: Provider::Wechat,
            result: refund.result(),
            order_id: without_suffix(refund.out_trade_no.0),
            refund_id: without_suffix(refund.out_refund_no.0),
            cash: Some(refund.amount.refund.0),
        }))
    }
}

#[async_trait]
impl PaymentProvider for Wechat {
    async fn start(&self, start: &PaymentStart) -> Result<PaymentParameters, Refusal> {
        let (order, number) = (start.order, trade_number(start));
        let (app_id, flag, path) = match start.form {
            PaymentForm::App => (&self.app_id, "--wechat-app-id", "/v3/pay/transactions/app"),
            PaymentForm::MiniProgram => {
                (&self.mini_program_id, "--wechat-mini-program-id", "/v3/pay/transactions/jsapi")
            }
        };
        let app_id =
            app_id.clone().ok_or_else(|| Refusal::invalid("form", format!("{} needs {flag}", start.form)))?;
        let mut payment = json!({
            "appid": app_id, "mchid": self.merchant_id, "description": description(order.id), "out_trade_no": number,
            "time_expire": in_beijing(order.terms.expires_at, "%Y-%m-%dT%H:%M:%S+08:00"), "attach": order.buyer_id, "notify_url": self.callback_url,
            "amount": {"total": order.terms.price.amount_due, "currency": order.terms.price.currency},
        });
        if start.form == PaymentForm::MiniProgram {
            payment["payer"] = json!({"openid": openid(start)});
        }
        let prepay = self.call(path, Some(payment)).await.and_then(|body| Ok(client::read::<Prepay>(&body)?));
        let prepay_id = prepay.map_err(|failure| failure.at_start("WeChat Pay"))?.prepay_id.0;

        let (seconds, nonce) = seconds_and_nonce();
        let sign = |last: &str| {
            self.private_key.sign(&signing::lines(&[&app_id, &seconds, &nonce, last].map(str::as_bytes)))
        };
        let (signature, sdk) = match start.form {
            PaymentForm::App => {
                let sign = sign(&prepay_id);
                let sdk = json!({
                    "appId": app_id, "partnerId": self.merchant_id, "prepayId": prepay_id, "package": "Sign=WXPay",
                    "nonceStr": nonce, "timeStamp": seconds, "sign": sign,
                });
                (sign, sdk)
            }
            PaymentForm::MiniProgram => {
                let package = format!("prepay_id={prepay_id}");
                let sign = sign(&package);
                let sdk = json!({
                    "appId": app_id, "timeStamp": seconds, "nonceStr": nonce, "package": package,
                    "signType": "RSA", "paySign": sign,
                });
                (sign, sdk)
            }
        };
        Ok(PaymentParameters { app_id, signature, sdk, reference: Some(number) })
    }

    fn read_notice(&self, headers: &HeaderMap, body: &[u8]) -> Result<Notice, BadNotice> {
        self.platform_keys.verify(headers, body, now()).map_err(BadNotice::Signature)?;
        let Envelope { event_type, resource } = from_json(body)?;
        let locked = || Refusal::invalid("resource", "no APIv3 key that is configured decrypts it");
        let plain = self.api_keys.decrypt(&resource).ok_or_else(locked)?;
        Ok(match event_type.as_str() {
            "TRANSACTION.SUCCESS" if from_json::<TradeState>(&plain)?.trade_state == "SUCCESS" => {
                self.payment_notice(from_json(&plain)?)
            }
            "REFUND.SUCCESS" | "REFUND.CLOSED" | "REFUND.ABNORMAL" => {
                self.refund_notice(from_json(&plain)?)?
            }
            _ => Notice::Other,
        })
    }

    async fn close(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        let number = call.attempt.reference.clone().unwrap_or_else(|| call.order_id.to_string());
        let trade = format!("/v3/pay/transactions/out-trade-no/{number}");
        let close = async {
            self.call(&format!("{trade}/close"), Some(json!({"mchid": self.merchant_id}))).await?;
            Ok(())
        };
        close_if_open(self.query(&trade).await?, close, self.query(&trade)).await
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        let mut result = RefundResult::Processing;
        for suffix in REFUND_SUFFIXES {
            result = self.refund_as(&format!("{}{suffix}", call.refund_id), call).await?;
            if !matches!(result, RefundResult::Failed { .. }) {
                break;
            }
        }
        Ok(result)
    }
}
