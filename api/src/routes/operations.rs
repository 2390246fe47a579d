//! Health, metrics and the API's own description. None needs a key, and none shows a shop's data.

use std::sync::{Arc, LazyLock};

use aide::redoc::Redoc;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tillroll_commands::Refusal;
use tillroll_infra::Engine;

use crate::http::Problem;

static DOCUMENT: LazyLock<Value> = LazyLock::new(super::document);

pub fn router(engine: Option<Engine>, registry: Registry) -> Router {
    let registry = Arc::new(registry);
    Router::new()
        .route("/healthz", get(async || Json(json!({ "status": "ok" }))))
        .route("/readyz", get(async move || readiness(engine.as_ref())))
        .route("/metrics", get(async move || metrics(&registry)))
        .route("/openapi.json", get(async || Json(&*DOCUMENT)))
        .route("/docs", get(async || Html(Redoc::new("openapi.json").with_title("Tillroll").html())))
}

fn readiness(engine: Option<&Engine>) -> Result<Json<Value>, Problem> {
    if engine.is_some_and(|engine| !engine.is_ready()) {
        return Err(Refusal::unavailable("Not every partition has an owner yet.").into());
    }
    Ok(Json(json!({ "status": "ready" })))
}

fn metrics(registry: &Registry) -> impl IntoResponse + use<> {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, registry);
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
