//! A request's fingerprint, which tells whether a reused idempotency key came with the same request. It does not depend
//! on the JSON's spacing or field order.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use tillroll_events::Digest;

use crate::digest::digest;

/// `json` has already been parsed once, so it is valid.
pub(super) fn fingerprint(path: &str, json: &[u8]) -> Digest {
    let mut canonical = Vec::with_capacity(4 * json.len());
    let read = Canonical(&mut canonical).deserialize(&mut serde_json::Deserializer::from_slice(json));
    digest(&[path.as_bytes(), if read.is_ok() { &canonical } else { json }])
}

/// Streams a JSON value into a canonical form. Each kind of value has a tag, and either a length or a terminator.
struct Canonical<'a>(&'a mut Vec<u8>);

impl Canonical<'_> {
    fn write<E>(self, tag: u8, bytes: &[u8]) -> Result<(), E> {
        self.0.push(tag);
        self.0.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Canonical<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Canonical<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.write(b'n', &[])
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.write(b'b', &[value.into()])
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.write(b'u', &value.to_be_bytes())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.write(b'i', &value.to_be_bytes())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.write(b'f', &value.to_be_bytes())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.write(b's', value.as_bytes())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Canonical(self.0))?.is_some() {}
        self.0.push(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (out, mut fields) = (self.0, Vec::new());
        let (first, mut start) = (out.len(), out.len());
        while entries.next_key_seed(Canonical(out))?.is_some() {
            let name = start..out.len();
            entries.next_value_seed(Canonical(out))?;
            fields.push((name, start..out.len()));
            start = out.len();
        }
        // The sort is stable, because the order of a repeated name's values matters.
        fields.sort_by(|(one, _), (other, _)| out[one.clone()].cmp(&out[other.clone()]));
        out.push(b'{');
        fields.into_iter().for_each(|(_, field)| out.extend_from_within(field));
        out.push(b'}');
        out.drain(first..start);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// If the fingerprint changed, a retry across an upgrade would be refused as a different request.
    #[test]
    fn it_is_the_fingerprint_that_logs_already_hold() {
        let json = br#"{"b":["x",null,true,-1,0.5],"a":1}"#;
        assert_eq!(fingerprint("/", json).to_string(), "dad628dbb8d7a482a6ba4406cf3ccfc2");
    }

    #[test]
    fn spacing_order_and_escapes_make_no_other_request() {
        assert_eq!(
            fingerprint("/", br#"{"a":1,"b":[{"c":"x","d":null}]}"#),
            fingerprint("/", br#" { "b": [ {"d": null, "\u0063": "\u0078"} ], "a": 1 } "#)
        );
    }

    #[test]
    fn any_other_difference_does() {
        let values = r#"1 -1 1.0 "1" true false null [] {} [1,2] [2,1] [[1],2] [[1,2]] ["ab",""] ["a","b"]
            {"a":1} {"a":{}} {"a":{},"b":1} {"a":{"b":1}} {"a":1,"a":2} {"a":2,"a":1}"#;
        let both_paths = |json: &str| ["/one", "/other"].map(|path| fingerprint(path, json.as_bytes()));
        let distinct = BTreeSet::from_iter(values.split_whitespace().flat_map(both_paths));
        assert_eq!(distinct.len(), 2 * values.split_whitespace().count());
    }
}
