//! Cart orders, from placing to cancelling or expiry.

use crate::support::*;

scenarios!(
    every_event_of_an_order_carries_its_reference on embedded,
    an_order_holds_the_stock_of_all_its_sellers_or_of_none,
    twelve_buyers_of_two_units_get_two_orders,
    an_unpaid_order_is_reused_for_the_same_cart,
    cancelling_returns_the_stock_and_makes_room_for_another_order,
    an_unpaid_order_expires_and_its_late_payment_is_refunded_once with ["--order-ttl", "1s"],
    orders_are_listed_by_buyer_seller_status_and_reference,
);

async fn an_order_holds_the_stock_of_all_its_sellers_or_of_none(shop: &Shop) {
    let products = ["mug", "bolt/pot", "crate/tea", "dune/tray"];
    for product in products {
        shop.add_product(product, 1_000, 5).await;
    }
    let one_of_each_and =
        |last| cart("ann", &[products.map(|product| (product, 1)).as_slice(), &[last]].concat());
    shop.put(&product_path("old"), json!({"name": "Old", "price": 1, "initial_stock": 5, "listed": false}))
        .await
        .created();

    shop.order(cart("ann", &[("mug", 3), ("mug", 3)])).await.refused(409, "out_of_stock");
    shop.order(one_of_each_and(("dune/tray", 5))).await.refused(409, "out_of_stock");
    shop.order(one_of_each_and(("old", 1))).await.refused(409, "product_delisted");
    shop.order(one_of_each_and(("unheard-of", 1))).await.refused(409, "unknown_product");
    let wanted = one_of_each_and(("mug", 2)).with("shipping", json!({"bolt": 500}));
    shop.order(wanted.with("expected_total", 6_499)).await.refused(409, "price_changed");
    for product in products {
        shop.stock_becomes(product, available(5)).await;
    }

    let order = shop.order(wanted.with("expected_total", 6_500)).await.created();
    assert_fields(&order, json!({"subtotal": 6_000, "shipping": 500, "total": 6_500, "amount_due": 6_500}));
    assert_fields(&order, json!({"status": "awaiting_payment", "buyer_id": "ann", "paid": 0, "refunded": 0}));
    assert_fields(
        &order["lines"][4],
        json!({"product_id": "mug", "quantity": 2, "unit_price": 1_000, "total": 2_000}),
    );
    assert_eq!(shop.stock("mug").await, available(2).reserved(3));

    shop.put(&product_path("mug"), json!({"name": "Mug", "price": 5_000})).await.ok();
    assert_eq!(shop.reload(&order).await, order);
    shop.pay(&order).await;
    shop.stock_becomes("mug", available(2).sold(3)).await;
    for product in &products[1..] {
        shop.stock_becomes(product, available(4).sold(1)).await;
    }
}

async fn twelve_buyers_of_two_units_get_two_orders(shop: &Shop) {
    shop.add_product("mug", 1_000, 2).await;

    let replies = concurrently((0..12).map(|n| shop.order(cart(&format!("buyer-{n}"), &[("mug", 1)])))).await;

    let orders = winners(replies, "out_of_stock");
    assert_eq!(orders.len(), 2);
    assert_eq!(shop.stock("mug").await, available(0).reserved(2));
    assert_eq!(ids(&shop.list_of(2, &format!("/v1/orders?seller_id={SELLER}")).await), ids(&orders));
}

async fn an_unpaid_order_is_reused_for_the_same_cart(shop: &Shop) {
    shop.add_product("vase", 8_000, 1).await;
    let replies = concurrently((0..20).map(|_| shop.order(cart("ann", &[("vase", 1)])))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1, "{replies:?}");
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 19, "{replies:?}");
    assert!(replies.iter().all(|reply| reply.body.id() == replies[0].body.id()), "{replies:?}");
    assert_eq!(shop.stock("vase").await, available(0).reserved(1));

    shop.add_product("mug", 1_000, 10).await;
    let mug = cart("ann", &[("mug", 1)]);
    let first = shop.order(mug.clone()).await.created();
    assert_eq!(shop.order(mug.clone()).await.ok(), first);
    shop.pay(&first).await;
    for different in [
        mug.clone(),
        mug.with("reuse_open_order", false),
        mug.with("reference", "office"),
        mug.with("buyer_id", "bob"),
    ] {
        shop.order(different).await.created();
    }
    shop.stock_becomes("mug", available(5).reserved(4).sold(1)).await;
}

