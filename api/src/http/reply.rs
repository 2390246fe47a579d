//! Successful answers.

use std::fmt::Write;

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::{Found, Saga};
use tillroll_events::log::Position;
use tillroll_infra::Engine;
use tillroll_projections::Page;

use super::versions::etag;
use super::{Problem, Responses, Versioned};

pub(super) const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub type Answered<T> = Result<Reply<200, T>, Problem>;
pub type Created<T> = Result<Reply<201, T>, Problem>;
/// 201 for something new, and 200 for its natural duplicate or a dry run.
pub type CreatedOrFound<T> = Result<Reply<201, T, true>, Problem>;

pub struct Reply<const STATUS: u16, T, const OR_FOUND: bool = false> {
    status: u16,
    body: T,
    position: Option<HeaderValue>,
    etag: Option<HeaderValue>,
}

impl<const STATUS: u16, T> Reply<STATUS, T> {
    pub fn new(body: T) -> Self {
        Self { status: STATUS, body, position: None, etag: None }
    }

    /// The reply to a write. It carries the write's log position, so that a later list can wait for it.
    pub fn with_position(saga: &Saga<Engine>, body: T) -> Self {
        Self { status: STATUS, body, position: header_of(saga.seen()), etag: None }
    }
}

impl<T> Reply<201, T, true> {
    pub fn found(saga: &Saga<Engine>, found: Found<T>) -> Self {
        let status = if matches!(found, Found::New(_)) && !saga.is_dry_run() { 201 } else { 200 };
        Self { status, body: found.into_inner(), position: header_of(saga.seen()), etag: None }
    }
}

impl<const STATUS: u16, T: Versioned, const OR_FOUND: bool> Reply<STATUS, T, OR_FOUND> {
    /// Adds the record's version as the `ETag`.
    pub fn tagged(self) -> Self {
        Self { etag: Some(etag(self.body.version())), ..self }
    }
}

impl<T> Reply<200, Page<T>> {
    /// The reply for a list that comes from an owner, and is short enough to need no pages.
    pub fn whole_list(items: impl IntoIterator<Item = T>) -> Self {
        Self::new(Page { data: items.into_iter().collect(), next_cursor: None })
    }
}

fn header_of(positions: &[Position]) -> Option<HeaderValue> {
    let (first, others) = positions.split_first()?;
    let mut text = String::with_capacity(32);
    write!(text, "{first}").ok()?;
    others.iter().try_for_each(|position| write!(text, ",{position}")).ok()?;
    text.try_into().ok()
}

pub(super) fn to_json(body: &impl Serialize) -> Bytes {
    // Enough capacity for an order with one line.
    let mut bytes = Vec::with_capacity(1_024);
    serde_json::to_writer(&mut bytes, body).expect("replies have only string keys");
    bytes.into()
}

pub(super) fn response(status: StatusCode, media_type: HeaderValue, body: Bytes) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, media_type);
    response
}

impl<const STATUS: u16, T: Serialize, const OR_FOUND: bool> IntoResponse for Reply<STATUS, T, OR_FOUND> {
    fn into_response(self) -> Response {
        let mut response =
            response(StatusCode::from_u16(self.status).unwrap_or_default(), JSON, to_json(&self.body));
        let headers = response.headers_mut();
        // Replies hold stock counts, orders and sales' codes, none of which a cache may keep.
        headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        if let Some(value) = self.position {
            headers.insert(const { header::HeaderName::from_static("tillroll-position") }, value);
        }
        headers.extend(self.etag.map(|etag| (header::ETAG, etag)));
        response
    }
}

impl<const STATUS: u16, T: JsonSchema, const OR_FOUND: bool> OperationOutput for Reply<STATUS, T, OR_FOUND> {
    type Inner = T;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
        axum::Json::<T>::operation_response(context, operation)
    }

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
        let Some(response) = Self::operation_response(context, operation) else { return Vec::new() };
        let statuses = [STATUS].into_iter().chain(OR_FOUND.then_some(200));
        statuses.map(|status| (Some(openapi::StatusCode::Code(status)), response.clone())).collect()
    }
}
