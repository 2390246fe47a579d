//! Who may do and see what among wallets, shipments, subscriptions, exceptions and webhooks.

use crate::support::*;

scenarios!(each_role_may_move_only_its_own_money, another_partys_money_is_out_of_reach);

async fn each_role_may_move_only_its_own_money(shop: &Shop) {
    let hooks = shop.add_receiver(&["order.paid"]).await;
    shop.add_product("mug", 1_000, 50).await;
    shop.add_goods("club", goods("subscription", 1_500)).await;
    let order = shop.paid_order(cart("ann", &[("mug", 5)])).await;
    let delivery = shop.list_of(1, "/v1/webhook-deliveries").await.remove(0);
    let club = shop.subscribe("ann", "club").await;
    shop.notify(&payment_of(&order).with("amount", 1)).await.acknowledged();
    let exception = shop.exception_of(order.id()).await;
    let gift = shop.send_packet(packet(100, 10, "equal")).await;
    let Roles { seller, storefront, support, buyer } = &shop.roles("ann").await;

    let get = |path: String| move |client: &Client| client.get(&path);
    let credit = |client: &Client| client.credit("ann", 100);
    let ship = |client: &Client| client.ship(&order, units(0, 1));
    let add_top_up = |client: &Client| client.put(&product_path("top-up"), goods("coins", 1));
    let clear_flag = |client: &Client| client.delete("/v1/buyers/ann/flag");
    let send_own =
        |client: &Client| client.post("/v1/red-packets", packet(1, 1, "equal").with("sender_id", "ann"));
    let send_platforms = |client: &Client| client.post("/v1/red-packets", packet(1, 1, "equal"));
    let claim = |client: &Client| client.claim(&gift, "ann");
    let set_mandate = |client: &Client| client.put(&path_of(&club, "/mandate"), mandate("card-1"));
    let cancel = |client: &Client| client.steer(&club, "cancel");
    let resolve = |client: &Client| client.resolve(&exception, json!({}));
    let retry = |client: &Client| client.steer(&exception, "retry");
    let endpoint = json!({"url": hooks.endpoint["url"], "event_types": []});
    let add_endpoint = |client: &Client| client.post("/v1/webhook-endpoints", endpoint.clone());
    let disable = |client: &Client| client.steer(&hooks.endpoint, "disable");
    let redeliver = |client: &Client| client.steer(&delivery, "redeliver");

    let everyone = [seller, storefront, support, buyer];
    shop.assert_permissions(&[
        (&credit, &[storefront], &[seller, support, buyer]),
        (&get(wallet_path("ann")), &[storefront, support, buyer], &[seller]),
        (&get(format!("{}/ledger", wallet_path("ann"))), &[storefront, support, buyer], &[seller]),
        (&ship, &[seller], &[storefront, support, buyer]),
        (&get(format!("{}/shipments", order_path(&order))), &everyone, &[]),
        (&add_top_up, &[shop], &everyone),
        (&get("/v1/buyers/ann".into()), &[storefront, support, buyer], &[seller]),
        (&get("/v1/flagged-buyers".into()), &[support], &[seller, storefront, buyer]),
        (&clear_flag, &[support], &[seller, storefront, buyer]),
        (&send_own, &[storefront, buyer], &[seller, support]),
        (&send_platforms, &[shop], &[seller, support, buyer]),
        (&claim, &[buyer], &[seller, support]),
        (&get(path_of(&club, "")), &everyone, &[]),
        (&set_mandate, &[storefront], &[seller, support, buyer]),
        (&cancel, &[storefront, support, buyer], &[seller]),
        (&get(path_of(&exception, "")), &[support], &[seller, storefront, buyer]),
        (&retry, &[], &[seller, storefront, buyer]),
        (&resolve, &[support], &[seller, storefront, buyer]),
        (&get("/v1/settlements".into()), &[seller, support], &[storefront, buyer]),
        (&add_endpoint, &[shop], &everyone),
        (&get("/v1/webhook-endpoints".into()), &[shop], &everyone),
        (&get("/v1/webhook-deliveries".into()), &[support], &[seller, storefront, buyer]),
        (&get(path_of(&delivery, "")), &[support], &[seller, storefront, buyer]),
        (&redeliver, &[shop], &everyone),
        (&disable, &[shop], &everyone),
    ])
    .await;
}

async fn another_partys_money_is_out_of_reach(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    shop.add_goods("album", goods("virtual", 500)).await;
    shop.add_goods("club", goods("subscription", 1_500)).await;
    shop.credit("ann", 500).await.created();
    let order = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let club = shop.subscribe("ann", "club").await;
    let gift = shop.send_packet(packet(100, 10, "equal")).await;
    let bob = shop.as_buyer("bob");
    let bolt = shop.with_new_key(json!({"role": "seller", "seller_id": "bolt"})).await;

    for request in [
        bob.get("/v1/buyers/ann"),
        bob.get(&wallet_path("ann")),
        bob.get(&format!("{}/ledger", wallet_path("ann"))),
        bob.get("/v1/buyers/ann/subscriptions"),
        bob.order(cart("ann", &[("album", 1)]).with("coins", 500)),
        bob.order(cart("bob", &[("album", 1), ("mug", 1)])),
        bob.order(cart("bob", &[("album", 1)]).with("shipping", json!({SELLER: 1}))),
        bob.post("/v1/red-packets", packet(500, 1, "equal").with("sender_id", "ann")),
        bob.claim(&gift, "ann"),
    ] {
        request.await.problem(403);
    }
    for request in [
        bob.get(&format!("{}/shipments", order_path(&order))),
        bob.get(&path_of(&club, "")),
        bob.steer(&club, "cancel"),
        bob.delete(&path_of(&club, "/mandate")),
        bolt.get(&format!("{}/shipments", order_path(&order))),
        bolt.ship(&order, units(0, 1)),
        bolt.get(&path_of(&club, "")),
    ] {
        request.await.problem(404);
    }

    assert_eq!(shop.get(&path_of(&club, "")).await.ok(), club);
    assert_eq!(shop.coins("ann").await, Coins { balance: 500, held: 0 });
    shop.stock_becomes("mug", available(4).sold(1)).await;
}
