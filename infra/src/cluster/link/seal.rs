//! Encrypts what nodes send each other under the cluster's secret, so that it is good for one log only.
//!
//! A request's header holds the time, a random salt and their signature. Its body and its reply are frames of
//! AES-256-GCM, under keys that are made from that salt and so belong to this one request.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::symm::{Cipher, decrypt_aead, encrypt_aead};
use tillroll_events::LogId;

use crate::crypto::{constant_time_eq, hmac_sha256};
use crate::now;

/// How far two nodes' clocks may be apart.
const TOLERANCE: Duration = Duration::from_mins(1);

type Salt = [u8; 32];
type Nonce = [u8; 12];
type Tag = [u8; 16];

#[derive(Clone)]
pub struct ClusterSecret(pub String);

pub(crate) struct Seal(String);

impl Seal {
    pub(super) fn new(secret: &ClusterSecret, log_id: LogId) -> Self {
        Self(format!("{log_id}.{}", secret.0))
    }

    /// A new request's header, and its keys.
    pub(super) fn begin(&self) -> (String, Pass) {
        let salt = rand::random();
        (self.header(now().ms(), salt), self.pass(salt))
    }

    /// Looks at the header alone, so that a stranger's body is never read.
    pub(crate) fn admit(&self, header: &[u8]) -> Option<Pass> {
        let bytes = BASE64_STANDARD.decode(header).ok()?;
        let (signed_ms, rest) = bytes.split_first_chunk()?;
        let (signed_ms, salt) = (i64::from_be_bytes(*signed_ms), *rest.first_chunk()?);
        let is_ours = constant_time_eq(self.header(signed_ms, salt).as_bytes(), header);
        (is_ours && u128::from(now().ms().abs_diff(signed_ms)) < TOLERANCE.as_millis())
            .then(|| self.pass(salt))
    }

    fn header(&self, signed_ms: i64, salt: Salt) -> String {
        let signed = [&signed_ms.to_be_bytes()[..], &salt].concat();
        BASE64_STANDARD.encode([&signed[..], &self.derive("header", &signed)].concat())
    }

    fn pass(&self, salt: Salt) -> Pass {
        Pass { request: Key(self.derive("request", &salt)), reply: Key(self.derive("reply", &salt)) }
    }

    fn derive(&self, purpose: &str, input: &[u8]) -> Vec<u8> {
        hmac_sha256(self.0.as_bytes(), &[purpose.as_bytes(), b".", input])
    }
}

/// The keys of one request that a node of this cluster has made.
pub struct Pass {
    pub(super) request: Key,
    pub(super) reply: Key,
}

pub(super) struct Key(Vec<u8>);

impl Key {
    /// The frame's length, and then its nonce, tag and ciphertext.
    pub(super) fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        // Not a counter, which would start again if a request were sent twice.
        let (nonce, mut tag): (Nonce, _) = (rand::random(), Tag::default());
        let encrypted = encrypt_aead(Cipher::aes_256_gcm(), &self.0, Some(&nonce), &[], plain, &mut tag)
            .expect("the key and the nonce have the cipher's lengths");
        let length = (nonce.len() + tag.len() + encrypted.len()) as u64;
        [&length.to_be_bytes()[..], &nonce, &tag, &encrypted].concat()
    }

    /// Nothing if the frame was altered, or made with another key.
    pub(super) fn decrypt(&self, frame: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest): (&Nonce, _) = frame.get(size_of::<u64>()..)?.split_first_chunk()?;
        let (tag, encrypted): (&Tag, _) = rest.split_first_chunk()?;
        decrypt_aead(Cipher::aes_256_gcm(), &self.0, Some(nonce), &[], encrypted, tag).ok()
    }
}

/// The frame that the bytes begin with, once all of it has arrived.
pub(super) fn first_frame(bytes: &[u8]) -> Option<&[u8]> {
    let length = usize::try_from(u64::from_be_bytes(*bytes.first_chunk()?)).ok()?;
    bytes.get(..length.checked_add(size_of::<u64>())?)
}
