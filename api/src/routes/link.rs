//! The internal route through which the other nodes of a cluster call this node's owners.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::routing::post;
use futures_util::StreamExt;
use tillroll_infra::Engine;
use tillroll_infra::cluster::{LINK_HEADER, LINK_PATH};

use crate::http::Problem;

/// A call that changes a venue can be many times larger than the API request behind it.
const MAX_CALL_BYTES: usize = 64 << 20;

pub fn router(engine: Engine) -> Router {
    Router::new().route(LINK_PATH, post(async move |request| serve_calls(&engine, request).await))
}

async fn serve_calls(engine: &Engine, request: Request) -> Result<Body, Problem> {
    let unauthorized = || Problem::unauthorized("Only this cluster's nodes may call here.");
    let header = request.headers().get(LINK_HEADER);
    let keys =
        header.and_then(|header| engine.authenticate_node(header.as_bytes())).ok_or_else(unauthorized)?;
    let body = axum::body::to_bytes(request.into_body(), MAX_CALL_BYTES).await.map_err(|_| unauthorized())?;
    Ok(Body::from_stream(engine.serve_calls(keys, &body).ok_or_else(unauthorized)?.map(Ok::<_, Infallible>)))
}
