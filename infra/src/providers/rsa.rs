//! RSA signatures as WeChat Pay and Alipay make them: PKCS #1 v1.5 with SHA-256, in base64.

use std::str::FromStr;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::hash::MessageDigest;
use openssl::pkey::{HasPublic, PKey, Private, Public};
use openssl::sign::{Signer, Verifier};
use openssl::x509::X509;
use tillroll_events::InvalidText;

const MIN_BITS: u32 = 2048;

fn check_key_strength<T: HasPublic>(key: PKey<T>) -> Option<PKey<T>> {
    (key.rsa().is_ok() && key.bits() >= MIN_BITS).then_some(key)
}

pub struct PrivateKey(PKey<Private>);

impl FromStr for PrivateKey {
    type Err = InvalidText;

    /// Alipay's tools give a key as bare base64.
    fn from_str(text: &str) -> Result<Self, InvalidText> {
        let key = match BASE64_STANDARD.decode(text) {
            Ok(der) => PKey::private_key_from_der(&der),
            // With no passphrase at all, OpenSSL would ask for one at the terminal.
            Err(_) => PKey::private_key_from_pem_passphrase(text.as_bytes(), b""),
        };
        let key = key.ok().and_then(check_key_strength);
        key.map(Self)
            .ok_or(InvalidText("an unencrypted RSA private key of 2048 bits or more, as PEM or base64"))
    }
}

impl PrivateKey {
    pub(super) fn sign(&self, message: &[u8]) -> String {
        let signed = Signer::new(MessageDigest::sha256(), &self.0)
            .and_then(|mut signer| signer.sign_oneshot_to_vec(message));
        BASE64_STANDARD.encode(signed.expect("an RSA key can sign"))
    }
}

pub(super) struct PublicKey {
    key: PKey<Public>,
    /// A certificate's serial number in hexadecimal, or else the word on the line above the key.
    pub name: Option<String>,
}

impl PublicKey {
    fn from_pem(pem: &str, label: Option<&str>) -> Option<Self> {
        let Ok(certificate) = X509::from_pem(pem.as_bytes()) else {
            let key = check_key_strength(PKey::public_key_from_pem(pem.as_bytes()).ok()?)?;
            return Some(Self { key, name: label.map(String::from) });
        };
        let serial = certificate.serial_number().to_bn().ok()?.to_hex_str().ok()?.to_string();
        Some(Self { key: check_key_strength(certificate.public_key().ok()?)?, name: Some(serial) })
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let Ok(signature) = BASE64_STANDARD.decode(signature) else { return false };
        Verifier::new(MessageDigest::sha256(), &self.key)
            .and_then(|mut verifier| verifier.verify_oneshot(&signature, message))
            .unwrap_or(false)
    }
}

/// One or more keys, so that an old key and a new one can overlap.
pub struct PublicKeys(pub(super) Vec<PublicKey>);

impl FromStr for PublicKeys {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        const BEGIN: &str = "-----BEGIN ";
        let from_pem = |(start, _): (usize, &str)| {
            // OpenSSL skips blocks of other kinds, so it must see only this one.
            let end = text[start + 1..].find(BEGIN).map_or(text.len(), |length| start + 1 + length);
            let label = text[..start].split_whitespace().next_back().filter(|word| !word.ends_with('-'));
            PublicKey::from_pem(&text[start..end], label)
        };
        let from_base64 = |word| {
            let key =
                check_key_strength(PKey::public_key_from_der(&BASE64_STANDARD.decode(word).ok()?).ok()?)?;
            Some(PublicKey { key, name: None })
        };
        let keys: Option<Vec<_>> = match text.contains(BEGIN) {
            true => text.match_indices(BEGIN).map(from_pem).collect(),
            false => text.split_whitespace().map(from_base64).collect(),
        };
        let keys = keys.filter(|keys| !keys.is_empty());
        keys.map(Self)
            .ok_or(InvalidText("RSA public keys or certificates of 2048 bits or more, as PEM or base64"))
    }
}

impl PublicKeys {
    pub(super) fn have_signed(&self, message: &[u8], signature: &str) -> bool {
        self.0.iter().any(|key| key.has_signed(message, signature))
    }
}
