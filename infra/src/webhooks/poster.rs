//! One signed POST.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use tillroll_commands::payments::ProviderDown;
use tillroll_commands::webhooks::{HookAnswer, HookCall};
use tillroll_events::EndpointId;
use tokio::sync::Semaphore;

use crate::error::with_causes;
use crate::standard_webhooks::Secret;
use crate::{StoreError, now};

const TIMEOUT: Duration = Duration::from_secs(15);
/// For each endpoint, so that a slow one holds up no other and a burst does not flood it.
const POSTS_AT_ONCE: usize = 32;
const LONGEST_ANSWER_BYTES: usize = 16 * 1024;

pub(crate) struct Poster {
    http: reqwest::Client,
    lanes: Mutex<HashMap<EndpointId, Arc<Semaphore>>>,
}

impl Poster {
    pub(crate) fn new() -> Result<Self, StoreError> {
        let built = reqwest::Client::builder()
            .redirect(Policy::none())
            .timeout(TIMEOUT)
            .user_agent("Tillroll")
            .build();
        let http = built
            .map_err(|error| StoreError::Unfit(format!("cannot set up HTTPS: {}", with_causes(&error))))?;
        Ok(Self { http, lanes: Mutex::default() })
    }

    pub(crate) async fn post(&self, call: &HookCall) -> Result<HookAnswer, ProviderDown> {
        let HookCall { endpoint, id, body } = call;
        let secret: Secret =
            endpoint.secret.parse().map_err(|_| ProviderDown("its secret cannot be read".into()))?;
        let lane = self
            .lanes
            .lock()
            .entry(endpoint.id)
            .or_insert_with(|| Arc::new(Semaphore::new(POSTS_AT_ONCE)))
            .clone();
        let _place = lane.acquire().await;

        let request =
            self.http.post(&endpoint.url).header(CONTENT_TYPE, "application/json").body(body.to_string());
        let headers = secret.headers(id, now(), body.as_bytes());
        let signed = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        // A URL may hold a password.
        let down = |error: reqwest::Error| ProviderDown(with_causes(&error.without_url()));
        let mut response = signed.send().await.map_err(down)?;
        let mut answer = HookAnswer { status: response.status().as_u16(), body: Vec::new() };
        while answer.body.len() < LONGEST_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(down)?
        {
            answer.body.extend_from_slice(&chunk);
        }
        Ok(answer)
    }
}
