//! Calls between nodes, over HTTP. Each is signed with the cluster's secret, and is good for one log only.

use std::str::FromStr;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use openssl::sha::Sha256;
use serde::{Deserialize, Serialize};
use tillroll_commands::owner::{Answer, Request};
use tillroll_events::{InvalidText, LogId, Partition};

use crate::standard_webhooks::{hmac_sha256, same_secret};
use crate::{StoreError, now};

pub const LINK_PATH: &str = "/internal/link";
pub const LINK_HEADER: &str = "tillroll-node";

/// Longer than a turn and an append that times out, one after the other.
const PATIENCE: Duration = Duration::from_secs(20);
const CONNECT_PATIENCE: Duration = Duration::from_secs(1);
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

#[derive(Serialize, Deserialize)]
pub(crate) enum Call<R = Request> {
    Request(R),
    /// From a successor that has caught up: finish what is in flight, and stop serving.
    Yield {
        partition: Partition,
        epoch: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Answer(Answer),
    Yielded,
    /// Nothing was done.
    Declined,
}

pub(crate) enum Outcome {
    Response(Response),
    /// The call may have been carried out.
    Unknown,
}

/// Proof that a node has signed a body with this digest.
pub struct Pass([u8; 32]);

pub(crate) struct Link {
    client: reqwest::Client,
    key: String,
}

impl Link {
    pub(super) fn new(secret: &ClusterSecret, log_id: LogId) -> Result<Self, StoreError> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_PATIENCE)
            .timeout(PATIENCE)
            .pool_idle_timeout(Duration::from_secs(30))
            .build()
            .map_err(|error| StoreError::Unfit(format!("cannot call other nodes: {error}")))?;
        Ok(Self { client, key: format!("{log_id}.{}", secret.0) })
    }

    pub(crate) async fn call(&self, address: &str, call: &Call<&Request>) -> Outcome {
        let body = serde_json::to_vec(call).expect("requests have only string keys");
        let header = self.header(now().ms(), sha256(&body));
        let request = self.client.post(format!("{address}{LINK_PATH}")).header(LINK_HEADER, header);
        match request.body(body).send().await {
            Err(error) if error.is_connect() => Outcome::Response(Response::Declined),
            Ok(response) if response.status().is_client_error() => {
                tracing::warn!(
                    address,
                    status = %response.status(),
                    "another node turned a call away; check TILLROLL_CLUSTER_SECRET, --advertise and the clocks"
                );
                Outcome::Response(Response::Declined)
            }
            Ok(response) => response.json().await.map_or(Outcome::Unknown, Outcome::Response),
            Err(_) => Outcome::Unknown,
        }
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
        BASE64_STANDARD.encode([&signed[..], &hmac_sha256(self.key.as_bytes(), &[&signed])].concat())
    }
}

impl Pass {
    pub(crate) fn open(self, body: &[u8]) -> Option<Call> {
        (sha256(body) == self.0).then(|| serde_json::from_slice(body).ok())?
    }
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = Sha256::new();
    hash.update(bytes);
    hash.finish()
}
