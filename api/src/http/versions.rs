//! A record's version as an `ETag`, and as the `If-Match` of a write.

use axum::http::{HeaderMap, HeaderValue, header};
use tillroll_events::Version;

use super::Problem;

/// A reply that is one record, whose version is sent as the `ETag`.
pub trait Versioned {
    fn version(&self) -> Version;
}

pub(super) fn etag(version: Version) -> HeaderValue {
    format!("\"{}\"", version.0).try_into().expect("digits in quotes")
}

/// The version that a write expects. A proxy that compresses a reply marks its tag as weak, so that mark is ignored.
pub fn if_match(headers: &HeaderMap) -> Result<Option<Version>, Problem> {
    let Some(tag) = headers.get(header::IF_MATCH).filter(|tag| *tag != "*") else { return Ok(None) };
    let number =
        tag.to_str().ok().and_then(|tag| tag.trim_start_matches("W/").trim_matches('"').parse().ok());
    let unreadable =
        || Problem::unreadable("If-Match takes one ETag, which is a version in quotes, such as \"3\".");
    number.map(|number| Some(Version(number))).ok_or_else(unreadable)
}
