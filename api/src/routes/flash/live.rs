//! The figures that an operator watches while a sale runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::Refusal;
use tillroll_commands::flash::{self, GetFlashItem};
use tillroll_events::{FlashCounts, FlashItemId, FlashSaleId, Timestamp};
use tillroll_infra::now;

use crate::access::{ADMIN, SELLER, SUPPORT};
use crate::app::Call;
use crate::funnel::Answers;
use crate::http::{Answered, Path, Query, Reply};
use crate::routes::{Routes, routes};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/flash-sales/{sale_id}/live" => live, "getLiveFigures", "Read a sale's live figures";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LiveFilter {
    /// Counts only this item, instead of all that the caller may see.
    item_id: Option<FlashItemId>,
}

/// The figures for the whole cluster, whichever node answers.
#[derive(Serialize, JsonSchema)]
struct LiveFigures {
    at: Timestamp,
    #[serde(flatten)]
    units: FlashCounts,
    #[serde(flatten)]
    answers: Answers,
    /// How many log records each read model has yet to apply. Null if its store did not answer.
    projection_lag: BTreeMap<String, Option<i64>>,
}

async fn live(
    call: Call<{ ADMIN | SELLER | SUPPORT }>,
    Path(sale_id): Path<FlashSaleId>,
    Query(LiveFilter { item_id }): Query<LiveFilter>,
) -> Answered<LiveFigures> {
    let mut saga = call.saga();
    let items = match item_id {
        None => flash::whole_sale(&mut saga, sale_id).await?.1,
        Some(item_id) => match saga.query(GetFlashItem { item_id }).await? {
            item if item.sale_id == sale_id => vec![item],
            _ => return Err(Refusal::not_found("item in this sale with the id", item_id).into()),
        },
    };
    let sum = |units: fn(FlashCounts) -> u64| items.iter().map(|item| units(item.counts)).sum();
    let units = FlashCounts {
        left: sum(|counts| counts.left),
        held: sum(|counts| counts.held),
        sold: sum(|counts| counts.sold),
        refunded: sum(|counts| counts.refunded),
    };
    let answers = call.funnel.outcomes.of(&Vec::from_iter(items.iter().map(|item| item.id))).await;
    let at = now();
    let lags = call.read_models.lags().await.into_iter();
    let projection_lag = lags.map(|(model, lag)| (model.to_string(), lag)).collect();
    Ok(Reply::new(LiveFigures { at, units, answers, projection_lag }))
}
