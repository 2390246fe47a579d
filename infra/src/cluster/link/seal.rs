//! Signs what a node sends with the cluster's secret, so that it is good for one log only.

use std::str::FromStr;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::sha::Sha256;
use tillroll_events::{InvalidText, LogId};

use crate::now;
use crate::standard_webhooks::{hmac_sha256, same_secret};

/// How far two nodes' clocks may be apart.
const TOLERANCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct ClusterSecret(String);

impl FromStr for ClusterSecret {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        (!text.is_empty()).then(|| Self(text.into())).ok_or(InvalidText("a secret that is not empty"))
    }
}

pub(crate) struct Seal(String);

impl Seal {
    pub(super) fn new(secret: &ClusterSecret, log_id: LogId) -> Self {
        Self(format!("{log_id}.{}", secret.0))
    }

    pub(super) fn header_for(&self, body: &[u8]) -> String {
        self.header(now().ms(), sha256(body))
    }

    /// Looks at the header alone, so that a stranger's body is never read.
    pub(crate) fn admit(&self, header: &[u8]) -> Option<Pass> {
        let bytes = BASE64_STANDARD.decode(header).ok()?;
        let (signed_ms, rest) = bytes.split_first_chunk()?;
        let (signed_ms, digest) = (i64::from_be_bytes(*signed_ms), *rest.first_chunk()?);
        let is_ours = same_secret(self.header(signed_ms, digest).as_bytes(), header);
        (is_ours && u128::from(now().ms().abs_diff(signed_ms)) < TOLERANCE.as_millis())
            .then_some(Pass(digest))
    }

    fn header(&self, signed_ms: i64, digest: [u8; 32]) -> String {
        let signed = [&signed_ms.to_be_bytes()[..], &digest].concat();
        BASE64_STANDARD.encode([&signed[..], &hmac_sha256(self.0.as_bytes(), &[&signed])].concat())
    }
}

/// Proof that a node has signed a body with this digest.
pub struct Pass([u8; 32]);

impl Pass {
    pub(super) fn is_for(&self, body: &[u8]) -> bool {
        sha256(body) == self.0
    }
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = Sha256::new();
    hash.update(bytes);
    hash.finish()
}
