//! The traffic funnel, one layer at a time. The queue's bound is tested in `flash::rush`.

use crate::support::*;

scenarios!(
    a_sales_page_can_be_cached_and_has_neither_counts_nor_the_code,
    counts_come_from_memory_and_then_from_redis_or_the_owner,
    a_buyer_is_limited_and_still_gets_what_they_won with ["--buyer-limit", "3/365d"],
    an_address_is_limited_and_a_stranger_cannot_choose_one with ["--ip-limit", "2/365d"],
    a_trusted_proxy_says_whose_address_counts with ["--ip-limit", "1/365d", "--trusted-proxies", "127.0.0.0/8"],
    an_items_rate_limit_applies_to_all_buyers_but_not_to_other_items with ["--item-limit", "5/365d"],
    a_quiz_is_for_one_buyer_and_one_purchase_and_takes_its_time,
    the_gate_rejects_new_buyers_until_a_unit_comes_back,
    a_full_queue_keeps_no_winner_from_their_order_and_no_other_item_waiting with ["--item-queue", "1"],
    switches_shed_their_work_alone_and_outlast_a_restart,
);

async fn a_sales_page_can_be_cached_and_has_neither_counts_nor_the_code(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 1).await;
    let (roles, path) = (shop.roles("ann").await, format!("{}/page", item.sale_path));
    let first = roles.storefront.get(&path).await;
    let etag = first.header("etag").unwrap().to_owned();
    assert!(first.header("cache-control").unwrap().starts_with("public, max-age=10"), "{first:?}");
    let page = first.ok();
    assert_fields(&page["items"][0], json!({"name": "phone", "price": FLASH_PRICE, "quantity": 10}));
    assert!(!page.mentions(&item.code) && !page.mentions("left"), "{page}");
    assert_eq!(shop.get(&item.path).await.header("cache-control"), Some("no-store"));

    shop.buy(&item, "ann", 1).await.created();
    for known in [etag.clone(), format!("\"another\", W/{etag}")] {
        let again = roles.buyer.get(&path).header("if-none-match", &known).await;
        assert_eq!((again.status, again.header("etag"), &again.body), (304, Some(&*etag), &json!("")));
    }

    shop.add_product("tablet", 20_000, 3).await;
    shop.add_item(&item.sale_path, sale_item("tablet", 3, 1)).await;
    let ask = async || roles.buyer.get(&path).header("if-none-match", &etag).await;
    assert_eq!(eventually(ask, |reply| reply.status != 304).await.ok().list("items").len(), 2);
    roles.seller.get(&path).await.problem(403);
    shop.get(&format!("/v1/flash-sales/sale_{}/page", "0".repeat(26))).await.problem(404);
}

async fn counts_come_from_memory_and_then_from_redis_or_the_owner(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 5).await;

    for reply in concurrently((0..200).map(|_| shop.get(&format!("{}/count", item.path)))).await {
        assert_eq!(reply.header("cache-control"), Some("public, max-age=1"));
        assert!(!reply.body.mentions(&item.code));
        assert_eq!(reply.ok()["left"], 10);
    }
    assert!((1..100).contains(&shop.server.metric("count_loads_total").await.unwrap()));

    shop.buy(&item, "ann", 3).await.created();
    eventually_eq(async || shop.units_left(&item).await, 7).await;
    if let Some(namespace) = shop.storage.namespace() {
        eventually_eq(async || namespace.redis_get(&item.stock_key()).await, Some("7".into())).await;
        for left in [4711, 7] {
            namespace.redis_set(&item.stock_key(), &left.to_string()).await;
            eventually_eq(async || shop.units_left(&item).await, left).await;
        }
    }
    shop.post_empty(&format!("{}/end", item.path)).await.ok();
    eventually_eq(async || shop.units_left(&item).await, 0).await;
    shop.get(&format!("/v1/flash-items/item_{}/count", "0".repeat(26))).await.problem(404);
}

async fn a_buyer_is_limited_and_still_gets_what_they_won(shop: &Shop) {
    let (item, front) = (shop.flash_item(sale(), "phone", 10, 9).await, shop.as_storefront().await);
    let order = front.buy(&item, "ann", 1).key("won").await.created();
    shop.as_buyer("ann").get(&item.path).await.ok();
    shop.as_buyer("ann").buy(&item, "ann", 1).await.created();

    for request in [front.buy(&item, "ann", 1).new_key(), shop.as_buyer("ann").buy(&item, "ann", 1)] {
        let reply = request.await;
        assert_eq!(reply.header("retry-after"), Some(&*reply.body["retry_after_seconds"].to_string()));
        assert_eq!(reply.refused(429, "rate_limited")["by"], "buyer");
    }
    assert_eq!(shop.server.funnel_refusals("buyer_limit").await, 2);

    assert_eq!(front.buy(&item, "ann", 1).key("won").await.created(), order);
    front.buy(&item, "bob", 1).await.created();
    shop.buy(&item, "ann", 1).await.created();
    assert_eq!(shop.counts(&item).await, Counts { left: 6, held: 4, sold: 0 });
}

