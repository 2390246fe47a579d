//! Venues: slots, moves and ends, across sellers.

use futures_util::{StreamExt, stream};

use crate::support::*;

scenarios!(
    a_product_takes_part_during_its_slot_until_it_is_withdrawn,
    a_venue_moves_with_its_discounts_unless_any_seller_would_get_an_overlap,
    a_venue_ends_with_its_discounts_and_coupons,
    a_large_venue_is_created_and_moved_in_records_that_kafka_takes on kafka,
);

async fn a_product_takes_part_during_its_slot_until_it_is_withdrawn(shop: &Shop) {
    for product in ["mug", "bolt/pot", "bolt/pan"] {
        shop.add_product(product, 10_000, 5).await;
    }
    let venue = shop.add_venue(venue(), &["mug"]).await;
    shop.create_discount(venue_discount(&venue, "100-10")).await.created();
    let blocker =
        shop.create_discount(discount_on(&["pan"], "100-20").with("seller_id", "bolt")).await.created();
    let slot = during(&json!({"seller_id": "bolt", "product_id": "pot"}), HOUR, 2 * HOUR);

    shop.add_to(&venue, slot.clone()).await.created();
    shop.add_to(&venue, slot.clone()).await.ok();
    let problem = shop.add_to(&venue, slot.with("product_id", "pan")).await.refused(409, "discount_overlap");

    assert_eq!(
        problem["conflicts"],
        json!([{"id": blocker["id"], "seller_id": "bolt", "product_ids": ["pan"]}])
    );
    let polled = shop.as_buyer("ann").list(&path_of(&venue, "/products?limit=1")).await;
    assert_eq!(column(&polled, "active"), json!([true, false]));
    assert_fields(&polled[1], slot.clone());
    let pot = cart("ann", &[("bolt/pot", 1)]);
    let in_its_slot = pot.with("at", slot.text("starts_at"));
    shop.total_becomes(&in_its_slot, 9_000).await;
    for outside in [pot.with("at", slot.text("ends_at")), pot] {
        assert_eq!(shop.quote(outside).await["total"], 10_000);
    }

    shop.delete(&path_of(&venue, "/products/bolt/pot")).await.ok();
    shop.total_becomes(&in_its_slot, 10_000).await;
    assert_eq!(column(&shop.list(&path_of(&venue, "/products")).await, "product_id"), json!(["mug"]));
}

fn times_of(resource: &Value) -> Value {
    json!({"starts_at": resource["starts_at"], "ends_at": resource["ends_at"]})
}

async fn a_venue_moves_with_its_discounts_unless_any_seller_would_get_an_overlap(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    shop.add_product("bolt/pot", 10_000, 5).await;
    let hours = |from, until| during(&json!({}), from * HOUR, until * HOUR);
    let started = shop.post("/v1/venues", venue()).await.created();
    let venue = shop.add_venue(during(&venue(), HOUR, 2 * HOUR), &["mug", "bolt:pot"]).await;
    let across = shop.create_discount(venue_discount(&venue, "100-10")).await.created();
    let dated = times_of(&venue).with("name", "Hall").with("amount_off", 500).with("venue_id", venue.id());
    shop.post("/v1/coupons", during(&dated, HOUR, 3 * HOUR)).await.refused(422, "invalid_request");
    let dated = shop.add_coupon(dated).await;
    let bolts = during(&discount("100-20").with("seller_id", "bolt"), 3 * HOUR, 4 * HOUR);
    let blocker = shop.create_discount(bolts).await.created();
    let all_have = async |times: Value| {
        for promotion in [&venue, &across, &dated] {
            assert_eq!(times_of(&shop.get(&path_of(promotion, "")).await.ok()), times);
        }
    };

    let problem = shop.patch(&path_of(&venue, ""), hours(3, 5)).await.refused(409, "discount_overlap");
    assert!(problem.mentions(blocker.id()), "{problem}");
    shop.patch(&path_of(&venue, ""), hours(-1, 2)).await.refused(422, "invalid_request");
    all_have(times_of(&venue)).await;

    let later = hours(5, 6);
    shop.patch(&path_of(&venue, ""), later.clone()).await.ok();
    all_have(later.clone()).await;
    let listed = async || Vec::from_iter(shop.list("/v1/coupons").await.iter().map(times_of));
    eventually_eq(listed, [later.clone()]).await;
    let mug_at = |times: &Value| cart("ann", &[("mug", 1)]).with("at", times.text("starts_at"));
    shop.quote_once_applied(&mug_at(&later), &across).await;
    assert_eq!(shop.quote(mug_at(&venue)).await["total"], 10_000);

    let applied = shop.patch(&path_of(&started, ""), later.clone()).await.ok();
    assert_eq!(times_of(&applied), later.with("starts_at", started.text("starts_at")));
}

