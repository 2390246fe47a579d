//! What each seller is owed for each day.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_events::{Day, SellerId, Switch};
use tillroll_projections::queries::{self, SettlementFilter};
use tillroll_projections::{Page, Settlement};

use super::{Routes, routes};
use crate::access::{ADMIN, SELLER, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Paging, Query, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/settlements" => list, "listSettlements", "List what each seller is owed for each day";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SettlementSearch {
    seller_id: Option<SellerId>,
    /// The first day, in the deployment's zone.
    from: Option<Day>,
    /// The last day.
    to: Option<Day>,
}

pub(super) type FinanceCall = Call<{ ADMIN | SELLER | SUPPORT }>;

impl SettlementSearch {
    pub(super) fn into_filter(self, call: &FinanceCall) -> Result<SettlementFilter, Refusal> {
        Ok(SettlementFilter {
            seller_id: call.confined_to_seller(self.seller_id)?,
            from: self.from,
            to: self.to,
        })
    }
}

async fn list(
    call: FinanceCall,
    Query(search): Query<SettlementSearch>,
    paging: Paging,
) -> Answered<Page<Settlement>> {
    call.check_switch_allows(Switch::Exports)?;
    Ok(Reply::new(call.list(queries::settlements(search.into_filter(&call)?), paging).await?))
}
