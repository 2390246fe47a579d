//! Signatures as the Standard Webhooks specification has them: HMAC-SHA256 over `id.timestamp.body`.

use std::str::FromStr;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use reqwest::header::HeaderMap;
use tillroll_events::{InvalidText, Timestamp};

const MOST_SKEW_SECONDS: u64 = 300;

/// The key must not be empty.
pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let signed = PKey::hmac(key).and_then(|key| {
        let mut signer = Signer::new(MessageDigest::sha256(), &key)?;
        parts.iter().try_for_each(|part| signer.update(part))?;
        signer.sign_to_vec()
    });
    signed.expect("OpenSSL has HMAC-SHA256")
}

/// Takes as long wherever the two differ.
pub fn same_secret(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && openssl::memcmp::eq(one, other)
}

/// Has no `Debug`, so that it cannot reach a log line.
#[derive(Clone)]
pub struct Secret(Vec<u8>);

impl FromStr for Secret {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let encoded = text.strip_prefix("whsec_").unwrap_or(text).trim_end_matches('=');
        let key = BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|key| !key.is_empty());
        key.map(Self).ok_or(InvalidText("whsec_ and then base64, such as whsec_$(openssl rand -base64 32)"))
    }
}

impl Secret {
    /// The text of a new secret.
    pub fn generate() -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    pub fn signature(&self, id: &str, seconds: &str, body: &[u8]) -> String {
        let mac = hmac_sha256(&self.0, &[id.as_bytes(), b".", seconds.as_bytes(), b".", body]);
        format!("v1,{}", BASE64_STANDARD.encode(mac))
    }

    /// The three headers of a delivery.
    pub fn headers(&self, id: &str, now: Timestamp, body: &[u8]) -> [(&'static str, String); 3] {
        let seconds = (now.ms() / 1000).to_string();
        let signature = self.signature(id, &seconds, body);
        [("webhook-id", id.to_owned()), ("webhook-timestamp", seconds), ("webhook-signature", signature)]
    }

    /// Says what is wrong with a delivery, if anything is.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<(), String> {
        let header = |name| {
            let text = headers.get(name).and_then(|value| value.to_str().ok());
            text.ok_or_else(|| format!("The {name} header is missing."))
        };
        let (id, seconds) = (header("webhook-id")?, header("webhook-timestamp")?);
        if !seconds.parse().is_ok_and(|sent: i64| sent.abs_diff(now.ms() / 1000) <= MOST_SKEW_SECONDS) {
            return Err(format!("The webhook-timestamp is not within {MOST_SKEW_SECONDS} seconds of now."));
        }
        let expected = self.signature(id, seconds, body);
        let mut offered = header("webhook-signature")?.split(' ');
        let matches = offered.any(|signature| same_secret(signature.as_bytes(), expected.as_bytes()));
        if matches { Ok(()) } else { Err("The webhook-signature does not match the body.".into()) }
    }
}
