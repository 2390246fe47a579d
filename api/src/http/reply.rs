//! Successful answers.

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::{Found, Saga};
use tillroll_events::log::Position;
use tillroll_infra::Engine;
use tillroll_projections::Page;

use super::Problem;

pub type Answered<T> = Result<Reply<200, T>, Problem>;
pub type Created<T> = Result<Reply<201, T>, Problem>;
/// 201 for something new, and 200 for its natural duplicate.
pub type CreatedOrFound<T> = Result<Reply<201, T, true>, Problem>;

pub struct Reply<const STATUS: u16, T, const OR_FOUND: bool = false> {
    status: u16,
    body: T,
    positions: Vec<Position>,
}

impl<const STATUS: u16, T> Reply<STATUS, T> {
    pub fn new(body: T) -> Self {
        Self { status: STATUS, body, positions: Vec::new() }
    }

    /// For a write: tells the caller where in the log it stands, so that a list can wait for it.
    pub fn after(saga: &Saga<Engine>, body: T) -> Self {
        Self { status: STATUS, body, positions: saga.seen().to_vec() }
    }
}

impl<T> Reply<201, T, true> {
    pub fn found(saga: &Saga<Engine>, found: Found<T>) -> Self {
        let status = if let Found::New(_) = found { 201 } else { 200 };
        Self { status, body: found.into_inner(), positions: saga.seen().to_vec() }
    }
}

impl<T> Reply<200, Page<T>> {
    /// For a list that comes from its owner, and is short enough to need no pages.
    pub fn whole_list(items: impl IntoIterator<Item = T>) -> Self {
        Self::new(Page { data: items.into_iter().collect(), next_cursor: None })
    }
}

pub(super) fn json(status: StatusCode, media_type: &'static str, body: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(768);
    serde_json::to_writer(&mut bytes, body).expect("replies have only string keys");
    let mut response = Response::new(bytes.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

impl<const STATUS: u16, T: Serialize, const OR_FOUND: bool> IntoResponse for Reply<STATUS, T, OR_FOUND> {
    fn into_response(self) -> Response {
        let mut response =
            json(StatusCode::from_u16(self.status).unwrap_or_default(), "application/json", &self.body);
        let headers = response.headers_mut();
        // Replies hold stock counts, orders and sales' codes, none of which a cache may keep.
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        let positions = self.positions.iter().map(Position::to_string).collect::<Vec<_>>().join(",");
        if let Some(value) = HeaderValue::try_from(positions).ok().filter(|value| !value.is_empty()) {
            headers.insert(const { header::HeaderName::from_static("tillroll-position") }, value);
        }
        response
    }
}

impl<const STATUS: u16, T: JsonSchema, const OR_FOUND: bool> OperationOutput for Reply<STATUS, T, OR_FOUND> {
    type Inner = T;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
        axum::Json::<T>::operation_response(context, operation)
    }

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        let Some(response) = Self::operation_response(context, operation) else { return Vec::new() };
        let statuses = [STATUS].into_iter().chain(OR_FOUND.then_some(200));
        statuses.map(|status| (Some(openapi::StatusCode::Code(status)), response.clone())).collect()
    }
}
