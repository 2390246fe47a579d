//! Helpers that describe responses in the OpenAPI document.

use aide::openapi::{Response, StatusCode};

/// A response without a status is the default one.
pub type Responses = Vec<(Option<StatusCode>, Response)>;

/// Changes a response's media type, because the library describes every schema as JSON.
pub fn sent_as(media_type: &str, mut response: Response) -> Response {
    response.content = response.content.into_values().map(|body| (media_type.to_owned(), body)).collect();
    response
}
