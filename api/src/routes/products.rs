//! A seller's products and their stock.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::stock::{AdjustStock, Adjustment, GetProduct, PutProduct};
use tillroll_events::{Product, ProductId, ProductKind, SellerId};
use tillroll_projections::{Page, queries};

use super::{Routes, routes};
use crate::access::{ADMIN, ANYONE, BUYER, SELLER};
use crate::http::{Amount, Answered, Body, Call, Count, CreatedOrFound, Name, Paging, Path, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/sellers/{seller_id}/products" => list, "listProducts", "List a seller's products";
        PUT "/v1/sellers/{seller_id}/products/{product_id}" => put, "putProduct", "Add or change a product";
        GET "/v1/sellers/{seller_id}/products/{product_id}" => get, "getProduct", "Read a product";
        POST "/v1/sellers/{seller_id}/products/{product_id}/stock" => adjust, "adjustStock", "Adjust stock";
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
    let (mut saga, ProductFields { name, price, floor_price, kind, listed, initial_stock }) =
        call.begin(body);
    let (name, price, initial_stock) = (name.into(), price.money(), initial_stock.unwrap_or_default().0);
    let floor_price = floor_price.map(Amount::money);
    let put = PutProduct { seller_id, product_id, name, price, floor_price, kind, listed, initial_stock };
    let product = saga.ask(put).await?;
    Ok(Reply::found(&saga, product))
}

async fn get(
    call: Call<{ ANYONE & !BUYER }>,
    Path((seller_id, product_id)): Path<(SellerId, ProductId)>,
) -> Answered<Product> {
    call.as_seller(&seller_id)?;
    Ok(Reply::new(call.saga().ask(GetProduct { seller_id, product_id }).await?))
}

async fn list(
    call: Call<{ ANYONE & !BUYER }>,
    Path(seller_id): Path<SellerId>,
    paging: Paging,
) -> Answered<Page<Product>> {
    call.as_seller(&seller_id)?;
    Ok(Reply::new(call.list(queries::products(seller_id), paging).await?))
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
    let adjustment = match (change.add, change.set_available) {
        (Some(units), None) => Adjustment::Add(units),
        (None, Some(units)) => Adjustment::SetAvailable(units.0),
        _ => return Err(Refusal::invalid("add", "give either add or set_available").into()),
    };
    let product = saga.decide(AdjustStock { seller_id, product_id, adjustment }).await?;
    Ok(Reply::after(&saga, product))
}
