//! The OpenAPI document, made from the routes themselves.

use aide::openapi::{OpenApi, SecurityScheme};
use serde_json::{Value, json};

use crate::server::NodeRole;

const CONVENTIONS: &str = "Amounts are integers in minor units. Errors are RFC 9457 problems with a stable `code`. \
    Every POST takes an `Idempotency-Key`. A write returns `Tillroll-Position`, and a list that is sent it as \
    `Tillroll-After` waits for that write.";

pub fn document() -> Value {
    aide::generate::reset_context();
    let mut api = OpenApi::default();
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: Some("An API key, or a buyer's JWT".into()),
        extensions: Default::default(),
    };
    let _ = super::served_by(NodeRole::ALL).finish_api_with(&mut api, |api| {
        api.title("Tillroll")
            .version(env!("CARGO_PKG_VERSION"))
            .description(CONVENTIONS)
            .security_scheme("bearer", bearer)
    });

    let mut document = serde_json::to_value(api).expect("the document has only string keys");
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            add_conventions(path, method, operation);
        }
    }
    document
}

/// What follows from an operation's path and method alone.
fn add_conventions(path: &str, method: &str, operation: &mut Value) {
    let parameter = |place: &str, name: &str| json!({ "in": place, "name": name, "required": place == "path", "schema": { "type": "string" } });
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    if parameters.iter().any(|parameter| parameter["name"] == "cursor") {
        parameters.push(parameter("header", "Tillroll-After"));
    }
    if method == "post" && operation["security"].is_array() {
        parameters.push(parameter("header", "Idempotency-Key"));
    }
    let ids = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    operation["parameters"] = ids.map(|name| parameter("path", name)).chain(parameters).collect();
    operation["tags"] = json!([path.split('/').nth(2)]);
}
