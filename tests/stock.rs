//! Products, their stock, and reservations without an order.

use crate::support::*;

scenarios!(
    a_product_is_changed_without_touching_its_stock_and_restocked_without_going_negative,
    a_reservation_holds_all_of_its_lines_or_none_until_it_is_settled_once,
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
    for reply in at_once((0..20).map(|_| adjust(json!({"add": 2})))).await {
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

async fn a_reservation_holds_all_of_its_lines_or_none_until_it_is_settled_once(shop: &Shop) {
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
        assert_eq!(shop.act(&format!("{released}/release")).await.ok()["status"], "released");
    }
    shop.act(&format!("{released}/confirm")).await.problem(409);
    assert_eq!(shop.stock("mug").await, available(9));

    let confirmed = path_of(reserve(reservation(&[("mug", 1), ("pot", 1), ("mug", 2)])).await.created());
    for _ in 0..2 {
        assert_eq!(shop.act(&format!("{confirmed}/confirm")).await.ok()["status"], "confirmed");
    }
    shop.act(&format!("{confirmed}/release")).await.problem(409);
    assert_eq!(shop.stock("mug").await, available(6).sold(3));
    assert_eq!(shop.stock("pot").await, available(0).sold(1));

    let forgotten = path_of(reserve(reservation(&[("mug", 6)]).with("ttl_seconds", 1)).await.created());
    eventually(async || shop.get(&forgotten).await.ok(), |now| now["status"] == "released").await;
    assert_eq!(shop.stock("mug").await, available(6).sold(3));
}
