//! What calls to providers and to webhook endpoints have in common.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use tillroll_commands::CallFailed;

use crate::StoreError;
use crate::error::with_causes;

/// Builds a client that follows no redirect, which would take a signed request to someone else.
pub fn client(builder: ClientBuilder, timeout: Duration) -> Result<Client, StoreError> {
    let built = builder.redirect(Policy::none()).timeout(timeout).user_agent("Tillroll").build();
    built.map_err(|error| StoreError::Unfit(format!("cannot set up HTTPS: {}", with_causes(&error))))
}

/// Converts an error, leaving out the URL, which may hold a password or a signature.
pub fn call_failed(error: reqwest::Error) -> CallFailed {
    CallFailed(with_causes(&error.without_url()))
}
