//! Alipay's signatures and certificate serials.

use std::collections::BTreeMap;

use openssl::hash::{MessageDigest, hash};
use openssl::x509::X509;
use serde_json::value::RawValue;
use tillroll_events::InvalidText;

use crate::providers::PublicKeys;

/// Parameters sorted by name, as a signature needs them.
pub(super) type Parameters = BTreeMap<String, String>;

pub(super) fn signed_text(parameters: &Parameters) -> String {
    parameters.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

/// A notice's parameters, if Alipay has signed them.
pub(super) fn verified_notice(keys: &PublicKeys, body: &[u8]) -> Result<Parameters, String> {
    let mut parameters: Parameters = serde_urlencoded::from_bytes(body).unwrap_or_default();
    let signature = parameters.remove("sign").ok_or("The body is no form with a sign.")?;
    // The algorithm is fixed, and never taken from the message.
    parameters.remove("sign_type");
    match keys.have_signed(signed_text(&parameters).as_bytes(), &signature) {
        true => Ok(parameters),
        false => Err("The sign does not match the parameters.".into()),
    }
}

/// Returns the text of the response's member for this method, and whether Alipay signed those exact bytes.
pub(in crate::providers) fn answer_to<'a>(
    method: &str,
    keys: &PublicKeys,
    body: &'a [u8],
) -> Option<(&'a str, bool)> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
    let name = format!("{}_response", method.replace('.', "_"));
    let text = members.get(&name).or(members.get("error_response"))?.get();
    let signature = members.get("sign").and_then(|sign| serde_json::from_str::<String>(sign.get()).ok());
    Some((text, signature.is_some_and(|signature| keys.have_signed(text.as_bytes(), &signature))))
}

/// The serials by which an app in certificate mode identifies its certificates.
pub struct CertificateSerials {
    pub(in crate::providers) app: String,
    pub(in crate::providers) root: String,
}

impl CertificateSerials {
    pub fn new(app_pem: &str, roots_pem: &str) -> Result<Self, InvalidText> {
        // The bundle also has roots for China's SM2, which Alipay leaves out of the serial.
        let is_rsa = |root: &&X509| {
            root.signature_algorithm()
                .object()
                .nid()
                .long_name()
                .is_ok_and(|name| name.ends_with("RSAEncryption"))
        };
        let serials = || {
            let roots = X509::stack_from_pem(roots_pem.as_bytes()).ok()?;
            let roots: Vec<_> = roots.iter().filter(is_rsa).map(serial).collect::<Option<_>>()?;
            let app = serial(&X509::from_pem(app_pem.as_bytes()).ok()?)?;
            (!roots.is_empty()).then(|| Self { app, root: roots.join("_") })
        };
        serials().ok_or(InvalidText("the app's certificate and Alipay's root certificates, as PEM"))
    }
}

/// A certificate's serial is the MD5 of its issuer's name, last part first, and its serial number in decimal.
fn serial(certificate: &X509) -> Option<String> {
    let mut issuer = Vec::new();
    for entry in certificate.issuer_name().entries() {
        let value = str::from_utf8(entry.data().as_slice()).ok()?;
        issuer.insert(0, format!("{}={value}", entry.object().nid().short_name().ok()?));
    }
    let number = certificate.serial_number().to_bn().ok()?.to_dec_str().ok()?;
    Some(hex::encode(hash(MessageDigest::md5(), format!("{}{number}", issuer.join(",")).as_bytes()).ok()?))
}
