//! Reading a request's path, query and body, with refusals that name the field.

use std::time::Duration;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use futures_util::{FutureExt, StreamExt};
use hyper::body::Body as _;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tillroll_commands::Refusal;
use tillroll_events::Digest;

use super::Problem;
use super::fingerprint::fingerprint;

const MAX_BODY_BYTES: usize = 1 << 20;
const EXCESS_READ_BYTES: usize = 7 << 20;
/// The time allowed for a body of `MAX_BODY_BYTES`. It grows with the square root of a route's size limit.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn named_fields<'de, T: Deserialize<'de>>(
    source: impl Deserializer<'de>,
    whole: &str,
) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, reason) = (error.path().to_string(), error.inner().to_string());
        let missing = reason.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        match (path.as_str(), missing) {
            (".", Some(field)) => Refusal::invalid(field, "is required"),
            (parent, Some(field)) => Refusal::invalid(format!("{parent}.{field}"), "is required"),
            (".", None) => Refusal::invalid(whole, reason),
            (field, None) => Refusal::invalid(field, reason),
        }
    })
}

/// The ids in a request's path. A malformed id cannot name anything, so it gives a 404.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(ids)) => Ok(Self(ids)),
            // In a PUT the caller chooses the ids, so a malformed one is an invalid request.
            Err(rejection) if parts.method == "PUT" => {
                Err(Refusal::invalid("path", rejection.body_text()).into())
            }
            Err(rejection) => Err(Problem::new(StatusCode::NOT_FOUND, "not_found", rejection.body_text())),
        }
    }
}

impl<T> OperationInput for Path<T> {}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = query_pairs(&parts.uri, |name| !super::Paging::FIELDS.contains(&name))?;
        Ok(Self(from_pairs(pairs)?))
    }
}

pub(super) fn query_pairs(
    uri: &Uri,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(String, String)>, Problem> {
    let mut pairs: Vec<(String, String)> = serde_urlencoded::from_str(uri.query().unwrap_or_default())
        .map_err(|error| Problem::unreadable(format!("The query cannot be read: {error}.")))?;
    pairs.retain(|(name, _)| is_wanted(name));
    Ok(pairs)
}

pub(super) fn from_pairs<T: DeserializeOwned>(pairs: Vec<(String, String)>) -> Result<T, Refusal> {
    named_fields(Value::from_iter(pairs), "query")
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::extract::Query::<T>::operation_input(context, operation);
    }
}

/// The unparsed body, of at most `LIMIT` bytes.
pub struct RawBody<const LIMIT: usize = MAX_BODY_BYTES>(pub Bytes);

impl<S: Sync, const LIMIT: usize> FromRequest<S> for RawBody<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let too_large = || {
            let detail = format!("A body can be {LIMIT} bytes long. Send the work in parts.");
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
        };
        let body = request.into_body();
        // A client that is still sending sees a reset instead of our answer, so a modest excess is read first.
        if body.size_hint().lower() > (LIMIT + EXCESS_READ_BYTES) as u64 {
            return Err(too_large());
        }
        let (whole_length, mut chunks) = (body.size_hint().exact(), body.into_data_stream());
        // Most bodies arrive with their headers, and need neither a timer nor a copy.
        let first = match chunks.next().now_or_never().flatten() {
            Some(Ok(all)) if Some(all.len() as u64) == whole_length && all.len() <= LIMIT => {
                return Ok(Self(all));
            }
            first => first,
        };
        let read = async {
            let (mut chunks, mut bytes, mut length) =
                (futures_util::stream::iter(first).chain(chunks), Vec::new(), 0);
            while let Some(chunk) = chunks.next().await.filter(|_| length <= LIMIT + EXCESS_READ_BYTES) {
                let chunk =
                    chunk.map_err(|error| Problem::unreadable(format!("The body broke off: {error}.")))?;
                length += chunk.len();
                if length <= LIMIT {
                    bytes.extend_from_slice(&chunk);
                }
            }
            if length > LIMIT { Err(too_large()) } else { Ok(Self(bytes.into())) }
        };
        let too_slow =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "The body took too long to arrive.");
        let time_limit = BODY_TIMEOUT * (LIMIT / MAX_BODY_BYTES).isqrt() as u32;
        Box::pin(tokio::time::timeout(time_limit, read)).await.map_err(too_slow)?
    }
}

impl OperationInput for RawBody {}

/// A request body that is a JSON object.
pub struct Body<T> {
    sent: RawRequest,
    fields: T,
}

/// A request's URI and unparsed body, from which its fingerprint is computed.
pub struct RawRequest {
    uri: Uri,
    json: Bytes,
}

impl RawRequest {
    pub fn fingerprint(&self) -> Digest {
        fingerprint(self.uri.path(), &self.json)
    }
}

impl<T> Body<T> {
    pub fn split(self) -> (RawRequest, T) {
        (self.sent, self.fields)
    }
}

impl<T: DeserializeOwned> Body<T> {
    fn read(uri: Uri, json: Bytes) -> Result<Self, Problem> {
        let fields = match serde_json::from_slice(&json) {
            Ok(fields) if json.trim_ascii_start().starts_with(b"{") => fields,
            _ => Self::read_with_diagnostics(&json)?,
        };
        Ok(Self { sent: RawRequest { uri, json }, fields })
    }

    /// A slower parse that can say which field is wrong, and why.
    fn read_with_diagnostics(json: &[u8]) -> Result<T, Problem> {
        let json: Value = serde_json::from_slice(json)
            .map_err(|error| Problem::unreadable(format!("The body is not JSON: {error}.")))?;
        if !json.is_object() {
            return Err(Refusal::invalid("body", "expected a JSON object").into());
        }
        Ok(named_fields(json, "body")?)
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let uri = request.uri().clone();
        Self::read(uri, <RawBody>::from_request(request, state).await?.0)
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}

/// The body of an action that needs no fields: either empty or `{}`.
pub struct NoBody(pub Body<Nothing>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl<S: Sync> FromRequest<S> for NoBody {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let uri = request.uri().clone();
        let RawBody(bytes) = <RawBody>::from_request(request, state).await?;
        Body::read(uri, if bytes.trim_ascii().is_empty() { Bytes::from_static(b"{}") } else { bytes })
            .map(Self)
    }
}

impl OperationInput for NoBody {}
