//! Buyers' JWTs: HS256, with the buyer in `sub`, an expiry, and any `segments`.

use hmac::{Hmac, KeyInit, Mac};
use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{self, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use sha2::Sha256;
use tillroll_events::{BuyerId, Segments};

use crate::http::Problem;

/// A provider with only HS256. The library's own providers would bring in every algorithm.
static HS256_ONLY: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: |algorithm, key| match algorithm {
        Algorithm::HS256 => Ok(Box::new(Hs256(key.try_get_as_bytes()?.to_vec()))),
        _ => Err(ErrorKind::InvalidAlgorithm.into()),
    },
    key_utils: KeyUtils::new_unimplemented(),
};

struct Hs256(Vec<u8>);

impl Verifier<Vec<u8>> for Hs256 {
    fn verify(&self, message: &[u8], offered: &Vec<u8>) -> Result<(), signature::Error> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).map_err(|_| signature::Error::new())?;
        mac.chain_update(message).verify_slice(offered).map_err(|_| signature::Error::new())
    }
}

impl JwtVerifier for Hs256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::HS256
    }
}

#[derive(Deserialize)]
pub struct Claims {
    pub sub: BuyerId,
    pub segments: Option<Segments>,
}

pub struct TokenVerifier {
    key: DecodingKey,
    validation: Validation,
}

impl TokenVerifier {
    /// A token must name the `audience` if there is one, and must name none otherwise.
    pub fn new(secret: &str, audience: Option<&str>) -> anyhow::Result<Self> {
        // This fails only if the provider is already installed.
        let _ = HS256_ONLY.install_default();
        let mut validation = Validation::new(Algorithm::HS256);
        (validation.validate_aud, validation.validate_nbf, validation.leeway) = (true, true, 5);
        if let Some(audience) = audience {
            validation.set_audience(&[audience]);
            validation.set_required_spec_claims(&["exp", "aud"]);
        }
        Ok(Self { key: DecodingKey::from_secret(secret.as_bytes())?, validation })
    }

    pub fn claims(&self, token: &str) -> Result<Claims, Problem> {
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.key, &self.validation);
        decoded.map(|token| token.claims).map_err(|error| match error.kind() {
            ErrorKind::InvalidAudience => {
                Problem::unauthorized("The token is refused: its `aud` is not this server's --jwt-audience.")
            }
            _ => Problem::unauthorized(format!("The token is refused: {error}.")),
        })
    }
}
