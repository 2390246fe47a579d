//! Keeps the OpenAPI document's examples equal to the requests and replies of the tour.

use serde_json::Map;

use super::snapshots::{assert_unchanged, format_json};
use crate::support::*;

const FILE: &str = "api/src/routes/openapi/examples.json";

/// An example counts as current if only its ids, times and similar values differ.
pub fn check(toured: Map<String, Value>) {
    let recorded: Value = serde_json::from_str(&std::fs::read_to_string(FILE).unwrap()).unwrap();
    let current = |(name, example): (String, Value)| {
        let (old, new) = (&recorded[&name], redacted(example));
        let is_current = old["status"] == new["status"]
            && ["parameters", "request"]
                .iter()
                .all(|part| without_volatile_values(&old[part]) == without_volatile_values(&new[part]))
            && have_same_fields(&old["reply"], &new["reply"]);
        (name, if is_current { old.clone() } else { new })
    };
    assert_unchanged(FILE, &format_json(&toured.into_iter().map(current).collect()));
}

/// Shortens an example, and removes the secrets and addresses of the test's shop.
fn redacted(value: Value) -> Value {
    let field = |(name, value): (String, Value)| {
        let value = match (name.as_str(), value) {
            ("data", Value::Array(entries)) => entries.into_iter().take(1).collect(),
            ("paths" | "components", _) => json!({}),
            ("key" | "secret" | "signature" | "webhook-signature", _) => json!("…"),
            (_, value) => value,
        };
        (name, redacted(value))
    };
    match value {
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        Value::Array(entries) => entries.into_iter().map(redacted).collect(),
        Value::String(text) => match text.split_once("http://127.0.0.1:") {
            Some((before, rest)) => {
                format!("{before}https://shop.example{}", rest.trim_start_matches(char::is_numeric)).into()
            }
            None => text.split_inclusive('\n').take(3).collect::<String>().into(),
        },
        other => other,
    }
}

/// Blanks ids, times and codes.
fn without_volatile_values(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let field = |(name, value): (&String, _)| {
                (name.clone(), if name == "code" { Value::Null } else { without_volatile_values(value) })
            };
            fields.iter().map(field).collect()
        }
        Value::Array(entries) => entries.iter().map(without_volatile_values).collect(),
        Value::String(text) if text.contains(char::is_numeric) => Value::Null,
        other => other.clone(),
    }
}

fn have_same_fields(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.keys().eq(other.keys())
                && one.values().zip(other.values()).all(|(a, b)| have_same_fields(a, b))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.iter().zip(other).all(|(a, b)| have_same_fields(a, b))
        }
        _ => true,
    }
}

#[tokio::test]
async fn every_operation_has_an_example_that_fits_its_schema() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, DOCUMENT.to_string()).unwrap();

    let printed = Process::run(super::python("check_examples.py").arg(file.path())).await.succeeded();

    assert_eq!(printed, format!("{} operations have sound examples\n", Operation::all().count()));
}
