//! Signs payment notices and buyers' tokens, independently of the server's own signature code.

use base64::prelude::*;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use serde_json::{Value, json};

use super::{Client, JWT_SECRET, Request, SANDBOX_SECRET};

pub fn unix_now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn hmac_sha256(key: &[u8], message: &str) -> Vec<u8> {
    let key = PKey::hmac(key).unwrap();
    Signer::new(MessageDigest::sha256(), &key).unwrap().sign_oneshot_to_vec(message.as_bytes()).unwrap()
}

pub fn jwt(secret: &str, algorithm: &str, claims: Value) -> String {
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let signed = format!("{}.{}", encode(json!({"alg": algorithm, "typ": "JWT"})), encode(claims));
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac_sha256(secret.as_bytes(), &signed)))
}

/// The three headers of Standard Webhooks.
pub struct Signature {
    id: String,
    timestamp: i64,
    value: String,
}

impl Signature {
    pub fn new(secret: &str, timestamp: i64, body: &str) -> Self {
        Self::of(secret, format!("msg_{:x}", rand::random::<u64>()), timestamp, body)
    }

    pub fn of(secret: &str, id: String, timestamp: i64, body: &str) -> Self {
        let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).unwrap();
        let value = BASE64_STANDARD.encode(hmac_sha256(&key, &format!("{id}.{timestamp}.{body}")));
        Self { id, timestamp, value }
    }

    pub fn headers(self) -> [(&'static str, String); 3] {
        let (timestamp, signature) = (self.timestamp.to_string(), format!("v1,{}", self.value));
        [("webhook-id", self.id), ("webhook-timestamp", timestamp), ("webhook-signature", signature)]
    }
}

impl Client {
    pub fn as_buyer(&self, buyer: &str) -> Self {
        self.with_bearer(&jwt(JWT_SECRET, "HS256", json!({"sub": buyer, "exp": unix_now() + 3600})))
    }

    /// A callback from the sandbox provider.
    pub fn notify(&self, notice: &Value) -> Request {
        let body = notice.to_string();
        self.notify_signed(&body, Signature::new(SANDBOX_SECRET, unix_now(), &body))
    }

    pub fn notify_signed(&self, body: &str, signature: Signature) -> Request {
        let request = self.anonymous().post_raw("/v1/callbacks/sandbox", body);
        signature.headers().iter().fold(request, |request, (name, value)| request.header(name, value))
    }
}
