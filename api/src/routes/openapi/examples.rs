//! A request and its reply for each route, as the tour in `tests/contract` recorded them from a real server.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
pub(super) struct Example {
    parameters: Map<String, Value>,
    request: Option<Value>,
    status: u16,
    reply: Value,
}

/// The examples, keyed by operation id.
pub(super) fn recorded() -> HashMap<String, Example> {
    serde_json::from_str(include_str!("examples.json")).expect("the tests wrote the examples")
}

pub(super) fn add(examples: &HashMap<String, Example>, operation: &mut Value) {
    let Some(example) = operation["operationId"].as_str().and_then(|name| examples.get(name)) else { return };
    for parameter in operation["parameters"].as_array_mut().into_iter().flatten() {
        if let Some(value) = parameter["name"].as_str().and_then(|name| example.parameters.get(name)) {
            parameter["example"] = value.clone();
        }
    }
    if let Some(request) = &example.request {
        add_to_body(operation.get_mut("requestBody"), request);
    }
    add_to_body(operation["responses"].get_mut(example.status.to_string()), &example.reply);
}

/// A string example goes to the body's first media type that is not JSON.
fn add_to_body(body: Option<&mut Value>, example: &Value) {
    let mut content = body.and_then(|body| body.get_mut("content")?.as_object_mut()).into_iter().flatten();
    if let Some((_, media)) = content.find(|(kind, _)| (*kind == "application/json") != example.is_string()) {
        media["example"] = example.clone();
    }
}
