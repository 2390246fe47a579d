//! Flash sales: setting them up, reading them, and buying.

mod views;

use aide::axum::routing::{get_with, post_with};
use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::Steer;
use tillroll_commands::flash::{
    self, CreateFlashSale, GetFlashItem, GetFlashSale, NewItem, Purchase, RaiseFlashQuantity, SteerFlashItem,
    SteerFlashSale,
};
use tillroll_events::{BuyerId, FlashItemId, FlashSaleId, ProductId, SellerId, Window};
use tillroll_projections::{OrderView, Page, queries};

use self::views::{ItemView, SaleView, SaleWithItemsView};
use super::{Routes, about};
use crate::access::{ADMIN, ANYONE, BUYER, SELLER, STOREFRONT};
use crate::http::{
    Amount, Answered, Body, Call, Count, Created, Name, NoBody, Paging, Path, Quantity, Reference, Reply,
    Seconds, Time,
};

/// What a sale's page needs, served by `api` and `flash` nodes alike.
pub fn reads() -> Routes {
    Routes::new()
        .api_route(
            "/v1/flash-sales/{sale_id}",
            get_with(get_sale, about("getFlashSale", "Read a sale and its items' ids")),
        )
        .api_route(
            "/v1/flash-items/{item_id}",
            get_with(
                get_item,
                about("getFlashItem", "Read an item's exact counts, and its code while it is open"),
            ),
        )
}

pub fn purchases() -> Routes {
    Routes::new().api_route(
        "/v1/flash-items/{item_id}/purchases",
        post_with(purchase, about("purchaseFlashItem", "Buy a flash item")),
    )
}

pub fn management() -> Routes {
    let sale = |steer| {
        move |call: Call<ADMIN>, Path(sale_id): Path<FlashSaleId>, body: NoBody| async move {
            call.act(body, SteerFlashSale { sale_id, steer }, SaleView::from).await
        }
    };
    let item = |steer| {
        move |call: Call<{ ADMIN | SELLER }>, Path(item_id): Path<FlashItemId>, body: NoBody| async move {
            call.act(body, SteerFlashItem { item_id, steer }, ItemView::from).await
        }
    };
    Routes::new()
        .api_route(
            "/v1/flash-sales",
            post_with(create_sale, about("createFlashSale", "Create a sale"))
                .get_with(list_sales, about("listFlashSales", "List the sales")),
        )
        .api_route(
            "/v1/flash-sales/{sale_id}/pause",
            post_with(sale(Steer::Pause), about("pauseFlashSale", "Pause a sale")),
        )
        .api_route(
            "/v1/flash-sales/{sale_id}/resume",
            post_with(sale(Steer::Resume), about("resumeFlashSale", "Resume a sale")),
        )
        .api_route(
            "/v1/flash-sales/{sale_id}/end",
            post_with(sale(Steer::End), about("endFlashSale", "End a sale for good")),
        )
        .api_route(
            "/v1/flash-sales/{sale_id}/items",
            post_with(add_item, about("addFlashItem", "Set stock aside for a sale")),
        )
        .api_route(
            "/v1/flash-items/{item_id}/pause",
            post_with(item(Steer::Pause), about("pauseFlashItem", "Pause an item")),
        )
        .api_route(
            "/v1/flash-items/{item_id}/resume",
            post_with(item(Steer::Resume), about("resumeFlashItem", "Resume an item")),
        )
        .api_route(
            "/v1/flash-items/{item_id}/end",
            post_with(item(Steer::End), about("endFlashItem", "Close an item for good")),
        )
        .api_route(
            "/v1/flash-items/{item_id}/quantity",
            post_with(raise, about("raiseFlashQuantity", "Set more units aside")),
        )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewFlashSale {
    name: Name,
    /// May be past.
    starts_at: Time,
    ends_at: Time,
    /// How long winners have to pay, if not as long as other buyers.
    payment_window_seconds: Option<Seconds>,
}

async fn create_sale(call: Call<ADMIN>, body: Body<NewFlashSale>) -> Created<SaleView> {
    let (mut saga, new) = call.begin(body);
    let (starts_at, ends_at) =
        (new.starts_at.in_zone(&call.zone, "starts_at")?, new.ends_at.in_zone(&call.zone, "ends_at")?);
    let create = CreateFlashSale {
        route: call.new_route(),
        name: new.name.into(),
        window: Window { starts_at, ends_at },
        payment_window_seconds: new.payment_window_seconds.map(|seconds| seconds.0 as u32),
    };
    let sale = saga.decide(create).await?;
    Ok(Reply::after(&saga, sale.into()))
}

async fn get_sale(call: Call<ANYONE>, Path(sale_id): Path<FlashSaleId>) -> Answered<SaleWithItemsView> {
    Ok(Reply::new(SaleWithItemsView::new(call.saga().ask(GetFlashSale { sale_id }).await?, call.scope())))
}

async fn list_sales(call: Call<ANYONE>, paging: Paging) -> Answered<Page<SaleView>> {
    Ok(Reply::new(call.list(queries::flash_sales(), paging).await?.map(SaleView::from)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewFlashItem {
    seller_id: SellerId,
    product_id: ProductId,
    price: Amount,
    quantity: Count<1>,
    limit_per_buyer: Count<1>,
    /// For each order.
    shipping: Option<Amount>,
}

async fn add_item(
    call: Call<{ ADMIN | SELLER }>,
    Path(sale_id): Path<FlashSaleId>,
    body: Body<NewFlashItem>,
) -> Created<ItemView> {
    let (mut saga, new) = call.begin(body);
    call.as_seller(&new.seller_id)?;
    let new = NewItem {
        seller_id: new.seller_id,
        product_id: new.product_id,
        price: new.price.money(),
        quantity: new.quantity.0,
        limit_per_buyer: new.limit_per_buyer.0,
        shipping: new.shipping.unwrap_or_default().money(),
    };
    let item = flash::add_item(&mut saga, sale_id, new).await?;
    Ok(Reply::after(&saga, item.into()))
}

async fn get_item(call: Call<ANYONE>, Path(item_id): Path<FlashItemId>) -> Answered<ItemView> {
    Ok(Reply::new(call.saga().ask(GetFlashItem { item_id }).await?.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MoreUnits {
    add: Count<1>,
}

async fn raise(
    call: Call<{ ADMIN | SELLER }>,
    Path(item_id): Path<FlashItemId>,
    body: Body<MoreUnits>,
) -> Answered<ItemView> {
    let (mut saga, MoreUnits { add }) = call.begin(body);
    let item = saga.decide(RaiseFlashQuantity { item_id, add: add.0 }).await?;
    Ok(Reply::after(&saga, item.into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewPurchase {
    buyer_id: BuyerId,
    /// The item's code, which can be read once its sale is open.
    code: String,
    quantity: Quantity,
    /// The caller's own note, such as an address id.
    reference: Option<Reference>,
}

async fn purchase(
    call: Call<{ ADMIN | STOREFRONT | BUYER }>,
    Path(item_id): Path<FlashItemId>,
    body: Body<NewPurchase>,
) -> Created<OrderView> {
    let (mut saga, NewPurchase { buyer_id, code, quantity, reference }) = call.begin(body);
    call.as_buyer(&buyer_id)?;
    let purchase =
        Purchase { item_id, buyer_id, code, quantity: quantity.0, reference: reference.map(String::from) };
    let order = call.item_queues.in_turn(item_id, flash::purchase(&mut saga, purchase)).await?;
    Ok(Reply::after(&saga, OrderView::from(&order)))
}
