//! Creating discounts, and their life cycle.

use crate::support::*;

scenarios!(
    of_overlapping_discounts_created_at_once_exactly_one_exists,
    the_same_request_is_one_discount_until_that_is_ended,
    a_refusal_names_the_rule_the_amount_allowed_or_the_gift,
    an_overlap_names_every_blocking_discount_and_product,
    a_dry_run_checks_everything_and_saves_nothing,
    the_record_that_creates_a_discount_has_its_unique_key on embedded,
    a_discount_is_started_paused_resumed_and_ended_and_orders_keep_their_prices,
    a_list_grows_and_shrinks_and_offers_follow_it,
    the_depth_and_gift_checks_are_settings with ["--deepest-store-discount", "82.5", "--gifts-must-be-listed", "false"],
);

async fn of_overlapping_discounts_created_at_once_exactly_one_exists(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let venue = shop.add_venue(venue(), &["mug"]).await;
    let rival = |n: usize| {
        let rule = format!("100-{}", n + 1);
        let kinds = [discount(&rule), discount_on(&["mug"], &rule), venue_discount(&venue, &rule)];
        shop.create_discount(kinds[n % 3].clone())
    };

    let created = winners(concurrently((0..12).map(rival)).await, "discount_overlap");

    assert_eq!(created.len(), 1);
    shop.storage.wait_for_read_models().await;
    assert_eq!(ids(&shop.list("/v1/discounts").await), ids(&created));
}

async fn the_same_request_is_one_discount_until_that_is_ended(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let body =
        discount("100-10").with("starts_at", "2130-11-11 00:00:00").with("ends_at", "2130-11-11 10:00:00");

    let mut replies = concurrently((0..20).map(|_| shop.create_discount(body.clone()))).await;

    replies.sort_by_key(|reply| reply.status);
    let first = replies.pop().unwrap().created();
    for reply in replies {
        assert_eq!(reply.ok().id(), first.id());
    }
    let [start, end] = ["starts_at", "ends_at"].map(|field| instant(&first, field).as_millisecond());
    let hashed =
        format!("na:Autumnsid:acmest:{start}et:{end}r:storet:spend_saveru:100-10ssid:hg:falsegl:pl:");
    let md5 = openssl::hash::hash(openssl::hash::MessageDigest::md5(), hashed.as_bytes()).unwrap();
    assert_eq!(first["unique_key"], md5.iter().map(|byte| format!("{byte:02x}")).collect::<String>());

    shop.post_action(&first, "end").await.ok();
    assert_ne!(shop.create_discount(body.clone()).await.created().id(), first.id());

    let next = body.with("ends_at", "2130-11-11 20:00:00");
    shop.create_discount(next.with("starts_at", "2130-11-11 09:59:59.999"))
        .await
        .refused(409, "discount_overlap");
    shop.create_discount(next.with("starts_at", "2130-11-11 10:00:00")).await.created();
}

fn with_gift(rule: &str, tier: &str, products: &[&str]) -> Value {
    discount(rule).with("gifts", json!([{"rule": tier, "product_ids": products}]))
}

async fn add_delisted(shop: &Shop, product: &str) {
    shop.put(&product_path(product), json!({"name": product, "price": 1, "listed": false})).await.created();
}

