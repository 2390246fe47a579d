//! Errors as RFC 9457 problems.

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
use tillroll_commands::{Refusal, RefusalKind};
use tillroll_infra::read::ListError;

const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug)]
pub struct Problem(Box<Document>);

/// Why a request was not carried out. Some codes add members of their own, such as the new `price`.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
struct Document {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, so that programs can act on it.
    code: &'static str,
    /// What happened and what to do, for people.
    detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(default)]
    errors: Vec<FieldError>,
    #[serde(flatten)]
    members: Map<String, Value>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct FieldError {
    field: String,
    detail: String,
}

/// Left on a response for the metrics.
#[derive(Clone, Copy)]
pub(super) struct Code(pub &'static str);

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self(Box::new(Document {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: detail.into(),
            errors: Vec::new(),
            members: Map::new(),
        }))
    }

    pub fn unreadable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "unreadable_request", detail)
    }

    pub fn unauthorized(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        // Only sagas need to tell the two apart.
        let refusal = match refusal {
            Refusal::AttemptAbandoned => Refusal::unavailable("Other requests kept overtaking this one."),
            other => other,
        };
        let status = match refusal.kind() {
            RefusalKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            RefusalKind::Forbidden => StatusCode::FORBIDDEN,
            RefusalKind::Missing => StatusCode::NOT_FOUND,
            RefusalKind::Conflict => StatusCode::CONFLICT,
            RefusalKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            RefusalKind::Down => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut problem = Self::new(status, refusal.code(), refusal.to_string());
        if let Refusal::InvalidRequest { field, reason } = refusal {
            problem.0.errors.push(FieldError { field, detail: reason });
        } else if let Ok(Value::Object(mut members)) = serde_json::to_value(refusal) {
            // A reason is the detail itself.
            members.retain(|name, _| name != "code" && name != "reason");
            problem.0.members = members;
        }
        problem
    }
}

impl From<ListError> for Problem {
    fn from(error: ListError) -> Self {
        Self::from(match error {
            ListError::BadCursor => {
                Refusal::invalid("cursor", "expected the next_cursor of an earlier page of this list")
            }
            ListError::Behind => Refusal::unavailable("The read models have not caught up yet."),
            ListError::Store(error) => {
                tracing::warn!(%error, "cannot read a list");
                Refusal::unavailable("The read models cannot be reached.")
            }
        })
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = super::reply::json(status, MEDIA_TYPE, &self.0);
        let advice = match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response.extensions_mut().insert(Code(self.0.code));
        response
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
        let mut response = axum::Json::<Document>::operation_response(context, operation)?;
        response.content =
            response.content.into_values().map(|content| (MEDIA_TYPE.to_owned(), content)).collect();
        Some(response)
    }

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        Self::operation_response(context, operation).map(|response| (None, response)).into_iter().collect()
    }
}
