//! The routes, a file for each business noun. A handler turns a request into a command and shows its reply.

mod api_keys;
mod document;
mod exceptions;
mod flash;
mod operations;
mod orders;
mod payments;
mod products;
mod refunds;
mod reservations;

use std::sync::Arc;

use aide::axum::ApiRouter;
use aide::transform::TransformOperation;
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use prometheus_client::registry::Registry;

pub use self::document::document;
use crate::app::App;
use crate::http::Problem;
use crate::server::NodeRole;

type Routes = ApiRouter<Arc<App>>;

/// The routes of the roles given.
fn routes(roles: &[NodeRole]) -> Routes {
    let mut routes = flash::reads();
    if roles.contains(&NodeRole::Flash) {
        routes = routes.merge(flash::purchases());
    }
    if roles.contains(&NodeRole::Api) {
        routes = routes
            .merge(api_keys::routes())
            .merge(products::routes())
            .merge(reservations::routes())
            .merge(flash::management())
            .merge(orders::routes())
            .merge(payments::routes())
            .merge(refunds::routes())
            .merge(exceptions::routes());
    }
    routes
}

/// A node that only projects has no `app`, and serves only health and metrics.
pub fn router(app: Option<Arc<App>>, roles: &[NodeRole], registry: Registry) -> Router {
    let operations = operations::router(app.as_ref().map(|app| app.engine.clone()), registry);
    let business = app.map(|app| Router::from(routes(roles).with_state(app))).unwrap_or_default();
    business.merge(operations).fallback(no_such_route).method_not_allowed_fallback(no_such_method)
}

async fn no_such_route(request: Request) -> Problem {
    let detail = format!("This node has no route {}. /docs lists them all.", request.uri().path());
    Problem::new(StatusCode::NOT_FOUND, "not_found", detail)
}

async fn no_such_method(request: Request) -> Problem {
    let detail = format!("{} does not take {}.", request.uri().path(), request.method());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
}

/// An operation's name in generated clients, and its one-line summary.
fn about(id: &'static str, summary: &'static str) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| operation.id(id).summary(summary)
}

/// Like [`about`], for an operation that answers 200 with a `T` that was there already.
fn about_creating<T: schemars::JsonSchema>(
    id: &'static str,
    summary: &'static str,
) -> impl FnOnce(TransformOperation) -> TransformOperation {
    move |operation| operation.with(about(id, summary)).response::<200, axum::Json<T>>()
}
