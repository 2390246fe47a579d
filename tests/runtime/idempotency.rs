//! `Idempotency-Key`: a repeated request gets the first successful reply, and changes nothing.

use crate::support::*;

scenarios!(
    every_kind_of_write_is_replayed_also_after_a_restart,
    a_key_belongs_to_one_caller_and_one_buyer_and_is_not_used_up_by_a_refusal,
);

async fn every_kind_of_write_is_replayed_also_after_a_restart(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 100).await;
    let item = shop.flash_item(sale(), "phone", 10, 10).await;
    let paid = shop.paid_order(cart("bob", &[("mug", 1)])).await;
    let order = cart("ann", &[("mug", 1)]).with("reuse_open_order", false);
    let purchase = json!({"buyer_id": "ann", "code": item.code, "quantity": 1});
    // Each write comes with a changed field that makes it a different request.
    let writes = [
        (format!("{}/stock", product_path("mug")), json!({"add": 10}), ("add", json!(11))),
        ("/v1/reservations".to_owned(), reservation(&[("mug", 2)]), ("ttl_seconds", json!(600))),
        ("/v1/orders".to_owned(), order, ("reference", json!("office"))),
        ("/v1/flash-sales".to_owned(), sale(), ("name", json!("Noon"))),
        (format!("{}/items", item.sale_path), sale_item("mug", 4, 1), ("quantity", json!(5))),
        (format!("{}/purchases", item.path), purchase, ("quantity", json!(2))),
        (format!("{}/refunds", order_path(&paid)), json!({"amount": 100}), ("amount", json!(101))),
    ];

    let mut first_answers = Vec::new();
    for (n, (path, body, _)) in writes.iter().enumerate() {
        let replies =
            concurrently((0..5).map(|_| shop.post(path, body.clone()).key(&format!("key-{n}")))).await;
        let first = (replies[0].status, replies[0].body.clone());
        for reply in replies {
            assert_eq!((reply.status, &reply.body), (first.0, &first.1), "{path}");
            reply.acknowledged();
        }
        first_answers.push(first);
    }

    shop.restart(&[]).await;

    for (n, ((path, body, (field, value)), first)) in writes.into_iter().zip(first_answers).enumerate() {
        let other = shop.post(&path, body.with(field, value)).key(&format!("key-{n}")).await;
        other.refused(422, "idempotency_key_reused");
        let quoted = shop.post(&path, body).key(&format!("\"key-{n}\"")).await;
        assert_eq!((quoted.status, quoted.body), first, "{path}");
    }
    shop.stock_becomes("mug", available(102).reserved(3).in_flash_sales(4).sold(1)).await;
    shop.counts_become(&item, Counts { left: 9, held: 1, sold: 0 }).await;
    assert_eq!(shop.reload(&paid).await["refunded"], 100);
}

async fn a_key_belongs_to_one_caller_and_one_buyer_and_is_not_used_up_by_a_refusal(shop: &Shop) {
    shop.add_product("mug", 1_000, 0).await;
    let storefront = shop.as_storefront().await;
    let mug_for = |buyer| cart(buyer, &[("mug", 1)]).with("reuse_open_order", false);

    shop.order(mug_for("ann")).key("shared").await.refused(409, "out_of_stock");
    shop.adjust_stock("mug", json!({"add": 5})).await.ok();
    shop.order(mug_for("ann")).key("shared").await.created();
    shop.order(mug_for("bob")).key("shared").await.created();
    storefront.order(mug_for("ann")).key("shared").await.created();
    assert_eq!(shop.stock("mug").await, available(2).reserved(3));

    let issue = || shop.post("/v1/api-keys", json!({"role": "support"})).key("secret");
    let issued = issue().await.created();
    let again = issue().await.created();
    assert!(again.id() == issued.id() && !again.mentions(issued.text("key")), "{again}");
}
