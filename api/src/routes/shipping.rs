//! A seller's shipping rule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::catalogue::{GetShippingRule, SetShippingRule};
use tillroll_events::{Money, SellerId, ShippingRule};

use super::{Routes, routes};
use crate::access::{ADMIN, ANYONE, SELLER};
use crate::app::Call;
use crate::http::{Amount, Answered, Body, Path, Reply};

pub fn routes() -> Routes {
    routes! {
        PUT "/v1/sellers/{seller_id}/shipping" => put, "putShippingRule", "Set what a seller charges for shipping";
        GET "/v1/sellers/{seller_id}/shipping" => get, "getShippingRule", "Read a seller's shipping rule";
        DELETE "/v1/sellers/{seller_id}/shipping" => remove, "removeShippingRule", "Remove a seller's shipping rule";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewShippingRule {
    /// What an order of the seller's physical goods is charged, when its cart gives no shipping for the seller.
    fee: Amount,
    /// Any shipping is waived once the seller's goods cost this much, after all reductions. Never, if it is omitted.
    free_over: Option<Amount>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ShippingRule")]
struct RuleView {
    seller_id: SellerId,
    /// Null once the rule has been removed.
    fee: Option<Money>,
    free_over: Option<Money>,
}

impl RuleView {
    fn new(seller_id: SellerId, rule: Option<ShippingRule>) -> Self {
        Self { seller_id, fee: rule.map(|rule| rule.fee), free_over: rule.and_then(|rule| rule.free_over) }
    }
}

async fn put(
    call: Call<{ ADMIN | SELLER }>,
    Path(seller_id): Path<SellerId>,
    body: Body<NewShippingRule>,
) -> Answered<RuleView> {
    let (mut saga, NewShippingRule { fee, free_over }) = call.begin(body);
    let rule = Some(ShippingRule { fee: fee.money(), free_over: free_over.map(Amount::money) });
    saga.send(SetShippingRule { seller_id: seller_id.clone(), rule }).await?;
    Ok(Reply::with_position(&saga, RuleView::new(seller_id, rule)))
}

async fn get(call: Call<ANYONE>, Path(seller_id): Path<SellerId>) -> Answered<RuleView> {
    call.as_seller(&seller_id)?;
    let rule = call.saga().query(GetShippingRule { seller_id: seller_id.clone() }).await?;
    Ok(Reply::new(RuleView::new(seller_id, Some(rule))))
}

async fn remove(call: Call<{ ADMIN | SELLER }>, Path(seller_id): Path<SellerId>) -> Answered<RuleView> {
    let mut saga = call.saga();
    saga.send(SetShippingRule { seller_id: seller_id.clone(), rule: None }).await?;
    Ok(Reply::with_position(&saga, RuleView::new(seller_id, None)))
}
