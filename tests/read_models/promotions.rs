//! What other systems read about discounts: the run caches, the push topic and the SQL views.

use jiff::Timestamp;

use crate::support::*;

scenarios!(
    a_discounts_keys_appear_at_its_start_and_go_at_its_end on kafka,
    a_venues_keys_follow_its_slots_and_its_move on kafka,
    downtime_over_a_whole_discount_leaves_no_key_and_pushes_its_start_then_its_end on kafka,
    wiped_discount_keys_come_back_equal on kafka,
    discounts_and_their_products_can_be_queried,
);

async fn keys_become(shop: &Shop, mut expected: Vec<String>) -> Snapshot {
    expected.sort();
    let snapshot = async || shop.storage.namespace().unwrap().redis_snapshot().await;
    eventually(snapshot, |snapshot| snapshot.keys().eq(&expected)).await
}

/// The key and the event's type of each record pushed.
async fn pushes(shop: &Shop, discount: &Value) -> Vec<String> {
    shop.storage.wait_for_read_models().await;
    let records = shop.storage.namespace().unwrap().consume("trade_discountInfo_push", "%k %s\n").await;
    let read = |record: &str| {
        let (key, event) = record.split_once(' ').unwrap();
        assert!(event.contains(discount.id()), "{event}");
        format!("{key} {}", json_lines(event)[0].text("type"))
    };
    let mut pushes: Vec<_> = records.lines().map(read).collect();
    // Delivery is at least once.
    pushes.dedup();
    pushes
}

const START_THEN_END: [&str; 2] =
    ["acme tillroll.store_discount.started", "acme tillroll.store_discount.ended"];

fn with_mug_and_gift() -> Value {
    discount_on(&["mug"], "100-10").with("gifts", json!([{"rule": "100-10", "product_ids": ["cup"]}]))
}

async fn add_products(shop: &Shop) {
    for product in ["mug", "cup", "bolt/pot"] {
        shop.add_product(product, 10_000, 5).await;
    }
}

async fn a_discounts_keys_appear_at_its_start_and_go_at_its_end(shop: &Shop) {
    add_products(shop).await;
    let waiting = shop.create_discount(discount_on(&["cup"], "100-20")).await.created();
    let queued = keys_become(
        shop,
        vec![format!("discount:{}", waiting.id()), "discount:tostart".into(), "discount:toend".into()],
    )
    .await;
    for (queue, time) in [("discount:tostart", "starts_at"), ("discount:toend", "ends_at")] {
        assert_eq!(queued[queue], [format!("{}={}", waiting.id(), instant(&waiting, time).as_millisecond())]);
    }
    shop.post_action(&waiting, "end").await.ok();
    keys_become(shop, vec![]).await;

    let timed = shop.create_discount(during(&with_mug_and_gift(), 5, HOUR)).await.created();
    let [fields, products, gifts] =
        ["", "run:pros:", "run:gift:"].map(|kind| format!("discount:{kind}{}", timed.id()));
    let keys =
        vec![fields, products.clone(), gifts.clone(), "discount:run:acme".into(), "discount:toend".into()];
    let running = keys_become(shop, keys).await;

    assert!(Timestamp::now() >= instant(&timed, "starts_at"), "it ran early");
    assert!(running["discount:run:acme"][0].starts_with(timed.id()), "{running:?}");
    assert!(running[&products][0].starts_with("mug="), "{running:?}");
    assert!(running[&gifts][0].starts_with("100-10=") && running[&gifts][0].contains("cup"), "{running:?}");
    shop.post_action(&timed, "end").await.ok();
    keys_become(shop, vec![]).await;
    assert_eq!(pushes(shop, &timed).await, START_THEN_END);
}

async fn a_venues_keys_follow_its_slots_and_its_move(shop: &Shop) {
    add_products(shop).await;
    let venue = shop.add_venue(venue(), &["mug"]).await;
    let across = shop.create_discount(venue_discount(&venue, "100-10")).await.created();
    let (namespace, key) = (shop.storage.namespace().unwrap(), format!("discount:run:pros:{}", across.id()));
    eventually_eq(async || namespace.redis_fields(&key).await, ["acme:mug"]).await;

    let slot = json!({"seller_id": "bolt", "product_id": "pot", "starts_at": seconds_from_now(3)});
    shop.add_to(&venue, slot.clone()).await.created();
    eventually_eq(async || namespace.redis_fields(&key).await, ["acme:mug", "bolt:pot"]).await;
    assert!(Timestamp::now() >= instant(&slot, "starts_at"), "it joined early");
    assert_eq!(namespace.redis_fields("discount:run:bolt").await, [across.id()]);

    let moved = shop.patch(&path_of(&venue, ""), json!({"ends_at": seconds_from_now(5)})).await.ok();
    keys_become(shop, vec![]).await;
    assert!(Timestamp::now() >= instant(&moved, "ends_at"), "it ended early");
    assert_eq!(pushes(shop, &across).await, [""; 0], "only a store's discounts are pushed");
}

async fn downtime_over_a_whole_discount_leaves_no_key_and_pushes_its_start_then_its_end(shop: &mut Shop) {
    add_products(shop).await;
    let missed = shop.create_discount(during(&with_mug_and_gift(), 8, 9)).await.created();
    let namespace = shop.storage.namespace().unwrap();
    eventually(async || namespace.redis_snapshot().await, |keys| !keys.is_empty()).await;
    shop.server.process.kill();
    eventually(async || Timestamp::now(), |now| *now > instant(&missed, "ends_at")).await;

    shop.restart(&[]).await;

    keys_become(shop, vec![]).await;
    assert_eq!(pushes(shop, &missed).await, START_THEN_END);
}

/// Creates a running discount with a gift, a scheduled discount, and a platform discount.
async fn promote(shop: &Shop) -> [Value; 3] {
    add_products(shop).await;
    let venue = shop.add_venue(venue(), &["bolt:pot"]).await;
    [
        shop.run_discount(with_mug_and_gift()).await,
        shop.create_discount(discount_on(&["cup"], "200-20")).await.created(),
        shop.create_discount(venue_discount(&venue, "300-30")).await.created(),
    ]
}

async fn wiped_discount_keys_come_back_equal(shop: &Shop) {
    let [running, scheduled, across] = promote(shop).await.map(|discount| discount.id().to_owned());
    let keys = [
        &running,
        &scheduled,
        &across,
        "tostart",
        "toend",
        "run:acme",
        "run:bolt",
        &format!("run:gift:{running}"),
        &format!("run:pros:{running}"),
        &format!("run:pros:{across}"),
    ];
    keys_become(shop, keys.map(|key| format!("discount:{key}")).into()).await;
    shop.storage.wait_for_read_models().await;
    let namespace = shop.storage.namespace().unwrap();
    let before = namespace.redis_snapshot().await;

    namespace.delete_keys().await.unwrap();

    eventually(async || namespace.redis_get("ready").await, Option::is_some).await;
    assert_eq!(namespace.redis_snapshot().await, before);
}

async fn discounts_and_their_products_can_be_queried(shop: &Shop) {
    promote(shop).await;
    shop.storage.wait_for_read_models().await;

    let join = r#"SELECT rule, "range", p.seller_id, product_id FROM tb_discount
                  JOIN tb_discount_product p USING (discount_id) ORDER BY rule"#;

    assert_eq!(
        shop.storage.sql(join).await.unwrap(),
        ["100-10|store_products|acme|mug", "200-20|store_products|acme|cup", "300-30|venue|bolt|pot"]
    );
}
