//! WeChat Pay.

use base64::prelude::*;
use openssl::symm::{Cipher, encrypt_aead};

use super::keys::{MERCHANT, OUTGOING, PLATFORM};
use super::*;

const MERCHANT_ID: &str = "1900000001";
const APP_ID: &str = "wxapp";
const OUTGOING_API_KEY: &str = "the-api-key-that-is-on-its-way-0";

pub struct Wechat;

impl Wechat {
    pub const API_KEY: &str = "the-api-v3-key-of-the-test-suite";
    pub const KEY_ID: &str = "PUB_KEY_ID_01";

    /// The fields of a call's `Authorization`.
    pub fn credentials(call: &Call) -> BTreeMap<&str, &str> {
        let fields =
            call.header("authorization").strip_prefix("WECHATPAY2-SHA256-RSA2048 ").unwrap().split(',');
        fields
            .map(|field| field.split_once('=').unwrap())
            .map(|(name, value)| (name, value.trim_matches('"')))
            .collect()
    }

    pub fn transaction(trade: &Trade, twist: Twist) -> Value {
        let ours = json!({
            "appid": if twist == Twist::OtherApp { "wxother" } else { APP_ID },
            "mchid": if twist == Twist::OtherMerchant { "1900000002" } else { MERCHANT_ID },
            "out_trade_no": trade.number, "attach": trade.buyer_id,
        });
        match trade.state {
            TradeState::Open => ours.with("trade_state", "NOTPAY"),
            TradeState::Closed => ours.with("trade_state", "CLOSED"),
            TradeState::Paid => (ours
                .with("trade_state", "SUCCESS")
                .with("transaction_id", &*trade.transaction_id))
            .with("payer", json!({"openid": trade.payer_id.as_deref().unwrap_or("o-unknown-to-the-shop")}))
            .with("amount", json!({"total": trade.amount, "payer_total": 1, "currency": trade.currency})),
        }
    }
}

fn signed(body: String, twist: Twist) -> Message {
    let (seconds, nonce) = (twist.signed_at().to_string(), format!("{:x}", rand::random::<u128>()));
    let (serial, key) = twist.choose([
        (Wechat::KEY_ID, &PLATFORM),
        ("PUB_KEY_ID_00", &OUTGOING),
        (Wechat::KEY_ID, &MERCHANT),
    ]);
    let signature = key.sign(&format!("{seconds}\n{nonce}\n{body}\n"));
    let headers = vec![
        ("wechatpay-timestamp", seconds),
        ("wechatpay-nonce", nonce),
        ("wechatpay-serial", serial.into()),
        ("wechatpay-signature", signature),
    ];
    Message { headers, body }
}

fn notice(event_type: &str, resource: Value, twist: Twist) -> Message {
    let (key, nonce, mut tag) =
        (twist.choose([Wechat::API_KEY, OUTGOING_API_KEY, Wechat::API_KEY]), "0123456789ab", [0; 16]);
    let plain = resource.to_string();
    let sealed = encrypt_aead(
        Cipher::aes_256_gcm(),
        key.as_bytes(),
        Some(nonce.as_bytes()),
        b"data",
        plain.as_bytes(),
        &mut tag,
    );
    let ciphertext = BASE64_STANDARD.encode([&sealed.unwrap()[..], &tag].concat());
    let resource = json!({"algorithm": "AEAD_AES_256_GCM", "ciphertext": ciphertext, "nonce": nonce, "associated_data": "data"});
    signed(json!({"event_type": event_type, "resource": resource}).to_string(), twist)
}

fn status_of(refund: &Payback) -> &'static str {
    match refund.state {
        RefundState::Succeeded => "SUCCESS",
        RefundState::Processing => "PROCESSING",
        RefundState::Failed => "CLOSED",
        RefundState::Abnormal => "ABNORMAL",
    }
}

fn refund_object(refund: &Payback, status_field: &str) -> Value {
    json!({
        "out_trade_no": refund.trade.number, "out_refund_no": refund.number, "refund_id": refund.id,
        status_field: status_of(refund), "amount": {"refund": refund.amount, "total": refund.trade.amount},
    })
}

fn prepay(books: &mut Books, asked: &Value, needs_payer: bool) -> Result<Value, (u16, &'static str)> {
    let (number, payer_id) =
        (asked.text("out_trade_no"), asked["payer"]["openid"].as_str().map(String::from));
    assert!(number.len() <= 32 && asked.text("notify_url").ends_with("/v1/callbacks/wechat"), "{asked}");
    assert_eq!((asked.text("mchid"), payer_id.is_some()), (MERCHANT_ID, needs_payer));
    let expiry: jiff::Timestamp = asked.text("time_expire").parse().unwrap();
    assert!((-60..=900).contains(&(expiry.as_second() - unix_now())), "{asked}");
    match books.trade(number) {
        Some(known) if known.payer_id != payer_id => return Err((400, "INVALID_REQUEST")),
        Some(_) => {}
        None => drop(books.add(Trade {
            number: number.into(),
            transaction_id: books.next_transaction_id(),
            order_id: number[..30].into(),
            buyer_id: asked.text("attach").into(),
            payer_id,
            amount: asked["amount"].number("total"),
            currency: asked["amount"].text("currency").into(),
            ..Trade::default()
        })),
    }
    Ok(json!({"prepay_id": format!("wx{number}")}))
}