async fn an_address_is_limited_and_a_stranger_cannot_choose_one(shop: &Shop) {
    let (item, front) = (shop.flash_item(sale(), "phone", 50, 50).await, shop.as_storefront().await);
    let from = |address| front.buy(&item, "ann", 1).header("tillroll-client-ip", address);
    for [first, second, third] in
        [["192.0.2.1", "192.0.2.1", "::ffff:192.0.2.1"], ["2001:db8::1", "2001:db8::2", "2001:db8::3"]]
    {
        from(first).await.created();
        from(second).await.created();
        assert_eq!(from(third).await.refused(429, "rate_limited")["by"], "ip");
    }
    from("nowhere").await.problem(400);
    for _ in 0..3 {
        front.buy(&item, "bob", 1).await.created();
        shop.buy(&item, "bob", 1).header("tillroll-client-ip", "192.0.2.1").await.created();
    }

    let claiming = |buyer, address| {
        let request = shop.as_buyer(buyer).buy(&item, buyer, 1);
        request.header("x-forwarded-for", address).header("tillroll-client-ip", address)
    };
    claiming("cat", "192.0.2.2").await.created();
    claiming("dan", "192.0.2.3").await.created();
    claiming("eve", "192.0.2.4").await.refused(429, "rate_limited");
    assert_eq!(shop.server.funnel_refusals("ip_limit").await, 3);
}

async fn a_trusted_proxy_says_whose_address_counts(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 50, 50).await;
    let through = |hops| shop.as_buyer("ann").buy(&item, "ann", 1).header("x-forwarded-for", hops);
    through("192.0.2.1").await.created();
    through("192.0.2.2").await.created();
    through("192.0.2.3, 192.0.2.1, 127.0.0.9").await.refused(429, "rate_limited");
}

async fn an_items_rate_limit_applies_to_all_buyers_but_not_to_other_items(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 50, 1).await;
    let replies = concurrently((0..20).map(|n| shop.buy(&item, &format!("buyer-{n}"), 1).new_key())).await;

    let (sold, stopped): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    assert_eq!((sold.len(), shop.server.funnel_refusals("item_limit").await), (5, 15));
    for reply in stopped {
        assert_eq!(reply.refused(429, "rate_limited")["by"], "item");
    }
    shop.buy(&shop.flash_item(sale(), "tablet", 1, 1).await, "ann", 1).await.created();
}

async fn a_quiz_is_for_one_buyer_and_one_purchase_and_takes_its_time(shop: &mut Shop) {
    let item = shop.flash_item(sale().with("quiz_seconds", 1), "phone", 10, 9).await;
    let slow = shop.flash_item(sale().with("quiz_seconds", 60), "tablet", 10, 9).await;
    let why = async |request: Request| request.await.refused(409, "quiz_failed")["why"].clone();
    shop.buy(&item, "ann", 1).await.refused(409, "quiz_required");
    shop.as_buyer("bob").ask_quiz(&item, "ann").await.problem(403);
    shop.ask_quiz(&shop.flash_item(sale(), "mug", 1, 1).await, "ann").await.problem(404);

    let hasty = solve_quiz(&shop.ask_quiz(&slow, "ann").await.ok());
    assert_eq!(why(shop.buy_with(&slow, "ann", &hasty)).await, "too_early");
    let backdated =
        hasty.with("challenge", format!("0.{}", hasty.text("challenge").split_once('.').unwrap().1));
    assert_eq!(why(shop.buy_with(&slow, "ann", &backdated)).await, "not_issued");

    let quiz = solve_quiz(&shop.as_buyer("ann").ask_quiz(&item, "ann").await.ok());
    assert_eq!(why(shop.buy_with(&item, "bob", &quiz)).await, "not_issued");
    assert_eq!(why(shop.buy_with(&slow, "ann", &quiz)).await, "not_issued");
    let wrong = quiz.with("answer", "0");
    eventually_eq(async || why(shop.buy_with(&item, "ann", &wrong)).await, "wrong_answer").await;

    let attempts =
        concurrently((0..10).map(|n| shop.buy_with(&item, "ann", &quiz).key(&n.to_string()))).await;
    let key = attempts.iter().position(|reply| reply.status == 201).unwrap().to_string();
    let orders = winners(attempts, "quiz_failed");
    assert_eq!(orders.len(), 1);

    shop.cancel(&orders[0]).await.ok();
    shop.restart(&[]).await;
    assert_eq!(why(shop.buy_with(&item, "ann", &quiz)).await, "used");
    assert_eq!(shop.buy_with(&item, "ann", &quiz).key(&key).await.created(), orders[0]);
}

