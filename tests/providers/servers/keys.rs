//! RSA keys that are made anew for each run.

use std::sync::LazyLock;

use base64::prelude::*;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::Signer;

pub static MERCHANT: LazyLock<Key> = LazyLock::new(Key::new);
pub static PLATFORM: LazyLock<Key> = LazyLock::new(Key::new);
pub static OLD_PLATFORM: LazyLock<Key> = LazyLock::new(Key::new);

pub struct Key(PKey<Private>);

impl Key {
    fn new() -> Self {
        Self(PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap())
    }

    pub fn private_pem(&self) -> String {
        String::from_utf8(self.0.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    pub fn public_pem(&self) -> String {
        String::from_utf8(self.0.public_key_to_pem().unwrap()).unwrap()
    }

    /// Signing is deterministic, so a signature can be checked by signing the same text again.
    pub fn sign(&self, text: &str) -> String {
        let mut signer = Signer::new(MessageDigest::sha256(), &self.0).unwrap();
        BASE64_STANDARD.encode(signer.sign_oneshot_to_vec(text.as_bytes()).unwrap())
    }
}

/// A PEM's base64 alone, as Alipay's tools give it.
pub fn bare(pem: &str) -> String {
    pem.lines().filter(|line| !line.starts_with('-')).collect()
}
