//! What answers use to describe themselves in the OpenAPI document.

use aide::openapi::{Response, StatusCode};

/// One without a status stands for all others.
pub type Responses = Vec<(Option<StatusCode>, Response)>;

/// The library describes a schema only as JSON.
pub fn sent_as(media_type: &str, mut response: Response) -> Response {
    response.content = response.content.into_values().map(|body| (media_type.to_owned(), body)).collect();
    response
}
