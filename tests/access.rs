//! Keys, roles and buyers' tokens: who may do and see what.

use crate::support::*;

scenarios!(
    a_key_is_shown_once_and_works_until_it_is_revoked,
    each_role_may_do_its_own_work_and_no_other,
    a_seller_sees_only_its_own_part_of_the_shop,
    a_buyers_token_acts_for_that_buyer_only,
);

async fn a_key_is_shown_once_and_works_until_it_is_revoked(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let mug = product_path("mug");
    shop.anonymous().get(&mug).await.problem(401);
    shop.with_bearer("not-a-key").get(&mug).await.problem(401);
    shop.post("/v1/api-keys", json!({"role": "seller"})).await.refused(422, "invalid_request");
    shop.post("/v1/api-keys", json!({"role": "emperor"})).await.refused(422, "invalid_request");

    let kept = shop.post("/v1/api-keys", json!({"role": "support"})).await.created();
    let revoked = shop.post("/v1/api-keys", json!({"role": "admin"})).await.created();
    assert_eq!(ids(&shop.list_of(2, "/v1/api-keys").await), ids([&kept, &revoked]));
    shop.with_bearer(revoked.text("key")).get(&mug).await.ok();
    shop.delete(&format!("/v1/api-keys/{}", revoked.id())).await.ok();
    shop.with_bearer(revoked.text("key")).get(&mug).await.problem(401);

    let everything_kept = [
        shop.get("/v1/api-keys").await.ok().to_string(),
        shop.storage.run(&["events"]).await.succeeded(),
        shop.server.process.stderr(),
    ];
    for secret in [kept.text("key"), revoked.text("key"), ADMIN_KEY, JWT_SECRET, SANDBOX_SECRET] {
        assert!(everything_kept.iter().all(|text| !text.contains(secret)), "{secret} can be read back");
    }

    shop.restart(&[]).await;
    shop.with_bearer(kept.text("key")).get(&mug).await.ok();
    shop.with_bearer(revoked.text("key")).get(&mug).await.problem(401);
}

async fn each_role_may_do_its_own_work_and_no_other(shop: &Shop) {
    shop.add_product("mug", 1_000, 50).await;
    let item = shop.flash_item(sale(), "phone", 10, 10).await;
    let order = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let seller = shop.with_new_key(json!({"role": "seller", "seller_id": SELLER})).await;
    let storefront = shop.with_new_key(json!({"role": "storefront"})).await;
    let support = shop.with_new_key(json!({"role": "support"})).await;
    let buyer = shop.as_buyer("ann");

    let issue_key = |client: &Client| client.post("/v1/api-keys", json!({"role": "admin"}));
    let list_keys = |client: &Client| client.get("/v1/api-keys");
    let reprice = |client: &Client| client.put(&product_path("mug"), json!({"name": "Mug", "price": 900}));
    let restock = |client: &Client| client.post(&format!("{}/stock", product_path("mug")), json!({"add": 1}));
    let reserve = |client: &Client| client.post("/v1/reservations", reservation(&[("mug", 1)]));
    let end_sale = |client: &Client| client.act(&format!("{}/end", item.sale_path));
    let order_cart = |client: &Client| client.order(cart("ann", &[("mug", 2)]));
    let buy_flash = |client: &Client| client.buy(&item, "ann", 1);
    let read_order = |client: &Client| client.get(&order_path(&order));
    let refund = |client: &Client| client.refund(&order, json!({"amount": 1}));
    let list_exceptions = |client: &Client| client.get("/v1/exceptions");

    type Action<'a> = &'a dyn Fn(&Client) -> Request;
    let everyone = [&seller, &storefront, &support, &buyer];
    let allowed_and_forbidden: [(Action, &[&Client], &[&Client]); 11] = [
        (&issue_key, &[shop], &everyone),
        (&list_keys, &[shop], &[&seller, &storefront, &buyer]),
        (&reprice, &[&seller], &[&storefront, &support, &buyer]),
        (&restock, &[&seller], &[&storefront, &support, &buyer]),
        (&reserve, &[&seller], &[&support, &buyer]),
        (&order_cart, &[&storefront], &[&seller, &support, &buyer]),
        (&buy_flash, &[&storefront, &buyer], &[&seller, &support]),
        (&read_order, &everyone, &[]),
        (&refund, &[&support], &[&buyer]),
        (&list_exceptions, &[&support], &[&seller, &storefront, &buyer]),
        (&end_sale, &[shop], &everyone),
    ];
    for (action, allowed, forbidden) in allowed_and_forbidden {
        action(&shop.anonymous()).await.problem(401);
        for client in forbidden {
            action(client).await.problem(403);
        }
        for client in allowed {
            action(client).await.acknowledged();
        }
    }
}

