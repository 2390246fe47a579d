//! What each seller is owed for each day.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_events::{Day, SellerId, Switch};
use tillroll_projections::queries::{self, SettlementFilter};
use tillroll_projections::{Page, Settlement};

use super::{Routes, routes};
use crate::access::{ADMIN, SELLER, SUPPORT};
use crate::http::{Answered, Call, Paging, Query, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/settlements" => list, "listSettlements", "List what each seller is owed for each day";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SettlementSearch {
    seller_id: Option<SellerId>,
    /// The first day, in the deployment's zone.
    from: Option<Day>,
    /// The last day.
    to: Option<Day>,
}

async fn list(
    call: Call<{ ADMIN | SELLER | SUPPORT }>,
    Query(SettlementSearch { seller_id, from, to }): Query<SettlementSearch>,
    paging: Paging,
) -> Answered<Page<Settlement>> {
    call.unless_shed(Switch::Exports)?;
    let filter = SettlementFilter { seller_id: call.confined_to_seller(seller_id)?, from, to };
    Ok(Reply::new(call.list(queries::settlements(filter), paging).await?))
}