async fn the_gate_rejects_new_buyers_until_a_unit_comes_back(shop: &Shop) {
    shop.add_product("phone", 20_000, 2).await;
    let item = shop.add_item(&shop.add_sale(sale()).await, sale_item("phone", 1, 1)).await;
    let won = shop.buy(&item, "ann", 1).key("first").await.created();
    shop.buy(&item, "bob", 1).await.refused(409, "sold_out");

    let rush = concurrently((0..300).map(|n| shop.buy(&item, &format!("buyer-{n}"), 1).new_key())).await;
    assert!(winners(rush, "sold_out").is_empty());
    assert_eq!(shop.server.funnel_refusals("gate").await, 300);
    assert_eq!(shop.buy(&item, "ann", 1).key("first").await.created(), won);
    assert!(shop.buy(&item, "ann", 1).await.refused(409, "buyer_limit_reached").mentions(won.id()));
    let guess = json!({"buyer_id": "bob", "code": "", "quantity": 1});
    shop.post(&format!("{}/purchases", item.path), guess).await.refused(409, "wrong_code");

    shop.cancel(&won).await.ok();
    shop.counts_become(&item, Counts { left: 1, held: 0, sold: 0 }).await;
    shop.buy(&item, "bob", 1).await.created();
    shop.buy(&item, "cat", 1).await.refused(409, "sold_out");
    shop.post(&format!("{}/quantity", item.path), json!({"add": 1})).await.ok();
    shop.buy(&item, "cat", 1).await.created();

    shop.post_empty(&format!("{}/end", item.path)).await.ok();
    for buyer in ["dan", "eve"] {
        shop.buy(&item, buyer, 1).await.refused(409, "sale_not_open");
    }
    assert_eq!(shop.buy(&item, "ann", 1).key("first").await.created(), won);
}

async fn a_full_queue_keeps_no_winner_from_their_order_and_no_other_item_waiting(shop: &Shop) {
    let hot = shop.flash_item(sale(), "phone", 1_000, 1).await;
    let quiet = shop.flash_item(sale(), "tablet", 1, 1).await;
    let won = shop.buy(&hot, "ann", 1).key("first").await.created();

    let crowd = |from| (from..from + 100).map(|n| shop.buy(&hot, &format!("buyer-{n}"), 1));
    let among_them = [shop.buy(&hot, "ann", 1).key("first"), shop.buy(&quiet, "bob", 1)];
    let mut replies = concurrently(crowd(0).chain(among_them).chain(crowd(100))).await;

    assert_eq!(replies.remove(100).created(), won);
    replies.remove(100).created();
    assert!(shop.server.funnel_refusals("queue").await > 0);
}

async fn switches_shed_their_work_alone_and_outlast_a_restart(shop: &mut Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 9).await;
    shop.add_product("mug", 1_000, 10).await;
    let mug = cart("ann", &[("mug", 1)]);
    let won = shop.buy(&item, "ann", 1).key("flash").await.created();
    let ordered = shop.order(mug.clone()).key("cart").await.created();
    shop.order(mug.clone()).key("same cart").await.ok();
    let work = || {
        [
            ("quotes", shop.post("/v1/quotes", mug.clone())),
            ("exports", shop.get("/v1/settlements")),
            ("new_orders", shop.order(mug.clone()).new_key()),
            ("new_orders", shop.buy(&item, "ann", 1).new_key()),
            ("listings", shop.get("/v1/orders")),
        ]
    };
    let mut shed = Vec::new();
    for name in ["quotes", "exports", "new_orders", "listings"] {
        shop.set_switch(name, true).await.ok();
        shed.push(name);
        for (kind, request) in work() {
            match shed.contains(&kind) {
                true => assert!(shed.contains(&request.await.refused(503, "degraded").text("switch"))),
                false => request.await.acknowledged(),
            }
        }
    }
    shop.set_switch("callbacks", true).await.problem(422);
    shop.as_storefront().await.set_switch("quotes", false).await.problem(403);

    shop.restart(&[]).await;
    eventually_eq(async || shop.post("/v1/quotes", mug.clone()).await.status, 503).await;
    assert_eq!(column(&shop.list("/v1/switches").await, "shed"), json!([true, true, true, true]));
    assert_eq!(shop.buy(&item, "ann", 1).key("flash").await.created(), won);
    assert_eq!(shop.order(mug.clone()).key("same cart").await.ok(), ordered);
    assert_eq!(shop.order(mug).key("cart").await.created(), ordered);
    shop.pay(&won).await;
    shop.refund(&won, json!({})).await.created();
    shop.cancel(&ordered).await.ok();

    shop.set_switch("new_orders", false).await.ok();
    shop.buy(&item, "bob", 1).await.created();
}
