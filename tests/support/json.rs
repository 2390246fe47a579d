//! Reading JSON, and failing with the whole value when it is not as expected.

use serde_json::Value;

/// Accessors for required fields, which panic if the field is missing.
pub trait Fields {
    fn text(&self, field: &str) -> &str;
    fn number(&self, field: &str) -> u64;
    fn list(&self, field: &str) -> &[Value];
    /// A copy with one field set.
    fn with(&self, field: &str, value: impl Into<Value>) -> Value;
    /// Whether `words` occurs anywhere in the serialized value.
    fn mentions(&self, words: &str) -> bool;

    #[track_caller]
    fn id(&self) -> &str {
        self.text("id")
    }
}

impl Fields for Value {
    #[track_caller]
    fn text(&self, field: &str) -> &str {
        let Some(text) = self[field].as_str() else { panic!("no text {field} in {self}") };
        text
    }

    #[track_caller]
    fn number(&self, field: &str) -> u64 {
        let Some(number) = self[field].as_u64() else { panic!("no number {field} in {self}") };
        number
    }

    #[track_caller]
    fn list(&self, field: &str) -> &[Value] {
        let Some(list) = self[field].as_array() else { panic!("no list {field} in {self}") };
        list
    }

    fn with(&self, field: &str, value: impl Into<Value>) -> Value {
        let mut copy = self.clone();
        copy[field] = value.into();
        copy
    }

    fn mentions(&self, words: &str) -> bool {
        self.to_string().contains(words)
    }
}

/// Asserts the fields that `expected` has, and ignores the others.
#[track_caller]
pub fn assert_fields(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "{field} of {actual}");
    }
}

/// The `id` of each resource, sorted.
pub fn ids<'a>(resources: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    let mut ids: Vec<_> = resources.into_iter().map(Fields::id).collect();
    ids.sort_unstable();
    ids
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

/// One field of each entry.
pub fn column(entries: &[Value], field: &str) -> Value {
    entries.iter().map(|entry| entry[field].clone()).collect()
}

pub fn instant(resource: &Value, field: &str) -> jiff::Timestamp {
    resource.text(field).parse().unwrap()
}
