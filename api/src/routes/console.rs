//! The operator's console: the files of `api/console`, which call the API as any client does.

use aide::axum::ApiRouter;
use aide::generate::GenContext;
use aide::openapi::Operation;
use aide::{OperationOutput, UseApi};
use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};
use tillroll_commands::Refusal;

use super::routes;
use crate::http::{Cacheable, Path, Problem, Responses};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/api/console");

/// Only this server's own files run or load, and the browser refuses to take any string as markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The console's page, which is the only console route in the OpenAPI document.
pub fn routes<State: Clone + Send + Sync + 'static>() -> ApiRouter<State> {
    use ApiRouter as Routes;
    routes! {
        GET "/console" => page, "getConsole", "Open the operator's console";
    }
}

pub fn router() -> Router {
    Router::from(routes())
        // The page's addresses are relative, so that a proxy may put it under a prefix.
        .route("/console/", get(async || Redirect::permanent("../console")))
        .route(
            "/console/{*name}",
            get(async |Path(name): Path<String>, request: HeaderMap| file(&name, &request)),
        )
}

async fn page(request: HeaderMap) -> UseApi<Result<Response, Problem>, Page> {
    file("index.html", &request).into()
}

struct Page;

impl OperationOutput for Page {
    type Inner = String;

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
        let unchanged = Cacheable::<()>::inferred_responses(context, operation).pop();
        Html::<String>::inferred_responses(context, operation).into_iter().chain(unchanged).collect()
    }
}

fn file(name: &str, request: &HeaderMap) -> Result<Response, Problem> {
    let (file, media_type) =
        FILES.get_file(name).zip(media_type(name)).ok_or_else(|| Refusal::not_found("console file", name))?;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    // The browser revalidates on every load, so that it gets a new version as soon as the server has one.
    let contents = Cacheable::<()>::of_bytes(file.contents().into(), "no-cache");
    Ok((headers, contents.or_not_modified(request)).into_response())
}

/// Returns `None` for files that only the type checker needs, so they are not served.
fn media_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