async fn a_seller_sees_only_its_own_part_of_the_shop(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    shop.add_product("bolt/pot", 3_000, 5).await;
    let item = shop.flash_item(sale(), "phone", 10, 1).await;
    let held = shop.post("/v1/reservations", reservation(&[("mug", 1)])).await.created();
    let acmes = shop.paid_order(cart("ann", &[("mug", 1)])).await;
    let shared = shop.paid_order(cart("bob", &[("mug", 1), ("bolt/pot", 1)])).await;
    let bolt = shop.with_new_key(json!({"role": "seller", "seller_id": "bolt"})).await;

    bolt.put(&product_path("mug"), json!({"name": "Mine now", "price": 1})).await.problem(403);
    bolt.post(&format!("{}/stock", product_path("mug")), json!({"set_available": 0})).await.problem(403);
    bolt.post("/v1/reservations", reservation(&[("mug", 1)])).await.problem(403);
    bolt.post(&format!("{}/items", item.sale_path), sale_item("mug", 1, 1)).await.problem(403);
    bolt.get(&format!("/v1/orders?seller_id={SELLER}")).await.problem(403);
    for path in ["", "/events", "/refunds"] {
        bolt.get(&format!("{}{path}", order_path(&acmes))).await.problem(404);
    }
    bolt.act(&format!("/v1/reservations/{}/release", held.id())).await.rejected();
    bolt.act(&format!("{}/end", item.path)).await.rejected();
    bolt.refund(&acmes, json!({})).await.rejected();
    bolt.refund(&shared, json!({"lines": [{"line": 0, "quantity": 1}]})).await.rejected();
    shop.stock_becomes("mug", available(2).reserved(1).sold(2)).await;

    shop.list_of(2, "/v1/orders").await;
    let listed = bolt.list("/v1/orders").await;
    assert_eq!(ids(&listed), [shared.id()]);
    assert_eq!(bolt.reload(&shared).await.list("lines").len(), 1);
    let history = bolt.get(&format!("{}/events", order_path(&shared))).await.body;
    for seen in [&listed[0], &bolt.reload(&shared).await, &history] {
        assert!(!seen.mentions("\"mug\""), "{seen}");
    }
}

async fn a_buyers_token_acts_for_that_buyer_only(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 5).await;
    let (ann, bob) = (shop.as_buyer("ann"), shop.as_buyer("bob"));
    let anns = ann.buy(&item, "ann", 1).await.created();
    let bobs = bob.buy(&item, "bob", 1).await.created();

    bob.buy(&item, "ann", 1).await.problem(403);
    bob.get("/v1/orders?buyer_id=ann").await.problem(403);
    for path in ["", "/events", "/refunds"] {
        bob.get(&format!("{}{path}", order_path(&anns))).await.problem(404);
    }
    bob.cancel(&anns).await.problem(404);
    bob.post(&format!("{}/payments", order_path(&anns)), json!({"provider": "sandbox"})).await.problem(404);
    shop.list_of(2, "/v1/orders").await;
    assert_eq!(ids(&bob.list("/v1/orders").await), [bobs.id()]);

    let valid = json!({"sub": "ann", "exp": unix_now() + 3_600});
    let unsigned = jwt(JWT_SECRET, "none", valid.clone());
    for token in [
        jwt("another-secret-that-is-just-as-long-0123", "HS256", valid.clone()),
        jwt(JWT_SECRET, "HS256", valid.with("exp", unix_now() - 3_600)),
        jwt(JWT_SECRET, "HS256", valid.with("sub", "not a buyer id")),
        jwt(JWT_SECRET, "HS256", json!({"sub": "ann"})),
        unsigned[..=unsigned.rfind('.').unwrap()].to_owned(),
    ] {
        shop.with_bearer(&token).get(&order_path(&anns)).await.problem(401);
    }

    assert_eq!(ann.cancel(&anns).await.ok()["status"], "cancelled");
}
