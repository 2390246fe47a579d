//! Products, their stock, and reservations without an order.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

scenarios!(
    a_product_keeps_what_a_change_omits_and_loses_what_is_null,
    floors_that_are_set_during_a_price_import_are_all_kept,
    a_product_is_changed_without_touching_its_stock_and_restocked_without_going_negative,
    a_reservation_holds_all_of_its_lines_or_none_and_is_confirmed_or_released_once,
);

async fn a_product_is_changed_without_touching_its_stock_and_restocked_without_going_negative(shop: &Shop) {
    let path = product_path("mug");
    shop.get(&path).await.problem(404);
    let added = shop.add_product("mug", 1_000, 5).await;
    assert_fields(&added, json!({"price": 1_000, "kind": "physical", "listed": true}));
    assert_eq!(shop.get(&path).await.ok(), added);

    shop.put(&path, json!({"name": "马克杯", "price": 1_200, "initial_stock": 99})).await.ok();
    assert_fields(&shop.get(&path).await.ok(), json!({"name": "马克杯", "price": 1_200}));
    assert_eq!(shop.stock("mug").await, available(5));

    let adjust = |change| shop.adjust_stock("mug", change);
    for reply in concurrently((0..20).map(|_| adjust(json!({"add": 2})))).await {
        reply.ok();
    }
    assert_eq!(shop.stock("mug").await, available(45));

    shop.order(cart("ann", &[("mug", 3)])).await.created();
    adjust(json!({"set_available": 7})).await.ok();
    adjust(json!({"add": -8})).await.refused(409, "out_of_stock");
    adjust(json!({"set_available": -1})).await.refused(422, "invalid_request");
    adjust(json!({"add": 1, "set_available": 1})).await.refused(422, "invalid_request");
    adjust(json!({})).await.refused(422, "invalid_request");
    assert_eq!(shop.stock("mug").await, available(7).reserved(3));
}

async fn a_reservation_holds_all_of_its_lines_or_none_and_is_confirmed_or_released_once(shop: &Shop) {
    shop.add_product("mug", 1_000, 9).await;
    shop.add_product("pot", 3_000, 1).await;
    let reserve = |body| shop.post("/v1/reservations", body);
    let path_of = |reservation: Value| format!("/v1/reservations/{}", reservation.id());

    reserve(reservation(&[("mug", 2), ("pot", 2)])).await.refused(409, "out_of_stock");
    reserve(reservation(&[("mug", 5), ("mug", 5)])).await.refused(409, "out_of_stock");
    assert_eq!(shop.stock("mug").await, available(9));

    let first = reserve(reservation(&[("mug", 2)])).key("twice").await.created();
    assert_eq!(reserve(reservation(&[("mug", 2)])).key("twice").await.created(), first);
    assert_eq!(shop.stock("mug").await, available(7).reserved(2));
    let released = path_of(first);
    assert_eq!(shop.get(&released).await.ok()["status"], "reserved");
    for _ in 0..2 {
        assert_eq!(shop.post_empty(&format!("{released}/release")).await.ok()["status"], "released");
    }
    shop.post_empty(&format!("{released}/confirm")).await.problem(409);
    assert_eq!(shop.stock("mug").await, available(9));

    let confirmed = path_of(reserve(reservation(&[("mug", 1), ("pot", 1), ("mug", 2)])).await.created());
    for _ in 0..2 {
        assert_eq!(shop.post_empty(&format!("{confirmed}/confirm")).await.ok()["status"], "confirmed");
    }
    shop.post_empty(&format!("{confirmed}/release")).await.problem(409);
    assert_eq!(shop.stock("mug").await, available(6).sold(3));
    assert_eq!(shop.stock("pot").await, available(0).sold(1));

    let forgotten = path_of(reserve(reservation(&[("mug", 6)]).with("ttl_seconds", 1)).await.created());
    eventually(async || shop.get(&forgotten).await.ok(), |now| now["status"] == "released").await;
    assert_eq!(shop.stock("mug").await, available(6).sold(3));
}

async fn a_product_keeps_what_a_change_omits_and_loses_what_is_null(shop: &Shop) {
    let (path, supplier) = (product_path("credit"), shop.add_receiver(&["order.paid"]).await);
    let priced = |price| json!({"name": "Credit", "price": price});
    shop.patch(&path, priced(1)).await.refused(404, "not_found");
    let extras = json!({"floor_price": 500, "supplier_id": supplier.endpoint.id(), "listed": false});
    shop.put(&path, extras.with("name", "Credit").with("price", 10_000).with("kind", "coins"))
        .await
        .created();

    let repriced = shop.put(&path, priced(1_000)).await.ok();

    assert_fields(&repriced, extras.with("coins_granted", 1_000).with("coins_follow_price", true));
    assert_eq!(shop.patch(&path, json!({})).await.ok(), repriced);
    shop.patch(&path, json!({"price": 499})).await.refused(422, "invalid_request");
    shop.as_seller(SELLER).await.patch(&path, json!({"price": 500})).await.problem(403);
    shop.patch(&path, json!({"coins_granted": 1_100, "supplier_id": null})).await.ok();
    let cleared = shop.put(&path, priced(400).with("floor_price", Value::Null)).await.ok();
    assert_fields(
        &cleared,
        json!({"floor_price": null, "supplier_id": null, "coins_granted": 1_100, "listed": false}),
    );
    eventually_eq(async || shop.list(&format!("/v1/sellers/{SELLER}/products")).await, [cleared]).await;
}

async fn floors_that_are_set_during_a_price_import_are_all_kept(shop: &Shop) {
    const PRODUCTS: usize = 100;
    let file = |price| {
        let rows = String::from_iter((0..PRODUCTS).map(|number| format!("{SELLER},p{number},Pin,{price}\n")));
        format!("seller_id,product_id,name,price\n{rows}")
    };
    let paths = || (0..PRODUCTS).map(|number| product_path(&format!("p{number}")));
    shop.import("products", file(10)).await;
    let is_done = AtomicBool::new(false);

    let reprice = async {
        for price in (11..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            assert_eq!(shop.import("products", file(price)).await["status"], "imported");
        }
    };
    let set_floors = async {
        for path in paths() {
            shop.put(&path, json!({"name": "Pin", "price": 1_000, "floor_price": 500})).await.ok();
        }
        is_done.store(true, Ordering::Relaxed);
    };
    tokio::join!(reprice, set_floors);

    for product in concurrently(paths().map(|path| shop.get(&path))).await {
        assert_eq!(product.ok()["floor_price"], 500);
    }
}
