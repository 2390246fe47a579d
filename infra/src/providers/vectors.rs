//! Data from the tests of WeChat Pay's and Alipay's own libraries, in the folder that `TILLROLL_VECTORS` names.

use std::path::PathBuf;

use reqwest::header::HeaderMap;
use serde_json::Value;
use tillroll_events::Timestamp;

use super::{ApiKeys, CertificateSerials, PlatformKeys, PublicKeys, alipay, wechat};

fn vector(name: &str) -> Value {
    let folder =
        PathBuf::from(std::env::var_os("TILLROLL_VECTORS").expect("TILLROLL_VECTORS names a folder"));
    serde_json::from_slice(&std::fs::read(folder.join(name).with_extension("json")).unwrap()).unwrap()
}

fn cases(vector: &Value) -> &[Value] {
    vector["cases"].as_array().filter(|cases| !cases.is_empty()).unwrap()
}

fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap()
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn wechat_signs_this_text_of_a_request() {
    for case in cases(&vector("wechat-request-string")) {
        let [method, path, nonce, body] = ["method", "path", "nonce", "body"].map(|field| text(case, field));
        let ours = wechat::signing::request_text(method, path, &case["timestamp"].to_string(), nonce, body);
        assert_eq!(ours, text(case, "string_to_sign").as_bytes());
    }
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn wechat_signatures_hold_or_not() {
    let vector = vector("wechat-rsa-verify");
    let keys: PublicKeys = text(&vector, "public_key_pem").parse().unwrap();
    for case in cases(&vector) {
        assert_eq!(
            keys.have_signed(text(case, "message").as_bytes(), text(case, "signature")),
            case["valid"]
        );
    }
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn wechat_resources_decrypt_or_not() {
    for case in cases(&vector("wechat-aes256gcm")) {
        let keys: ApiKeys = text(case, "key").parse().unwrap();
        let plain = keys.decrypt(&serde_json::from_value(case.clone()).unwrap());
        assert_eq!(plain.as_deref(), case["plaintext"].as_str().map(str::as_bytes));
    }
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn a_wechat_notice_is_genuine_for_five_minutes() {
    let vector = vector("wechat-notification");
    let keys: PlatformKeys = text(&vector, "certificate_pem").parse().unwrap();
    let headers: HeaderMap = (vector["headers"].as_object().unwrap().iter())
        .map(|(name, value)| (name.parse().unwrap(), value.as_str().unwrap().parse().unwrap()))
        .collect();
    let after = |seconds| Timestamp::from_ms((vector["now"].as_i64().unwrap() + seconds) * 1000);
    let body = text(&vector, "body").as_bytes();
    assert_eq!(keys.verify(&headers, body, after(0)), Ok(()));
    assert!(keys.verify(&headers, &body[1..], after(0)).is_err());
    assert!(keys.verify(&headers, body, after(301)).is_err());
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn an_alipay_answer_is_signed_over_the_bytes_of_its_member() {
    let vector = vector("alipay-response");
    let keys = text(&vector, "public_key_pem").parse().unwrap();
    let (method, body) = (text(&vector, "response_key").trim_end_matches("_response"), text(&vector, "body"));
    let signed = text(&vector["expected"], "signed_text");
    assert_eq!(alipay::signing::answer_to(method, &keys, body.as_bytes()), Some((signed, true)));
    let spaced = body.replace("\"msg\":", "\"msg\": ");
    assert!(!alipay::signing::answer_to(method, &keys, spaced.as_bytes()).unwrap().1);
}

#[test]
#[ignore = "needs TILLROLL_VECTORS"]
fn alipay_certificates_have_these_serials() {
    let vector = vector("alipay-cert-sn");
    let (roots, apps): (Vec<_>, Vec<_>) = cases(&vector).iter().partition(|case| case["root"] == true);
    for app in apps {
        let serials = CertificateSerials::new(text(app, "pem"), text(roots[0], "pem")).unwrap();
        assert_eq!((&*serials.app, &*serials.root), (text(app, "sn"), text(roots[0], "sn")));
    }
}
