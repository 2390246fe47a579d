//! Editing over HTTP: versions, dry runs, and who changed what.

use crate::support::*;

scenarios!(
    each_record_takes_a_write_only_at_the_version_that_its_writer_saw,
    of_two_edits_from_one_version_only_one_is_made,
    a_correction_is_tried_first_and_then_shows_in_the_history,
    a_null_limit_stays_and_only_remove_limits_lifts_it,
);

async fn each_record_takes_a_write_only_at_the_version_that_its_writer_saw(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let venue = shop.post("/v1/venues", venue()).await.created();
    let later = during(&sale(), HOUR, 2 * HOUR);
    let sale = shop.post("/v1/flash-sales", later).await.created();
    let list = during(&json!({"seller_id": SELLER, "name": "Sale", "percent_off": 5}), -60, HOUR);
    let promotions = [
        shop.create_discount(discount("100-10")).await.created(),
        shop.create_discount(venue_discount(&venue, "100-10")).await.created(),
        shop.post("/v1/price-lists", list).await.created(),
        shop.add_coupon(coupon(100)).await,
        shop.post(&path_of(&sale, "/items"), sale_item("mug", 1, 1)).await.created(),
        venue,
        sale,
    ];
    for path in promotions.iter().map(|promotion| path_of(promotion, "")).chain([product_path("mug")]) {
        let edit = if path.contains("flash-items") { json!({"price": 7}) } else { json!({"name": "Mended"}) };
        assert_eq!(shop.get(&path).await.header("etag"), Some("\"1\""), "{path}");
        let edited = shop.patch(&path, edit.clone()).header("if-match", "W/\"1\"").await;
        assert_eq!(edited.header("etag"), Some("\"2\""), "{path}");
        assert_fields(&edited.ok(), edit.with("version", 2));
        let stale = shop.patch(&path, edit.clone()).header("if-match", "\"1\"").await;
        assert_eq!(stale.refused(412, "version_mismatch")["version"], 2);
        shop.patch(&path, edit).header("if-match", "one").await.refused(400, "unreadable_request");
    }
    for promotion in &promotions {
        shop.post_action(promotion, "end").header("if-match", "\"1\"").await.refused(412, "version_mismatch");
        assert!(
            shop.post_action(promotion, "end").header("if-match", "\"2\"").await.ok()["ended_at"].is_string()
        );
    }
}

async fn of_two_edits_from_one_version_only_one_is_made(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let venue = shop.add_venue(venue(), &["mug"]).await;
    let path = path_of(&shop.create_discount(venue_discount(&venue, "100-10")).await.created(), "");
    let edit = |off| shop.patch(&path, json!({"rule": format!("100-{off}")})).header("if-match", "\"1\"");
    let (made, stale): (Vec<_>, _) =
        concurrently((11..19).map(edit)).await.into_iter().partition(|reply| reply.status == 200);
    stale.into_iter().for_each(|reply| _ = reply.refused(412, "version_mismatch"));
    assert_eq!(Vec::from_iter(made.into_iter().map(Reply::ok)), [shop.get(&path).await.ok()]);
}

async fn a_correction_is_tried_first_and_then_shows_in_the_history(shop: &Shop) {
    shop.add_product("mug", 10_000, 5).await;
    let seller = shop.as_seller(SELLER).await;
    let typed = seller.create_discount(discount("100-1")).await.created();
    let (path, mended) = (path_of(&typed, ""), json!({"rule": "100-10"}));
    assert_eq!(shop.patch(&path, mended.with("dry_run", true)).await.ok()["rule"], "100-10");
    assert_eq!(shop.get(&path).await.ok(), typed);
    shop.patch(&path, json!({"rule": "100-90", "dry_run": true})).await.refused(422, "discount_too_deep");
    assert_eq!(shop.patch(&path, mended).await.ok()["unique_key"], typed["unique_key"]);
    assert_eq!(
        shop.quote(cart("ann", &[("mug", 1)]).with("at", typed.text("starts_at"))).await["total"],
        9_000
    );

    let history = seller.list_of(2, &path_of(&typed, "/events")).await;
    assert_eq!(column(&history, "type"), json!(["tillroll.discount.created", "tillroll.discount.edited"]));
    assert_fields(&history[1], json!({"actor": "admin", "version": 2}));
    assert_eq!(history[1]["changes"], json!([{"field": "rule", "before": "100-1", "after": "100-10"}]));
    shop.as_seller("bolt").await.get(&path_of(&typed, "/events")).await.refused(404, "not_found");
}

async fn a_null_limit_stays_and_only_remove_limits_lifts_it(shop: &Shop) {
    let limited =
        shop.create_discount(discount("100-10").with("budget", 5_000).with("max_uses", 3)).await.created();
    let edit = async |edit| shop.patch(&path_of(&limited, ""), edit).await;
    assert_fields(
        &edit(json!({"budget": null, "max_uses": 2})).await.ok(),
        json!({"budget": 5_000, "max_uses": 2}),
    );
    edit(json!({"budget": 1, "remove_limits": ["budget"]})).await.refused(422, "invalid_request");
    assert_fields(
        &edit(json!({"remove_limits": ["budget"]})).await.ok(),
        json!({"budget": null, "max_uses": 2}),
    );
}