fn route(books: &mut Books, call: &Call) -> Result<Value, (u16, &'static str)> {
    match (call.method.as_str(), &call.uri.path().split('/').skip(2).collect::<Vec<_>>()[..]) {
        ("POST", ["pay", "transactions", form @ ("app" | "jsapi")]) => {
            prepay(books, &call.json(), *form == "jsapi")
        }
        ("GET", ["pay", "transactions", "out-trade-no", number]) => {
            assert_eq!(call.form()["mchid"], MERCHANT_ID);
            Ok(Wechat::transaction(books.trade(number).ok_or((404, "ORDER_NOT_EXIST"))?, Twist::None))
        }
        ("POST", ["pay", "transactions", "out-trade-no", number, "close"]) => {
            match books.close(number).unwrap().state {
                TradeState::Paid => Err((400, "ORDERPAID")),
                _ => Ok(Value::Null),
            }
        }
        ("GET", ["refund", "domestic", "refunds", number]) => {
            Ok(refund_object(books.refund(number).ok_or((404, "RESOURCE_NOT_EXISTS"))?, "status"))
        }
        ("POST", ["refund", "domestic", "refunds"]) => {
            let asked = call.json();
            let (number, amount) = (asked.text("out_refund_no"), &asked["amount"]);
            let known = books.refund(number).cloned();
            let refund = known
                .or_else(|| books.pay_back(number, asked.text("transaction_id"), amount.number("refund")));
            let refund = refund.ok_or((403, "NOT_ENOUGH"))?;
            assert_eq!(amount.number("total"), refund.trade.amount);
            Ok(refund_object(&refund, "status"))
        }
        _ => panic!("no such route: {call:?}"),
    }
}

impl Dialect for Wechat {
    fn name(&self) -> &'static str {
        "wechat"
    }

    fn settings(&self, url: &str) -> Vec<(&'static str, String)> {
        let platform_keys =
            format!("{}\n{}PUB_KEY_ID_00\n{}", Self::KEY_ID, PLATFORM.public_pem(), OUTGOING.public_pem());
        vec![
            ("TILLROLL_WECHAT_URL", url.into()),
            ("TILLROLL_WECHAT_MERCHANT_ID", MERCHANT_ID.into()),
            ("TILLROLL_WECHAT_SERIAL", "5A1E".into()),
            ("TILLROLL_WECHAT_APP_ID", APP_ID.into()),
            ("TILLROLL_WECHAT_MINI_PROGRAM_ID", "wxmini".into()),
            ("TILLROLL_WECHAT_PRIVATE_KEY", MERCHANT.private_pem()),
            ("TILLROLL_WECHAT_PLATFORM_KEYS", platform_keys),
            ("TILLROLL_WECHAT_API_V3_KEY", format!("{OUTGOING_API_KEY} {}", Self::API_KEY)),
        ]
    }

    fn answer(&self, books: &mut Books, call: &Call) -> (u16, Message) {
        let (given, Call { method, uri, body, .. }) = (Self::credentials(call), call);
        let text = format!("{method}\n{uri}\n{}\n{}\n{body}\n", given["timestamp"], given["nonce_str"]);
        assert_eq!(
            (given["mchid"], given["serial_no"], given["signature"]),
            (MERCHANT_ID, "5A1E", &*MERCHANT.sign(&text))
        );
        assert_eq!(
            (call.header("wechatpay-serial"), call.header("accept")),
            (Self::KEY_ID, "application/json")
        );
        let twist = if books.answers_are_forged { Twist::UnknownKey } else { Twist::None };
        match route(books, call) {
            Ok(Value::Null) => (204, signed(String::new(), twist)),
            Ok(answer) => (200, signed(answer.to_string(), twist)),
            Err((status, code)) => (status, json!({"code": code, "message": "不行"}).into()),
        }
    }

    fn open(&self, books: &mut Books, _: &Value, started: &Value) -> Trade {
        let sdk = &started["sdk"];
        let (last_line, signature) = match sdk.text("appId") {
            APP_ID => (sdk.text("prepayId"), sdk.text("sign")),
            _ => (sdk.text("package"), sdk.text("paySign")),
        };
        let text = [sdk.text("appId"), sdk.text("timeStamp"), sdk.text("nonceStr"), last_line, ""].join("\n");
        assert_eq!(signature, MERCHANT.sign(&text));
        books.trade(last_line.split_once("wx").unwrap().1).unwrap().clone()
    }

    fn payment_notice(&self, trade: &Trade, twist: Twist) -> Message {
        notice("TRANSACTION.SUCCESS", Self::transaction(trade, twist), twist)
    }

    fn refund_notice(&self, refund: &Payback) -> Message {
        let resource = refund_object(refund, "refund_status").with("mchid", MERCHANT_ID);
        notice(&format!("REFUND.{}", status_of(refund)), resource, Twist::None)
    }
}
