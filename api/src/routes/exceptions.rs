//! The exception list.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_events::{Exception, ExceptionStatus};
use tillroll_projections::{ExceptionFilter, Page, queries};

use super::{Routes, routes};
use crate::access::{ADMIN, SUPPORT};
use crate::http::{Answered, Call, Paging, Query, Reply, Text};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/exceptions" => list, "listExceptions", "List what needs a retry or a person";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExceptionSearch {
    order_id: Option<Text<128>>,
    status: Option<ExceptionStatus>,
}

async fn list(
    call: Call<{ ADMIN | SUPPORT }>,
    Query(search): Query<ExceptionSearch>,
    paging: Paging,
) -> Answered<Page<Exception>> {
    let filter = ExceptionFilter { order_id: search.order_id.map(String::from), status: search.status };
    Ok(Reply::new(call.list(queries::exceptions(filter), paging).await?))
}