async fn a_venue_ends_with_its_discounts_and_coupons(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let own = venue().with("kind", "store");
    shop.post("/v1/venues", own.clone()).await.refused(422, "invalid_request");
    let venue = shop.add_venue(own.with("seller_id", SELLER), &["mug"]).await;
    let coupon = shop.add_coupon(coupon(500).with("venue_id", venue.id()).with("code", "HALL")).await;
    assert!(
        shop.create_discount(discount("100-20")).await.refused(409, "discount_overlap").mentions(coupon.id())
    );
    let within = shop.create_discount(venue_discount(&venue, "100-10")).await.created();
    let mug = cart("ann", &[("mug", 1)]).with("coupon_codes", ["HALL"]);
    shop.total_becomes(&mug, 8_500).await;

    shop.post_action(&venue, "end").await.ok();

    for promotion in [&venue, &within, &coupon] {
        assert_eq!(shop.get(&path_of(promotion, "")).await.ok()["status"], "ended");
    }
    assert_eq!(shop.quote(mug).await["total"], 10_000);
    assert_eq!(column(&shop.list(&path_of(&venue, "/products")).await, "active"), json!([false]));
    eventually_eq(async || shop.create_discount(discount("100-20")).await.status, 201).await;
}

/// Kafka's producers refuse a larger record by default, and its brokers refuse one that is slightly larger.
const MAX_RECORD_BYTES: usize = 1_000_000;

async fn a_large_venue_is_created_and_moved_in_records_that_kafka_takes(shop: &Shop) {
    let sellers = std::env::var("TILLROLL_VENUE_SELLERS").map_or(50, |count| count.parse().unwrap());
    let products: Vec<_> =
        (0..sellers * 50).map(|n: usize| format!("seller-{:04}:product-{n:08}", n / 50)).collect();
    let add = async |product: &String| shop.add_product(&product.replace(':', "/"), 10_000, 1).await;
    stream::iter(&products).map(add).buffer_unordered(64).count().await;
    let venue = shop.post("/v1/venues", during(&venue(), HOUR, 2 * HOUR)).await.created();
    for some in products.chunks(10_000) {
        shop.add_to(&venue, json!({"product_ids": some})).await.created();
    }
    let across = shop.create_discount(venue_discount(&venue, "200-30")).await.created();

    // On a busy machine the start can pass before the request is decided.
    let start_soon = async || shop.patch(&path_of(&venue, ""), during(&json!({}), 2, 3 * HOUR)).await.status;
    eventually_eq(start_soon, 200).await;

    let [first, last] = [&products[0], &products[products.len() - 1]].map(|name| name.replace(':', "/"));
    shop.total_becomes(&cart("ann", &[(&first, 1), (&last, 1)]), 17_000).await;
    assert_eq!(shop.list(&path_of(&venue, "/products?limit=1000")).await.len(), products.len());
    let (namespace, key) = (shop.storage.namespace().unwrap(), format!("discount:run:pros:{}", across.id()));
    eventually_eq(async || namespace.redis_fields(&key).await.len(), products.len()).await;
    shop.post_action(&venue, "end").await.ok();
    eventually_eq(async || namespace.redis_fields(&key).await.len(), 0).await;
    shop.storage.wait_for_read_models().await;
    for topic in ["tillroll.log", "tillroll.discounts", "tillroll.stock"] {
        let sizes = namespace.consume(topic, "%S\n").await;
        let largest = sizes.lines().map(|size| size.parse::<usize>().unwrap()).max().unwrap();
        assert!(largest < MAX_RECORD_BYTES, "{topic} has a record of {largest} bytes");
    }
}
