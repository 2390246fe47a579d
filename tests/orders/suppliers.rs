//! Third-party suppliers, which may be down, refuse, or take an order.

use crate::support::*;

scenarios!(
    a_supplier_that_was_down_gets_its_own_lines_under_one_id,
    a_final_refusal_refunds_the_suppliers_lines,
    an_operator_resolves_orders_whose_supplier_stays_down,
    a_refunded_order_is_never_supplied,
    a_supplier_gets_a_signed_cancellation_of_what_it_took,
);

/// Adds `film`, whose supplier is down, and `mug`, which has no supplier. Returns the supplier.
async fn supplier(shop: &Shop) -> Receiver {
    let supplier = shop.add_receiver(&[]).await;
    shop.add_product("mug", 1_000, 5).await;
    shop.add_goods("film", goods("virtual", 2_500).with("supplier_id", supplier.endpoint.id())).await;
    supplier
}

async fn owned_count(shop: &Shop, buyer: &str) -> usize {
    shop.buyer(buyer).await.list("owned").len()
}

async fn a_supplier_that_was_down_gets_its_own_lines_under_one_id(shop: &mut Shop) {
    let mut supplier = supplier(shop).await;
    let order = shop.paid_order(cart("ann", &[("mug", 1), ("film", 1)]).with("reference", "home")).await;
    shop.ship(&order, units(0, 1)).await.created();

    let exception = shop.exception_of(order.id()).await;
    assert_fields(&exception, json!({"kind": "supplier_down", "status": "open", "amount": 2_500}));
    assert_eq!(shop.reload(&order).await["status"], "paid");
    assert_eq!(owned_count(shop, "ann").await, 0);
    shop.order(cart("ann", &[("film", 1)])).await.refused(409, "already_owned");

    // A proxy's page does not count as the supplier's answer, whatever its status.
    supplier.respond_with(200, json!("Welcome"));
    shop.post_action(&exception, "retry").await.ok();
    supplier.webhooks(1).await;
    shop.restart(&[]).await;
    shop.post_action(&exception, "retry").await.ok();
    supplier.webhooks(2).await;
    supplier.respond_with(200, json!({"order_number": "S-77"}));

    shop.status_becomes(&order, "fulfilled").await;
    let history = format!("{}/events", order_path(&order));
    eventually(async || shop.get(&history).await.ok(), |events| events.mentions("S-77")).await;
    assert_eq!(owned_count(shop, "ann").await, 1);
    assert_fields(
        &shop.get(&path_of(&exception, "")).await.ok(),
        json!({"status": "resolved", "retry_at": null}),
    );
    shop.post_action(&exception, "retry").await.refused(409, "wrong_state");
    let webhooks = supplier.webhooks(3).await;
    assert!(
        webhooks.iter().all(|webhook| (webhook.id(), &webhook.body) == (webhooks[0].id(), &webhooks[0].body)),
        "{webhooks:?}"
    );
    let film = json!({"line": 1, "seller_id": SELLER, "product_id": "film", "quantity": 1});
    assert_eq!(
        webhooks[0].json()["data"],
        json!({"order_id": order.id(), "buyer_id": "ann", "reference": "home", "lines": [film]})
    );
    webhooks[0].verify(supplier.endpoint.text("secret")).await.succeeded();
}

async fn a_final_refusal_refunds_the_suppliers_lines(shop: &Shop) {
    let mut supplier = supplier(shop).await;
    supplier.respond_with(422, json!({"refusal": "Not sold in that region"}));

    let mixed = shop.paid_order(cart("ann", &[("mug", 1), ("film", 1)])).await;
    let film_alone = shop.paid_order(cart("bob", &[("film", 1)])).await;

    for (order, status) in [(&mixed, "paid"), (&film_alone, "refunded")] {
        assert_eq!(shop.finished_refunds(order, 1).await, [2_500]);
        assert_fields(&shop.reload(order).await, json!({"status": status, "refunded": 2_500}));
        assert_eq!(owned_count(shop, order.text("buyer_id")).await, 0);
    }
    assert_eq!(shop.ship(&mixed, units(0, 1)).await.created()["status"], "fulfilled");
    assert_eq!(supplier.webhooks(2).await.len(), 2);
}

