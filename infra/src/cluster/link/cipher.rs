//! Encrypts traffic between nodes. Keys derive from the cluster's secret and the log's id, so they fit only one log.
//!
//! A request's header holds the time, a random salt and their signature. Its body and its reply are AES-256-GCM frames,
//! under keys that derive from that salt and so belong to this one request.

use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::symm::{Cipher, decrypt_aead, encrypt_aead};
use tillroll_events::LogId;

use crate::crypto::{constant_time_eq, hmac_sha256};
use crate::now;

/// How far two nodes' clocks may be apart.
const MAX_CLOCK_SKEW: Duration = Duration::from_mins(1);

type Salt = [u8; 32];
type Nonce = [u8; 12];
type Tag = [u8; 16];

#[derive(Clone)]
pub struct ClusterSecret(pub String);

pub(crate) struct LinkCipher(String);

impl LinkCipher {
    pub(super) fn new(secret: &ClusterSecret, log_id: LogId) -> Self {
        Self(format!("{log_id}.{}", secret.0))
    }

    /// Returns the header and the keys for a new request.
    pub(super) fn begin_request(&self) -> (String, LinkKeys) {
        let salt = rand::random();
        (self.header(now().ms(), salt), self.keys(salt))
    }

    /// Checks the header's signature and age. Only the header is needed, so an unauthenticated body is never read.
    pub(crate) fn authenticate(&self, header: &[u8]) -> Option<LinkKeys> {
        let bytes = BASE64_STANDARD.decode(header).ok()?;
        let (signed_ms, rest) = bytes.split_first_chunk()?;
        let (signed_ms, salt) = (i64::from_be_bytes(*signed_ms), *rest.first_chunk()?);
        let is_ours = constant_time_eq(self.header(signed_ms, salt).as_bytes(), header);
        (is_ours && u128::from(now().ms().abs_diff(signed_ms)) < MAX_CLOCK_SKEW.as_millis())
            .then(|| self.keys(salt))
    }

    fn header(&self, signed_ms: i64, salt: Salt) -> String {
        let signed = [&signed_ms.to_be_bytes()[..], &salt].concat();
        BASE64_STANDARD.encode([&signed[..], &self.derive("header", &signed)].concat())
    }

    fn keys(&self, salt: Salt) -> LinkKeys {
        LinkKeys { request: Key(self.derive("request", &salt)), reply: Key(self.derive("reply", &salt)) }
    }

    fn derive(&self, purpose: &str, input: &[u8]) -> Vec<u8> {
        hmac_sha256(self.0.as_bytes(), &[purpose.as_bytes(), b".", input])
    }
}

/// The encryption keys of one request between nodes.
pub struct LinkKeys {
    pub(super) request: Key,
    pub(super) reply: Key,
}

pub(super) struct Key(Vec<u8>);

impl Key {
    /// Returns a frame: its length, then the nonce, tag and ciphertext.
    pub(super) fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        // The nonce is random, because a counter would repeat if a request were sent twice.
        let (nonce, mut tag): (Nonce, _) = (rand::random(), Tag::default());
        let encrypted = encrypt_aead(Cipher::aes_256_gcm(), &self.0, Some(&nonce), &[], plain, &mut tag)
            .expect("the key and the nonce have the cipher's lengths");
        let length = (nonce.len() + tag.len() + encrypted.len()) as u64;
        [&length.to_be_bytes()[..], &nonce, &tag, &encrypted].concat()
    }

    /// Returns `None` if the frame was altered or made with another key.
    pub(super) fn decrypt(&self, frame: &[u8]) -> Option<Vec<u8>> {
        let (nonce, rest): (&Nonce, _) = frame.get(size_of::<u64>()..)?.split_first_chunk()?;
        let (tag, encrypted): (&Tag, _) = rest.split_first_chunk()?;
        decrypt_aead(Cipher::aes_256_gcm(), &self.0, Some(nonce), &[], encrypted, tag).ok()
    }
}

/// Returns the first frame in `bytes`, if all of it has arrived.
pub(super) fn first_frame(bytes: &[u8]) -> Option<&[u8]> {
    let length = usize::try_from(u64::from_be_bytes(*bytes.first_chunk()?)).ok()?;
    bytes.get(..length.checked_add(size_of::<u64>())?)
}
