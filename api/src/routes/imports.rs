//! Importing a spreadsheet, and its template.

use std::time::Duration;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tillroll_commands::Refusal;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use super::{Routes, routes};
use crate::http::{Call, Download, JsonLines, Path, Problem, Query, RawBody};
use crate::sheets::{
    self, IMPORTERS, Import, ImportKind, ImportLine, LARGEST_FILE_BYTES, Language, SheetFormat,
};

/// An import holds its file and its rows in memory, so a node runs only so many.
static TURNS: Semaphore = Semaphore::const_new(4);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub fn routes() -> Routes {
    routes! {
        POST "/v1/imports/{kind}" => import, "importSheet", "Check a CSV or xlsx file, and import it";
        GET "/v1/imports/{kind}/template" => template, "getImportTemplate", "Download an empty sheet";
    }
}

/// A file that is read once it has a turn.
struct Upload(Bytes, SemaphorePermit<'static>);

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let Ok(Ok(turn)) = tokio::time::timeout(LONGEST_WAIT, TURNS.acquire()).await else {
            return Err(Refusal::Busy.into());
        };
        Ok(Self(RawBody::<LARGEST_FILE_BYTES>::from_request(request, state).await?.0, turn))
    }
}

impl OperationInput for Upload {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        let body = json!({
            "description": "CSV or xlsx, of up to 64 MiB. The path's `kind` is products, stock, discounts, \
                flash-items, venue-products or coupon-codes. Sending a file again is safe, with or without a key.",
            "required": true,
            "content": { "application/octet-stream": { "schema": { "type": "string", "format": "binary" } } },
        });
        operation.request_body = serde_json::from_value(body).ok();
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ImportOptions {
    /// Runs every check, and saves nothing.
    #[schemars(with = "Option<bool>")]
    dry_run: Option<String>,
}

async fn import(
    call: Call<IMPORTERS>,
    Path(kind): Path<ImportKind>,
    Query(options): Query<ImportOptions>,
    Upload(file, turn): Upload,
) -> Result<JsonLines<ImportLine>, Problem> {
    // Codes are one namespace, so a dry run would tell a seller which of its guesses are others' codes.
    if kind == ImportKind::CouponCodes && !call.manages(None) {
        return Err(
            Refusal::forbidden("Only an admin can import coupon codes. A seller can make a batch.").into()
        );
    }
    let dry_run = options.dry_run.map_or(Ok(false), |text| text.parse::<bool>());
    let dry_run = dry_run.map_err(|_| Refusal::invalid("dry_run", "expected true or false"))?;
    let ((lines, answer), runtime) = (mpsc::channel(16), Handle::current());
    tokio::task::spawn_blocking(move || {
        let import = Import { call, dry_run, lines };
        let report = runtime.block_on(kind.import(&import, file));
        drop(turn);
        // Whoever has hung up needs no result.
        let _ = import.lines.blocking_send(ImportLine::Result(report));
    });
    Ok(JsonLines(answer))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TemplateChoice {
    /// Of the header. `en` unless told.
    language: Option<Language>,
    /// `csv` unless told.
    format: Option<SheetFormat>,
}

async fn template(
    _: Call<IMPORTERS>,
    Path(kind): Path<ImportKind>,
    Query(choice): Query<TemplateChoice>,
) -> Result<Download<true>, Problem> {
    let format = choice.format.unwrap_or_default();
    let body = sheets::template(kind, choice.language.unwrap_or_default(), format).into();
    Ok(Download { name: format!("{kind}.{format}"), body })
}
