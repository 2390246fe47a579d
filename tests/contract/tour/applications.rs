//! The seller's applications to a platform venue, and the decisions on them.

use crate::contract::walk::Walk;
use crate::support::*;

pub async fn decisions(walk: &Walk<'_>) {
    let (seller, venue) =
        (walk.shop.as_seller(SELLER).await, walk.shop.post("/v1/venues", venue()).await.created());
    let apply = async |product: &str| {
        seller.add_to(&venue, json!({"seller_id": SELLER, "product_ids": [product]})).await.accepted()
    };
    let pending = apply("mug").await;
    walk.get("/v1/applications?status=pending").await;
    walk.get(&path_of(&pending, "")).await;

    let reason = json!({"reason": "The venue is for tableware"});
    walk.post_empty(&path_of(&apply("cup").await, "/approve")).await;
    walk.post(&path_of(&apply("kettle").await, "/reject"), reason.clone()).await;
    let approved = walk.post("/v1/applications/approve", json!({"ids": [apply("jug").await.id()]})).await;
    let rejected = walk.post("/v1/applications/reject", reason.with("ids", [apply("pot").await.id()])).await;
    // An application that is refused does not show in the status.
    assert_eq!(
        [&approved, &rejected].map(|outcomes| &outcomes["data"][0]["status"]),
        ["approved", "rejected"]
    );
}
