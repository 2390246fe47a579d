//! How goods reach their buyer: shipped by a seller, granted at once, or subscribed to.

use crate::support::*;

scenarios!(
    the_reply_to_a_shipment_does_not_grow_with_the_orders_parcels,
    an_order_is_fulfilled_once_every_seller_has_shipped,
    refunds_take_unshipped_units_first_and_restock_only_those,
    a_virtual_product_is_owned_once_until_it_is_refunded,
    a_subscription_starts_with_its_first_order_and_is_cancelled_for_the_periods_end,
    refunding_a_subscriptions_order_ends_it,
);

async fn an_order_is_fulfilled_once_every_seller_has_shipped(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    shop.add_product("bolt/pot", 3_000, 5).await;
    shop.add_goods("album", goods("virtual", 500)).await;
    let order = shop.order(cart("ann", &[("mug", 2), ("bolt/pot", 1), ("album", 1)])).await.created();
    let bolt = shop.as_seller("bolt").await;
    shop.ship(&order, units(0, 1)).await.refused(409, "wrong_state");
    shop.pay(&order).await;

    shop.ship(&order, units(0, 3)).await.refused(409, "shipment_exceeds_order");
    for nothing_to_ship in
        [shop.ship(&order, units(2, 1)), shop.ship(&order, units(3, 1)), bolt.ship(&order, units(0, 1))]
    {
        nothing_to_ship.await.refused(422, "invalid_request");
    }
    let parcel = units(0, 1).with("carrier", "顺丰").with("tracking_number", "SF-1");
    for reply in concurrently((0..3).map(|_| shop.ship(&order, parcel.clone()).key("parcel"))).await {
        assert_eq!(reply.created()["status"], "paid");
    }
    let bolts_view = bolt.ship(&order, units(1, 1)).await.created();
    assert!(bolts_view["status"] == "fulfilled" && !bolts_view.mentions("mug"), "{bolts_view}");
    assert_eq!(shop.ship(&order, units(0, 1)).await.created()["status"], "fulfilled");

    let shipments = format!("{}/shipments", order_path(&order));
    let all = shop.list_of(3, &shipments).await;
    assert_eq!(column(&all, "seller_id"), json!([SELLER, "bolt", SELLER]));
    assert_fields(&all[0], parcel);
    assert_eq!(bolt.list(&shipments).await, all[1..2]);
    assert_eq!(ids(&shop.list_of(1, "/v1/orders?status=fulfilled").await), [order.id()]);
}

async fn refunds_take_unshipped_units_first_and_restock_only_those(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 4)])).await;
    shop.ship(&order, units(0, 3)).await.created();

    shop.refund(&order, units(0, 2)).await.created();
    assert_eq!(shop.reload(&order).await["status"], "fulfilled");
    shop.stock_becomes("mug", available(2).sold(3)).await;

    shop.refund(&order, units(0, 2).with("restock", true)).await.created();
    assert_eq!(shop.reload(&order).await["status"], "refunded");
    shop.stock_becomes("mug", available(4).sold(1)).await;
    shop.ship(&order, units(0, 1)).await.refused(409, "wrong_state");
}

async fn a_virtual_product_is_owned_once_until_it_is_refunded(shop: &Shop) {
    for product in ["album", "bolt/album"] {
        shop.add_goods(product, goods("virtual", 2_000)).await;
    }
    let ann_owns = async |count: usize, members: &[&str]| {
        assert_eq!(shop.buyer("ann").await.list("owned").len(), count);
        if let Some(namespace) = shop.storage.namespace() {
            eventually_eq(async || namespace.redis_members("owned:ann").await, members).await;
        }
    };
    let (ann, album) = (shop.as_buyer("ann"), cart("ann", &[("album", 1)]));
    ann.order(cart("ann", &[("album", 2)])).await.refused(422, "invalid_request");

    let racing = concurrently((0..5).map(|_| ann.order(album.with("reuse_open_order", false)))).await;
    let [order] = &winners(racing, "already_owned")[..] else { panic!("it was not ordered exactly once") };
    ann_owns(0, &[]).await;
    shop.pay(order).await;
    assert_eq!(shop.reload(order).await["status"], "fulfilled");
    ann_owns(1, &["album"]).await;
    ann.order(album.clone()).await.refused(409, "already_owned");
    shop.paid_order(cart("ann", &[("bolt/album", 1)])).await;
    ann_owns(2, &["album", "bolt:album"]).await;

    shop.refund(order, json!({})).await.created();
    ann_owns(1, &["bolt:album"]).await;
    ann.order(album).await.created();
}

async fn a_subscription_starts_with_its_first_order_and_is_cancelled_for_the_periods_end(shop: &mut Shop) {
    shop.add_goods("club", goods("subscription", 1_500).with("period", "week")).await;

    let started = shop.subscribe("ann", "club").await;

    assert_fields(&started, json!({"status": "active", "price": 1_500, "periods_paid": 1, "mandate": null}));
    let period = instant(&started, "period_ends_at").duration_since(instant(&started, "started_at"));
    assert_eq!(period.as_hours(), 7 * 24);
    assert_eq!(shop.reload(&json!({"id": started["order_id"]})).await["status"], "fulfilled");
    shop.order(cart("ann", &[("club", 1)])).await.refused(409, "already_owned");

    let its_mandate = path_of(&started, "/mandate");
    shop.put(&its_mandate, mandate("card-1").with("provider", "stripe")).await.problem(404);
    assert_eq!(shop.put(&its_mandate, mandate("card-1")).await.ok()["mandate"], mandate("card-1"));
    assert_eq!(shop.delete(&its_mandate).await.ok(), started);

    let cancelling = shop.as_buyer("ann").post_action(&started, "cancel").await.ok();
    assert_fields(&cancelling, json!({"status": "cancelling", "due_at": started["period_ends_at"]}));
    assert_eq!(shop.post_action(&started, "cancel").await.ok(), cancelling);
    shop.restart(&[]).await;
    assert_eq!(shop.get(&path_of(&started, "")).await.ok(), cancelling);
}

async fn refunding_a_subscriptions_order_ends_it(shop: &Shop) {
    shop.add_goods("club", goods("subscription", 1_500)).await;
    let first = shop.subscribe("ann", "club").await;

    shop.refund(&json!({"id": first["order_id"]}), json!({})).await.created();

    assert_fields(&shop.get(&path_of(&first, "")).await.ok(), json!({"status": "cancelled", "due_at": null}));
    shop.put(&path_of(&first, "/mandate"), mandate("card-1")).await.refused(409, "wrong_state");
    let second = shop.subscribe("ann", "club").await;
    assert_fields(&second, json!({"status": "active", "period": "month"}));
    assert_ne!(second.id(), first.id());
}

async fn the_reply_to_a_shipment_does_not_grow_with_the_orders_parcels(shop: &Shop) {
    shop.add_product("mug", 1_000, 30).await;
    let order = shop.paid_order(cart("ann", &[("mug", 30)])).await;
    for _ in 0..24 {
        shop.ship(&order, units(0, 1)).await.created();
    }

    let reply = shop.ship(&order, units(0, 1)).await.created();

    assert_fields(&reply["lines"][0], json!({"shipped": 25, "outstanding": 5}));
    assert_eq!(reply.list("shipments")[..], shop.reload(&order).await.list("shipments")[5..]);
}
