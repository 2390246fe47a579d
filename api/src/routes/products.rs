//! A seller's products and their stock.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::stock::{self, AdjustStock, Adjustment, GetProduct, PutProduct};
use tillroll_events::{EndpointId, Period, Product, ProductId, ProductKind, SellerId};
use tillroll_projections::{Page, queries};

use super::as_of::AsOf;
use super::{Routes, routes};
use crate::access::{ADMIN, ANYONE, BUYER, SELLER};
use crate::http::{
    Amount, Answered, Body, Call, Count, CreatedOrFound, Name, Paging, Path, PositiveAmount, Query, Reply,
};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/sellers" => sellers, "listSellers", "List the sellers, which are all who have a product";
        GET "/v1/sellers/{seller_id}/products" => list, "listProducts", "List a seller's products";
        PUT "/v1/sellers/{seller_id}/products/{product_id}" => put, "putProduct", "Add or change a product",
            refuses [product_is_gift, wrong_state];
        GET "/v1/sellers/{seller_id}/products/{product_id}" => get, "getProduct", "Read a product";
        POST "/v1/sellers/{seller_id}/products/{product_id}/stock" => adjust, "adjustStock", "Adjust stock",
            refuses [out_of_stock, wrong_state];
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProductFields {
    name: Name,
    price: Amount,
    /// No discount or coupon takes a unit below this. Without it there is no floor.
    floor_price: Option<Amount>,
    /// `physical` unless told. It cannot change.
    kind: Option<ProductKind>,
    /// What each unit of a top-up puts in the wallet. Its price unless told.
    coins_granted: Option<PositiveAmount>,
    /// Of a subscription. `month` unless told.
    period: Option<Period>,
    /// The webhook endpoint of a third party that delivers it.
    supplier_id: Option<EndpointId>,
    /// A new product is listed unless told, and an old one stays as it is.
    listed: Option<bool>,
    /// Counts only when the product is new.
    initial_stock: Option<Count<0>>,
}

async fn put(
    call: Call<{ ADMIN | SELLER }>,
    Path((seller_id, product_id)): Path<(SellerId, ProductId)>,
    body: Body<ProductFields>,
) -> CreatedOrFound<Product> {
    call.as_seller(&seller_id)?;
    let (mut saga, fields) = call.begin(body);
    let put = PutProduct {
        seller_id,
        product_id,
        name: fields.name.into(),
        price: fields.price.money(),
        floor_price: fields.floor_price.map(Amount::money),
        kind: fields.kind,
        coins_granted: fields.coins_granted.map(PositiveAmount::money),
        period: fields.period,
        supplier_id: fields.supplier_id,
        listed: fields.listed,
        initial_stock: fields.initial_stock.unwrap_or_default().0,
    };
    let product = stock::put_product(&mut saga, put).await?;
    Ok(Reply::found(&saga, product))
}

async fn get(
    call: Call<{ ANYONE & !BUYER }>,
    Path((seller_id, product_id)): Path<(SellerId, ProductId)>,
    Query(when): Query<AsOf>,
) -> Answered<Product> {
    call.as_seller(&seller_id)?;
    let product = GetProduct { seller_id, product_id };
    Ok(Reply::new(match when.past(&call).await? {
        Some(past) => past.product(product).await?,
        None => call.saga().ask(product).await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Text that the id or the name contains. ASCII case is ignored.
    q: Option<Name>,
}

#[derive(Serialize, JsonSchema)]
struct Seller {
    id: SellerId,
}

async fn sellers(
    call: Call<{ ANYONE & !BUYER }>,
    Query(Search { q }): Query<Search>,
    paging: Paging,
) -> Answered<Page<Seller>> {
    let query = queries::sellers(call.scope().seller().cloned(), q.map(String::from));
    Ok(Reply::new(call.list(query, paging).await?.map(|id| Seller { id })))
}

async fn list(
    call: Call<{ ANYONE & !BUYER }>,
    Path(seller_id): Path<SellerId>,
    Query(Search { q }): Query<Search>,
    paging: Paging,
) -> Answered<Page<Product>> {
    call.as_seller(&seller_id)?;
    Ok(Reply::new(call.list(queries::products(seller_id, q.map(String::from)), paging).await?))
}

/// Exactly one of the two.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StockChange {
    /// Negative to take units out.
    add: Option<i64>,
    set_available: Option<Count<0>>,
}

async fn adjust(
    call: Call<{ ADMIN | SELLER }>,
    Path((seller_id, product_id)): Path<(SellerId, ProductId)>,
    body: Body<StockChange>,
) -> Answered<Product> {
    call.as_seller(&seller_id)?;
    let (mut saga, change) = call.begin(body);
    let adjustment = Adjustment::either(change.add, change.set_available.map(|units| units.0))?;
    let product = saga.decide(AdjustStock { seller_id, product_id, adjustment }).await?;
    Ok(Reply::after(&saga, product))
}