async fn a_refusal_names_the_rule_the_amount_allowed_or_the_gift(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    add_delisted(shop, "relic").await;
    let in_venue = |venue_id| discount("100-10").with("range", "venue").with("venue_id", venue_id);

    for (body, code, named) in [
        (discount("200-10,200-20"), "invalid_rule", "200-10 and 200-20"),
        (discount("50-5,100-100"), "invalid_rule", "100-100"),
        (discount("100-0"), "invalid_rule", "100-0"),
        (discount("lots"), "invalid_rule", "lots"),
        (discount("100-10,200-30").with("type", "every_spend_save"), "invalid_rule", "too many tiers"),
        (discount("100-71"), "discount_too_deep", "70.00"),
        (discount("100-71").with("type", "spend_percent"), "discount_too_deep", "70%"),
        (with_gift("100-10", "200-20", &["mug"]), "invalid_gift", "200-20"),
        (with_gift("100-10", "100-10", &["mug", "mug"]), "invalid_gift", "each once"),
        (with_gift("100-10", "100-10", &["ghost"]), "invalid_gift", "ghost"),
        (with_gift("100-10", "100-10", &["relic"]), "invalid_gift", "relic"),
        (discount_on(&["ghost"], "100-10"), "invalid_request", "ghost"),
        (discount_on(&["bolt:pot"], "100-10"), "invalid_request", "bolt:pot"),
        (during(&discount("100-10"), -1, HOUR), "invalid_request", "starts_at"),
        (during(&discount("100-10"), HOUR, 60), "invalid_request", "ends_at"),
        (discount("100-10").with("seller_id", Value::Null), "invalid_request", "seller_id"),
        (in_venue(json!("")), "invalid_request", "venue_id"),
        (in_venue(json!("00000000")), "invalid_request", "venue_id"),
        (in_venue(json!(format!("venue_{:026}", 1))), "invalid_request", "venue_id"),
        (in_venue(Value::Null), "invalid_request", "venue_id"),
    ] {
        let problem = shop.create_discount(body).await.refused(422, code);
        assert!(problem.text("detail").contains(named), "{named} is not named in {problem}");
    }

    let deepest =
        shop.create_discount(with_gift("１００－７０， 200.5-80", "100-70", &["mug"])).await.created();
    assert_fields(
        &deepest,
        json!({"rule": "100-70,200.5-80", "gifts": [{"rule": "100-70", "product_ids": ["mug"]}]}),
    );
    let delist = || shop.put(&product_path("mug"), json!({"name": "Mug", "price": 1_000, "listed": false}));
    assert!(delist().await.refused(409, "product_is_gift").mentions(deepest.id()));
    shop.post_action(&deepest, "end").await.ok();
    delist().await.ok();
}

async fn an_overlap_names_every_blocking_discount_and_product(shop: &Shop) {
    for product in ["mug", "pot", "cup"] {
        shop.add_product(product, 1_000, 5).await;
    }
    let on_mugs = shop.create_discount(discount_on(&["mug"], "100-10")).await.created();
    let on_pots = shop.create_discount(discount_on(&["pot"], "100-20")).await.created();
    shop.post_action(&on_pots, "pause").await.ok();

    let problem = shop
        .create_discount(discount_on(&["mug", "pot", "cup"], "100-30"))
        .await
        .refused(409, "discount_overlap");

    assert_eq!(problem.list("conflicts").len(), 2);
    for (blocker, product) in [(on_mugs, "mug"), (on_pots, "pot")] {
        let conflict = json!({"id": blocker["id"], "seller_id": SELLER, "product_ids": [product]});
        assert!(problem.list("conflicts").contains(&conflict), "{problem}");
        assert!(problem.text("detail").contains(&format!("{} (on {product})", blocker.id())), "{problem}");
    }
}

async fn a_dry_run_checks_everything_and_saves_nothing(shop: &Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let venue = shop.add_venue(venue(), &["mug"]).await;
    let dry_run = |body: &Value| shop.create_discount(body.with("dry_run", true));
    let (in_store, in_venue) = (discount("100-10"), venue_discount(&venue, "100-20"));

    for body in [&in_store, &in_venue] {
        assert_fields(&dry_run(body).await.ok(), json!({"id": null, "rule": body["rule"]}));
    }
    dry_run(&discount("100-71")).await.refused(422, "discount_too_deep");

    let saved = shop.create_discount(in_store.clone()).await.created();
    dry_run(&in_venue).await.refused(409, "discount_overlap");
    assert_eq!(dry_run(&in_store).await.ok().id(), saved.id());
    assert_eq!(ids(&shop.list_of(1, "/v1/discounts").await), [saved.id()]);
}

