//! Sellers' applications over HTTP.

use crate::support::*;

scenarios!(
    a_seller_gets_the_platforms_subsidy_and_its_sales_page_only_by_approval,
    an_approval_and_a_rejection_that_race_agree_with_the_price,
);

async fn a_seller_gets_the_platforms_subsidy_and_its_sales_page_only_by_approval(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let seller = shop.as_seller(SELLER).await;
    let venue = shop.post("/v1/venues", venue()).await.created();
    shop.create_discount(venue_discount(&venue, "100-10").with("platform_funded_percent", 100))
        .await
        .created();
    let sale = shop.post("/v1/flash-sales", sale()).await.created();

    let enrol = || seller.add_to(&venue, json!({"seller_id": SELLER, "product_id": "mug"})).key("enrol");
    let enrolment = enrol().await.accepted();
    let item = seller.post(&path_of(&sale, "/items"), sale_item("mug", 2, 1)).await.accepted();
    let product = seller.patch(&product_path("mug"), json!({"name": "Big mug", "tags": ["new"]})).await.ok();
    assert_fields(&product, json!({"name": "Big mug", "tags": []}));
    let all = [enrolment.id(), item.id(), product["application"].id()];
    let mug = cart("ann", &[("mug", 1)]);
    assert_eq!(
        (shop.quote(mug.clone()).await.number("total"), shop.stock("mug").await),
        (10_000, available(5))
    );
    let pending = shop.list_of(3, "/v1/applications?status=pending").await;
    assert_eq!(column(&pending, "kind"), json!(["classification", "flash_item", "enrolment"]));
    assert!(shop.as_seller("bolt").await.list("/v1/applications").await.is_empty());
    seller.post_action(&enrolment, "approve").await.refused(403, "forbidden");

    let rejected = shop.post(&path_of(&item, "/reject"), json!({"reason": "Too dear"})).await.ok();
    assert_eq!(seller.get(&path_of(&item, "")).await.ok(), rejected);
    let outcomes = shop.post("/v1/applications/approve", json!({"ids": all})).await.ok();
    assert_eq!(column(outcomes.list("data"), "status"), json!(["approved", null, "approved"]));
    assert_eq!(outcomes["data"][1]["refusal"]["code"], "wrong_state");
    shop.total_becomes(&mug, 9_000).await;
    assert_eq!(shop.get(&product_path("mug")).await.ok()["tags"], json!(["new"]));
    assert_eq!(enrol().await.accepted(), enrolment);

    shop.patch(&path_of(&sale, ""), json!({"enrolment": "open"})).await.ok();
    seller.post(&path_of(&sale, "/items"), sale_item("mug", 2, 1)).await.created();
}

async fn an_approval_and_a_rejection_that_race_agree_with_the_price(shop: &Shop) {
    let seller = shop.as_seller(SELLER).await;
    let venue = shop.post("/v1/venues", venue()).await.created();
    shop.create_discount(venue_discount(&venue, "100-10")).await.created();
    for product in (0..8).map(|number| format!("mug-{number}")) {
        shop.add_product(&product, 10_000, 5).await;
        let pending =
            seller.add_to(&venue, json!({"seller_id": SELLER, "product_id": product})).await.accepted();
        let replies =
            concurrently(["approve", "reject", "approve"].map(|verb| shop.post_action(&pending, verb))).await;
        let decided = eventually(
            async || shop.get(&path_of(&pending, "")).await.ok(),
            |now| now["status"] != "pending",
        )
        .await;
        for reply in replies.into_iter().filter(|reply| reply.status == 200) {
            assert_eq!(reply.body["status"], decided["status"]);
        }
        let total = if decided["status"] == "approved" { 9_000 } else { 10_000 };
        assert_eq!(shop.quote(cart("ann", &[(&product, 1)])).await["total"], total);
    }
}