async fn cancelling_returns_the_stock_and_makes_room_for_another_order(shop: &Shop) {
    shop.add_product("mug", 1_000, 50).await;
    let another = || shop.order(cart("ann", &[("mug", 2)]).with("reuse_open_order", false));
    let orders = winners(concurrently((0..15).map(|_| another())).await, "too_many_open_orders");
    assert_eq!(orders.len(), 10);
    shop.stock_becomes("mug", available(30).reserved(20)).await;

    for reply in concurrently((0..3).map(|_| shop.cancel(&orders[0]))).await {
        assert_eq!(reply.ok()["status"], "cancelled");
    }
    shop.stock_becomes("mug", available(32).reserved(18)).await;
    another().await.created();
    another().await.refused(409, "too_many_open_orders");

    shop.pay(&orders[1]).await;
    shop.cancel(&orders[1]).await.problem(409);
    another().await.created();
    shop.stock_becomes("mug", available(28).reserved(20).sold(2)).await;
}

async fn an_unpaid_order_expires_and_its_late_payment_is_refunded_once(shop: &mut Shop) {
    shop.add_product("vase", 9_900, 1).await;
    let late = shop.order(cart("ann", &[("vase", 1)])).await.created();
    shop.status_becomes(&late, "expired").await;
    shop.stock_becomes("vase", available(1)).await;
    // Restart with the default lifetime, so that the next buyer is not racing a deadline of one second.
    shop.restart(&[]).await;
    let kept = shop.paid_order(cart("bob", &[("vase", 1)])).await;

    join_all([&late; 3].map(|order| shop.pay(order))).await;

    assert_eq!(shop.finished_refunds(&late, 1).await, [9_900]);
    assert_fields(&shop.reload(&late).await, json!({"status": "expired", "paid": 9_900, "refunded": 9_900}));
    assert_eq!(shop.reload(&kept).await["status"], "paid");
    shop.stock_becomes("vase", available(0).sold(1)).await;
}

async fn orders_are_listed_by_buyer_seller_status_and_reference(shop: &Shop) {
    shop.add_product("mug", 1_000, 10).await;
    shop.add_product("bolt/pot", 3_000, 10).await;
    let paid = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let both = shop.order(cart("ann", &[("mug", 1), ("bolt/pot", 1)])).await.created();

    let write = shop.order(cart("bob", &[("bolt/pot", 1)]).with("reference", "home-7")).await;
    let position = write.header("tillroll-position").expect("a write says where it is in the log");
    let page = shop.get("/v1/orders?buyer_id=bob").header("tillroll-after", position).await.ok();
    let bobs = write.created();
    assert_eq!(ids(page.list("data")), [bobs.id()]);

    for (filter, expected) in [
        ("buyer_id=ann", vec![&paid, &both]),
        ("seller_id=bolt", vec![&both, &bobs]),
        ("status=paid", vec![&paid]),
        ("buyer_id=ann&status=awaiting_payment", vec![&both]),
        ("reference=home-7", vec![&bobs]),
        ("buyer_id=nobody", vec![]),
    ] {
        let listed = shop.list_of(expected.len(), &format!("/v1/orders?{filter}")).await;
        assert_eq!(ids(&listed), ids(expected), "{filter}");
    }

    let history = async || Value::from(shop.list(&format!("{}/events", order_path(&paid))).await);
    let history = eventually(history, |events| events.mentions("tx_") && events.mentions("placed")).await;
    assert!(!history.mentions(both.id()), "{history}");
}

async fn every_event_of_an_order_carries_its_reference(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 1)]).with("reference", "address-7")).await;
    shop.refund(&order, json!({})).await.created();

    let mut events = json_lines(&shop.storage.run(&["events", "--order", order.id()]).await.succeeded());
    events.retain(|event| event["subject"] == order["id"]);
    assert!(events.len() >= 5, "{events:?}");
    events.iter().for_each(|event| assert_eq!(event["data"]["reference"], "address-7", "{event}"));
}