async fn a_discount_is_started_paused_resumed_and_ended_and_orders_keep_their_prices(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let mug = cart("ann", &[("mug", 1)]);
    let first = shop.create_discount(discount("100-10")).await.created();
    let later = shop.create_discount(during(&discount("100-20"), 3 * HOUR, 4 * HOUR)).await.created();
    assert_eq!(first["status"], "scheduled");
    assert_eq!(shop.quote(mug.clone()).await["total"], 10_000);
    assert!(shop.post_action(&later, "start").await.refused(409, "discount_overlap").mentions(first.id()));

    let mut orders = Vec::new();
    for (verb, status, total) in [
        ("start", "running", 9_000),
        ("pause", "paused", 10_000),
        ("resume", "running", 9_000),
        ("end", "ended", 10_000),
    ] {
        assert_eq!(shop.post_action(&first, verb).await.ok()["status"], status);
        assert_eq!(shop.get(&path_of(&first, "")).await.ok()["status"], status);
        orders.push((shop.order(mug.with("buyer_id", verb)).await.created(), total));
    }

    for (order, total) in orders {
        assert_eq!(shop.reload(&order).await["total"], total);
    }
    shop.post_action(&first, "resume").await.refused(409, "wrong_state");
    assert_eq!(ids(&shop.list_of(1, "/v1/discounts?state=ended").await), [first.id()]);
}

async fn a_list_grows_and_shrinks_and_offers_follow_it(shop: &Shop) {
    let products = ["cup", "jug", "mug", "pot"];
    for product in products {
        shop.add_product(product, 1_000, 5).await;
    }
    let ours = shop.run_discount(discount_on(&["mug"], "100-10")).await;
    let other = shop.create_discount(discount_on(&["pot"], "100-20")).await.created();
    let add =
        |field: &str, products: Value| shop.add_to(&ours, json!({"seller_id": SELLER, field: products}));

    assert!(
        add("product_ids", json!(["cup", "pot"])).await.refused(409, "discount_overlap").mentions(other.id())
    );
    add("product_id", json!("cup")).await.created();
    add("product_id", json!("cup")).await.ok();
    add("product_ids", json!(["cup", "acme:jug"])).await.created();
    shop.delete(&path_of(&ours, "/products/acme/mug")).await.ok();

    let listed = shop.list(&path_of(&ours, "/products?limit=1")).await;
    assert_eq!(column(&listed, "product_id"), json!(["cup", "jug"]));
    let wanted =
        ["pot", "ghost", "jug", "mug"].map(|product| json!({"seller_id": SELLER, "product_id": product}));
    let offers = shop.post("/v1/offers", json!({"products": wanted})).await.ok();
    let found = offers.list("data").iter().map(|offer| json!([offer["product_id"], offer["discount"]["id"]]));
    assert_eq!(found.collect::<Value>(), json!([["pot", null], ["jug", ours["id"]], ["mug", null]]));
    shop.post("/v1/offers", json!({"products": vec![&wanted[0]; 200]})).await.ok();
    shop.post("/v1/offers", json!({"products": vec![&wanted[0]; 201]})).await.refused(422, "invalid_request");
}

async fn the_depth_and_gift_checks_are_settings(shop: &Shop) {
    add_delisted(shop, "relic").await;

    let problem = shop.create_discount(discount("100-83")).await.refused(422, "discount_too_deep");

    assert_fields(&problem, json!({"rule": "100-83", "largest_allowed": "82.50"}));
    shop.create_discount(with_gift("100-82.5", "100-82.5", &["relic"])).await.created();
}

async fn the_record_that_creates_a_discount_has_its_unique_key(shop: &Shop) {
    let Storage::Embedded(folder) = &shop.storage else { unreachable!() };
    let log = open_sqlite(folder, "log.sqlite").unwrap();
    let venue = shop.post("/v1/venues", venue()).await.created();
    for body in [discount("100-10"), venue_discount(&venue, "300-50")] {
        let created = shop.create_discount(body).new_key().await.created();
        let under_key = "SELECT CAST(record AS TEXT) FROM records WHERE key = ?";
        let record: String =
            log.query_row(under_key, [created.text("unique_key")], |row| row.get(0)).unwrap();
        assert!(record.contains(created.id()), "{record}");
    }
}
