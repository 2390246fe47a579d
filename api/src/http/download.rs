//! Answers that are not one JSON document.

use std::convert::Infallible;

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::Receiver;

use super::reply::to_json;
use super::{Responses, sent_as};

const JSON_LINES: &str = "application/x-ndjson";
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

fn success(response: Option<openapi::Response>) -> Responses {
    response.map(|response| (Some(openapi::StatusCode::Code(200)), response)).into_iter().collect()
}

/// A spreadsheet to download. It is CSV unless its name ends in `.xlsx`.
pub struct Download<const MAY_BE_XLSX: bool = false> {
    /// The file name, which goes into a header unescaped and so must never be a caller's text.
    pub name: String,
    pub body: Body,
}

impl<const MAY_BE_XLSX: bool> IntoResponse for Download<MAY_BE_XLSX> {
    fn into_response(self) -> Response {
        let media_type = if self.name.ends_with(".xlsx") { XLSX } else { "text/csv; charset=utf-8" };
        let saving = [(CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", self.name))];
        ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-store")], saving, self.body).into_response()
    }
}

impl<const MAY_BE_XLSX: bool> OperationOutput for Download<MAY_BE_XLSX> {
    type Inner = String;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Responses {
        let mut content = json!({ "text/csv": { "schema": { "type": "string" } } });
        if MAY_BE_XLSX {
            content[XLSX] = json!({ "schema": { "type": "string", "format": "binary" } });
        }
        success(serde_json::from_value(json!({ "description": "", "content": content })).ok())
    }
}

/// A line of JSON for each item, sent as it comes.
pub struct JsonLines<T>(pub Receiver<T>);

impl<T: Serialize + Send + 'static> IntoResponse for JsonLines<T> {
    fn into_response(mut self) -> Response {
        let items = stream::poll_fn(move |context| self.0.poll_recv(context));
        let lines = items.map(|item| Ok::<_, Infallible>([&to_json(&item)[..], b"\n"].concat()));
        ([(CONTENT_TYPE, JSON_LINES), (CACHE_CONTROL, "no-store")], Body::from_stream(lines)).into_response()
    }
}

impl<T: JsonSchema> OperationOutput for JsonLines<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
        success(axum::Json::<T>::operation_response(context, operation).map(|line| sent_as(JSON_LINES, line)))
    }
}