async fn an_operator_resolves_orders_whose_supplier_stays_down(shop: &Shop) {
    let supplier = supplier(shop).await;
    shop.add_goods("credit", goods("coins", 700).with("supplier_id", supplier.endpoint.id())).await;
    let delivered = shop.paid_order(cart("ann", &[("credit", 1)])).await;
    let given_up = shop.paid_order(cart("bob", &[("film", 1)])).await;
    shop.order(cart("ann", &[("credit", 1)])).await.refused(409, "order_not_fulfilled");

    let by_hand = json!({"note": "Ordered by telephone"});
    let resolved = shop.resolve(&shop.exception_of(delivered.id()).await, by_hand.clone()).await.ok();
    shop.resolve(&shop.exception_of(given_up.id()).await, json!({"refund": true})).await.ok();

    assert_fields(&resolved, by_hand.with("status", "resolved"));
    assert_eq!(shop.reload(&delivered).await["status"], "fulfilled");
    assert_eq!(shop.coins("ann").await.balance, 700);
    assert_eq!(shop.finished_refunds(&given_up, 1).await, [2_500]);
    let of_given_up = shop.list_of(2, &format!("/v1/exceptions?order_id={}", given_up.id())).await;
    let untold = of_given_up.iter().find(|exception| exception["kind"] == "cancellation_failed").unwrap();
    shop.resolve(untold, json!({"note": "Cancelled by telephone"})).await.ok();
    shop.list_of(0, "/v1/exceptions?status=open").await;
    shop.order(cart("ann", &[("credit", 1)])).await.created();
}

async fn a_refunded_order_is_never_supplied(shop: &Shop) {
    let mut supplier = supplier(shop).await;
    let order = shop.paid_order(cart("ann", &[("film", 1)])).await;
    let exception = shop.exception_of(order.id()).await;

    shop.refund(&order, json!({})).await.created();
    supplier.respond_with(200, json!({"order_number": "S-78"}));

    assert_fields(
        &shop.get(&path_of(&exception, "")).await.ok(),
        json!({"status": "resolved", "retry_at": null}),
    );
    shop.status_becomes(&shop.paid_order(cart("bob", &[("film", 1)])).await, "fulfilled").await;
    assert_eq!(shop.reload(&order).await["status"], "refunded");
    assert_eq!(owned_count(shop, "ann").await, 0);
}

async fn a_supplier_gets_a_signed_cancellation_of_what_it_took(shop: &Shop) {
    let mut supplier = supplier(shop).await;
    supplier.respond_with(200, json!({"order_number": "S-79"}));
    shop.add_product("bolt/pot", 8_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("bolt/pot", 1), ("film", 1)])).await;
    let seller = shop.as_seller(SELLER).await;
    assert_eq!(seller.list_of(1, "/v1/orders?status=fulfilled").await[0]["status"], "fulfilled");

    let refund = shop.refund(&order, json!({})).await.created();

    let cancellation = supplier.webhooks(2).await.remove(1);
    assert_eq!(cancellation.id(), format!("{}_{}", refund.id(), supplier.endpoint.id()));
    assert_eq!(cancellation.json()["type"], "tillroll.supplier.cancellation");
    let film = json!({"line": 1, "seller_id": SELLER, "product_id": "film", "quantity": 1, "unshipped": 0});
    assert_fields(
        &cancellation.json()["data"],
        json!({"order_id": order.id(), "refund_id": refund.id(), "lines": [film]}),
    );
    cancellation.verify(supplier.endpoint.text("secret")).await.succeeded();
    let history = format!("{}/events", order_path(&order));
    eventually(async || shop.get(&history).await.ok(), |events| events.mentions("cancellation_delivered"))
        .await;
}
