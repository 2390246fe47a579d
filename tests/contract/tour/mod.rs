//! A day in a shop that calls every route. Its first call of each is that route's example in the document.
//!
//! What it ends or cancels is a spare, so that it leaves a shop in which there is still much to do.

mod money;
mod promotions;
mod selling;

use super::walk::Walk;
use crate::support::*;

pub async fn take(walk: &Walk<'_>) {
    node(walk).await;
    selling::stock(walk).await;
    selling::imports(walk).await;
    promotions::discounts(walk).await;
    promotions::venues(walk).await;
    promotions::coupons(walk).await;
    selling::flash_sales(walk).await;
    let supplier = money::endpoints(walk).await;
    money::orders(walk).await;
    money::wallets(walk).await;
    money::subscriptions(walk).await;
    money::back_office(walk, &supplier).await;
    // The shop goes on calling its port, which must not pass to anyone else.
    std::mem::forget(supplier);
}

async fn node(walk: &Walk<'_>) {
    for path in
        ["/healthz", "/readyz", "/metrics", "/openapi.json", "/docs", "/console", "/v1/me", "/v1/switches"]
    {
        walk.get(path).await;
    }
    walk.put("/v1/switches/quotes", json!({"shed": false})).await;
    let key = walk
        .post("/v1/api-keys", json!({"role": "seller", "seller_id": SELLER, "name": "Back office"}))
        .await;
    walk.get("/v1/api-keys").await;
    walk.delete(&format!("/v1/api-keys/{}", key.id())).await;
}

/// Pauses and resumes one thing, and ends another of its kind.
async fn steer(walk: &Walk<'_>, path: &str, spare_path: &str) {
    for target in [format!("{path}/pause"), format!("{path}/resume"), format!("{spare_path}/end")] {
        walk.act(&target).await;
    }
}
