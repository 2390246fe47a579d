//! The error responses of each route: the codes that it declares, and those implied by its method and parameters.

use std::collections::BTreeMap;

use aide::transform::TransformOperation;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{has_parameter, text_header};
use crate::http::status_of;

const CODES: &str = "x-codes";

/// Stores a route's declared codes on its OpenAPI operation, until [`add`] groups them into responses.
pub fn with_error_codes<'a>(mut operation: TransformOperation<'a>, codes: &[&str]) -> TransformOperation<'a> {
    operation.inner_mut().extensions.insert(CODES.into(), codes.into());
    operation
}

pub(super) fn has_error_code(operation: &Value, code: &str) -> bool {
    operation[CODES].as_array().is_some_and(|codes| codes.contains(&code.into()))
}

pub(super) fn add(method: &str, operation: &mut Value) {
    let declared =
        operation.as_object_mut().and_then(|fields| fields.shift_remove(CODES)).unwrap_or_default();
    let declared = declared.as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut by_status = BTreeMap::<StatusCode, Vec<&str>>::new();
    for code in implied(method, operation).into_iter().chain(declared) {
        let codes = by_status.entry(status_of(code)).or_default();
        if !codes.contains(&code) {
            codes.push(code);
        }
    }

    let Some(responses) = operation["responses"].as_object_mut() else { return };
    let Some(any_problem) = responses.shift_remove("default") else { return };
    for (status, codes) in by_status {
        let named: Vec<_> = codes.iter().map(|code| format!("`{code}`")).collect();
        let mut response =
            json!({ "description": named.join(", "), CODES: codes, "content": any_problem["content"] });
        if let StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE = status {
            response["headers"]["Retry-After"] = text_header("Seconds to wait.");
        }
        responses.insert(status.as_str().into(), response);
    }
}

fn implied(method: &str, operation: &Value) -> Vec<&'static str> {
    let needs_key = operation["security"].is_array();
    let implications: [(bool, &[&str]); 6] = [
        (
            needs_key,
            &["unreadable_request", "unauthorized", "forbidden", "busy", "unavailable", "outcome_unknown"],
        ),
        (has_parameter(operation, "in", "path"), &["not_found"]),
        (has_parameter(operation, "in", "query"), &["invalid_request"]),
        (["cursor", "as_of"].iter().any(|name| has_parameter(operation, "name", name)), &["degraded"]),
        (
            matches!(method, "post" | "put" | "patch"),
            &["unreadable_request", "too_slow", "too_large", "invalid_request"],
        ),
        (needs_key && method == "post", &["idempotency_key_reused"]),
    ];
    implications.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, codes)| codes).copied().collect()
}
