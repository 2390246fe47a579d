//! Signatures as the Standard Webhooks specification has them: HMAC-SHA256 over `id.timestamp.body`.

use std::str::FromStr;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use tillroll_events::{InvalidText, Timestamp};

use crate::crypto::{constant_time_eq, hmac_sha256};
use crate::now;

const MAX_SKEW_SECONDS: u64 = 300;

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, String> {
    let text = headers.get(name).and_then(|value| value.to_str().ok());
    text.ok_or_else(|| format!("The {name} header is missing."))
}

/// Refuses a signature that is old enough to be a replay.
pub(crate) fn check_fresh(name: &str, seconds: &str, now: Timestamp) -> Result<(), String> {
    match seconds.parse().is_ok_and(|sent: i64| sent.abs_diff(now.ms() / 1000) <= MAX_SKEW_SECONDS) {
        true => Ok(()),
        false => Err(format!("The {name} is not within {MAX_SKEW_SECONDS} seconds of now.")),
    }
}

/// One key, or several while one replaces another. Has no `Debug`, so that it cannot reach a log line.
#[derive(Clone)]
pub struct Secret(Vec<Vec<u8>>);

impl FromStr for Secret {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let key = |word: &str| {
            let encoded = word.strip_prefix("whsec_").unwrap_or(word).trim_end_matches('=');
            BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|key| !key.is_empty())
        };
        let keys =
            text.split_whitespace().map(key).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        keys.map(Self).ok_or(InvalidText("whsec_ and then base64, such as whsec_$(openssl rand -base64 32)"))
    }
}

impl Secret {
    /// Returns a new random secret as text.
    pub fn generate() -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    /// The length of the shortest key, in bytes.
    pub fn shortest_key(&self) -> usize {
        self.0.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// Returns one signature for each key, separated by spaces.
    pub(crate) fn signature(&self, id: &str, seconds: &str, body: &[u8]) -> String {
        let sign = |key: &Vec<u8>| {
            let mac = hmac_sha256(key, &[id.as_bytes(), b".", seconds.as_bytes(), b".", body]);
            format!("v1,{}", BASE64_STANDARD.encode(mac))
        };
        self.0.iter().map(sign).collect::<Vec<_>>().join(" ")
    }

    /// The three headers of a delivery.
    pub fn headers(&self, id: &str, now: Timestamp, body: &[u8]) -> [(&'static str, String); 3] {
        let seconds = (now.ms() / 1000).to_string();
        let signature = self.signature(id, &seconds, body);
        [("webhook-id", id.to_owned()), ("webhook-timestamp", seconds), ("webhook-signature", signature)]
    }

    /// Gives a request this JSON as its body, signed now.
    pub(crate) fn sign(&self, request: RequestBuilder, id: &str, body: String) -> RequestBuilder {
        let headers = self.headers(id, now(), body.as_bytes());
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Checks a delivery's signature and age. The error says what is wrong.
    pub(crate) fn verify(&self, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<(), String> {
        let (id, seconds) = (header(headers, "webhook-id")?, header(headers, "webhook-timestamp")?);
        check_fresh("webhook-timestamp", seconds, now)?;
        let expected = self.signature(id, seconds, body);
        let is_expected = |offered: &str| {
            expected.split(' ').any(|own| constant_time_eq(offered.as_bytes(), own.as_bytes()))
        };
        let matches = header(headers, "webhook-signature")?.split(' ').any(is_expected);
        if matches { Ok(()) } else { Err("The webhook-signature does not match the body.".into()) }
    }
}
