//! How WeChat Pay signs and encrypts.

use std::str::FromStr;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::symm::{Cipher, decrypt_aead};
use reqwest::header::HeaderMap;
use serde::Deserialize;
use tillroll_events::{InvalidText, Timestamp};

use crate::providers::PublicKeys;
use crate::standard_webhooks::{check_fresh, header};

const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;

/// What a signature covers: each part, and a newline after it.
pub(in crate::providers) fn lines(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| part.iter().chain(b"\n")).copied().collect()
}

pub(in crate::providers) fn request_text(
    method: &str,
    path: &str,
    seconds: &str,
    nonce: &str,
    body: &str,
) -> Vec<u8> {
    lines(&[method, path, seconds, nonce, body].map(str::as_bytes))
}

/// WeChat's public keys and platform certificates, each under the name that `Wechatpay-Serial` gives it.
pub struct PlatformKeys(PublicKeys);

impl FromStr for PlatformKeys {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let keys: PublicKeys = text.parse()?;
        let are_named = keys.0.iter().all(|key| key.name.is_some());
        are_named
            .then_some(Self(keys))
            .ok_or(InvalidText("each public key's PUB_KEY_ID_… on the line above its PEM"))
    }
}

impl PlatformKeys {
    /// The name of the key that WeChat is asked to sign its responses with.
    pub(super) fn first_name(&self) -> &str {
        self.0.0.first().and_then(|key| key.name.as_deref()).unwrap_or_default()
    }

    /// Checks the signature of a response or a notice. The error says what is wrong.
    pub(in crate::providers) fn verify(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), String> {
        let (seconds, nonce) = (header(headers, "wechatpay-timestamp")?, header(headers, "wechatpay-nonce")?);
        check_fresh("wechatpay-timestamp", seconds, now)?;
        let serial = header(headers, "wechatpay-serial")?.trim_start_matches('0');
        let is_named = |name: &String| name.trim_start_matches('0').eq_ignore_ascii_case(serial);
        let key = self.0.0.iter().find(|key| key.name.as_ref().is_some_and(is_named));
        let key = key.ok_or("The wechatpay-serial names no key that is configured.")?;
        let signed = lines(&[seconds.as_bytes(), nonce.as_bytes(), body]);
        match key.has_signed(&signed, header(headers, "wechatpay-signature")?) {
            true => Ok(()),
            false => Err("The wechatpay-signature does not match the body.".into()),
        }
    }
}

/// The encrypted part of a notice.
#[derive(Deserialize)]
pub(in crate::providers) struct Resource {
    ciphertext: String,
    nonce: String,
    associated_data: Option<String>,
}

/// One or more APIv3 keys, because notices under the old key keep coming for a day after a change.
pub struct ApiKeys(Vec<[u8; 32]>);

impl FromStr for ApiKeys {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let keys = text.split_whitespace().map(|key| key.as_bytes().try_into()).collect::<Result<_, _>>();
        keys.map(Self).map_err(|_| InvalidText("keys of 32 characters each"))
    }
}

impl ApiKeys {
    pub(in crate::providers) fn decrypt(&self, resource: &Resource) -> Option<Vec<u8>> {
        let sealed = BASE64_STANDARD.decode(&resource.ciphertext).ok()?;
        let (ciphertext, tag) = sealed.split_last_chunk::<TAG_BYTES>()?;
        let nonce: &[u8; NONCE_BYTES] = resource.nonce.as_bytes().try_into().ok()?;
        let associated = resource.associated_data.as_deref().unwrap_or_default().as_bytes();
        self.0.iter().find_map(|key| {
            decrypt_aead(Cipher::aes_256_gcm(), key, Some(nonce), associated, ciphertext, tag).ok()
        })
    }
}
