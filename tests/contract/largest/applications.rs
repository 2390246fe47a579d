//! The largest application, and the most that are decided at once.

use super::selling::{large_seller, listed_products};
use super::*;

pub async fn enrolment(caller: &Caller) {
    let (large, venue) = (large_seller(), caller.post("/v1/venues", venue()).await);
    let seller = Caller::new(caller.client.as_seller(&large).await);
    let products = json!({"seller_id": large, "product_ids": listed_products(10_000)});

    let rejected = seller.post(&path_of(&venue, "/products"), products.clone()).await;
    caller.post(&path_of(&rejected, "/reject"), json!({"reason": long_text(500)})).await;
    let path =
        caller.subject("applications", seller.post(&path_of(&venue, "/products"), products).await.id());
    assert_eq!(caller.post_empty(&format!("{path}/approve")).await["status"], "approved");
    assert_eq!(caller.client.list(&path_of(&venue, "/products?limit=1000")).await.len(), 10_000);
    caller.post_empty(&path_of(&venue, "/end")).await;
}

/// Leaves the large seller's first 1,000 products with the longest name, category, brand and tags.
pub async fn classifications(caller: &Caller) {
    let seller = Caller::new(caller.client.as_seller(&large_seller()).await);
    let (name, category, tags) = (long_text(200), &long_texts(128, 0..1)[0], long_texts(64, 0..20));
    let row = |id| format!("{id},{name},10.00,{category},{},{}", tags[0], tags.join("|"));
    for (verb, body, status) in
        [("reject", json!({"reason": long_text(500)}), "rejected"), ("approve", json!({}), "approved")]
    {
        let rows = listed_products(1_000).into_iter().map(row);
        seller.import("products", "product_id,name,price,category,brand,tags", rows).await;
        let pending = caller.client.list_of(1_000, "/v1/applications?status=pending&limit=1000").await;
        let outcomes =
            caller.post(&format!("/v1/applications/{verb}"), body.with("ids", ids(&pending))).await;
        assert_eq!(column(outcomes.list("data"), "status"), json!(vec![status; 1_000]));
        caller.client.list_of(0, "/v1/applications?status=pending&limit=1000").await;
    }
}
