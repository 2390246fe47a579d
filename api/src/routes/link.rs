//! Where the other nodes of a cluster call.

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::post;
use tillroll_infra::Engine;
use tillroll_infra::cluster::{LINK_HEADER, LINK_PATH};

use crate::http::Problem;

/// A venue's change can be many times the request that asked for it.
const LARGEST_CALL_BYTES: usize = 64 << 20;

pub fn router(engine: Engine) -> Router {
    Router::new().route(LINK_PATH, post(async move |request| take_call(&engine, request).await))
}

async fn take_call(engine: &Engine, request: Request) -> Result<Vec<u8>, Problem> {
    let stranger =
        || Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", "Only this cluster's nodes may call here.");
    let header = request.headers().get(LINK_HEADER);
    let pass = header.and_then(|header| engine.admit(header.as_bytes())).ok_or_else(stranger)?;
    let body = axum::body::to_bytes(request.into_body(), LARGEST_CALL_BYTES).await.map_err(|_| stranger())?;
    engine.take_call(pass, &body).await.ok_or_else(stranger)
}
