//! Answers that are the same for every caller, and that shared caches may keep.

use std::marker::PhantomData;

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Reply, Responses, reply};
use crate::digest::digest;

/// A JSON response that is serialized once, and is cheap to clone.
pub struct Cacheable<T> {
    /// `None` if the caller already has this version.
    body: Option<Bytes>,
    /// The ETag depends only on the body, so that every node gives the same one.
    etag: HeaderValue,
    policy: &'static str,
    shown: PhantomData<fn() -> T>,
}

impl<T: Serialize> Cacheable<T> {
    pub fn new(body: &T, policy: &'static str) -> Self {
        Self::of_bytes(reply::to_json(body), policy)
    }

    pub fn of_bytes(body: Bytes, policy: &'static str) -> Self {
        let etag =
            HeaderValue::try_from(format!("\"{}\"", digest(&[&body]))).expect("a digest is plain text");
        Self { body: Some(body), etag, policy, shown: PhantomData }
    }

    /// Drops the body if `If-None-Match` has its ETag. Weak tags match too, since a compressing proxy weakens them.
    pub fn or_not_modified(self, request: &HeaderMap) -> Self {
        let lines = request.get_all(header::IF_NONE_MATCH).into_iter().filter_map(|line| line.to_str().ok());
        let mut tags = lines.flat_map(|line| line.split(',')).map(|tag| tag.trim().trim_start_matches("W/"));
        let is_known = tags.any(|tag| tag == "*" || tag == self.etag);
        Self { body: self.body.filter(|_| !is_known), ..self }
    }
}

impl<T> Clone for Cacheable<T> {
    fn clone(&self) -> Self {
        Self { body: self.body.clone(), etag: self.etag.clone(), ..*self }
    }
}

impl<T> IntoResponse for Cacheable<T> {
    fn into_response(self) -> Response {
        let mut response = match self.body {
            Some(body) => reply::response(StatusCode::OK, reply::JSON, body),
            None => StatusCode::NOT_MODIFIED.into_response(),
        };
        response.headers_mut().insert(header::ETAG, self.etag);
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static(self.policy));
        response
    }
}

impl<T: JsonSchema> OperationOutput for Cacheable<T> {
    type Inner = T;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
        Reply::<200, T>::operation_response(context, operation)
    }

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
        let unchanged = openapi::Response {
            description: "The ETag in If-None-Match is current".into(),
            ..Default::default()
        };
        let mut responses = Reply::<200, T>::inferred_responses(context, operation);
        responses.push((Some(openapi::StatusCode::Code(304)), unchanged));
        responses
    }
}
