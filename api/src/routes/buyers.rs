//! What a buyer owns, and the flag on buyers who do not pay.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::Saga;
use tillroll_commands::buyers::{ClearFlag, GetBuyer};
use tillroll_events::{BuyerId, OrderId, Owned, ProductId, SellerId, Timestamp};
use tillroll_infra::{Engine, now};
use tillroll_projections::Page;
use tillroll_projections::queries::{self, FlaggedBuyer};

use super::{Routes, routes};
use crate::access::{ADMIN, ANYONE, SELLER, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Paging, Path, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/buyers/{buyer_id}" => get, "getBuyer", "Read what a buyer owns, and their flag";
        DELETE "/v1/buyers/{buyer_id}/flag" => clear_flag, "clearBuyerFlag", "Let a buyer back into sales";
        GET "/v1/flagged-buyers" => flagged, "listFlaggedBuyers", "List buyers barred from flash sales";
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Buyer")]
struct BuyerView {
    id: BuyerId,
    /// Present while the buyer is blocked from flash sales.
    flagged_until: Option<Timestamp>,
    owned: Vec<OwnedProduct>,
}

#[derive(Serialize, JsonSchema)]
struct OwnedProduct {
    seller_id: SellerId,
    product_id: ProductId,
    order_id: OrderId,
}

async fn read_buyer(saga: &mut Saga<'_, Engine>, id: BuyerId) -> Answered<BuyerView> {
    let buyer = saga.query(GetBuyer { buyer_id: id.clone() }).await?;
    let view =
        |Owned { seller_id, product_id, order_id, .. }| OwnedProduct { seller_id, product_id, order_id };
    let owned = buyer.owned.into_iter().map(view).collect();
    Ok(Reply::with_position(saga, BuyerView { id, flagged_until: buyer.flagged_until, owned }))
}

async fn get(call: Call<{ ANYONE & !SELLER }>, Path(buyer_id): Path<BuyerId>) -> Answered<BuyerView> {
    call.as_buyer(&buyer_id)?;
    read_buyer(&mut call.saga(), buyer_id).await
}

async fn clear_flag(call: Call<{ ADMIN | SUPPORT }>, Path(buyer_id): Path<BuyerId>) -> Answered<BuyerView> {
    let mut saga = call.saga();
    saga.send(ClearFlag { buyer_id: buyer_id.clone() }).await?;
    read_buyer(&mut saga, buyer_id).await
}

async fn flagged(call: Call<{ ADMIN | SUPPORT }>, paging: Paging) -> Answered<Page<FlaggedBuyer>> {
    Ok(Reply::new(call.list(queries::flagged_buyers(now()), paging).await?))
}
