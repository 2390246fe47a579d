//! The warnings of dry runs.

use crate::support::*;

scenarios!(
    a_dry_run_names_the_deepest_cut_and_a_seller_sees_only_its_own,
    every_dry_run_of_an_offer_has_warnings_and_no_real_request_does,
    a_dry_run_warns_of_more_codes_than_the_coupons_total,
    a_dry_run_warns_of_a_flash_price_of_zero_or_above_the_catalogues,
);

async fn try_post(client: &Client, path: &str, body: &Value) -> Value {
    client.post(path, body.with("dry_run", true)).await.ok()
}

async fn try_patch(client: &Client, path: &str, body: Value) -> Value {
    client.patch(path, body.with("dry_run", true)).await.ok()
}

fn codes(reply: &Value) -> Value {
    column(reply.list("warnings"), "code")
}

fn sale_prices(seller: &str, product: &str, price: u64) -> Value {
    let prices = json!([{"product_id": product, "price": price}]);
    during(&json!({"seller_id": seller, "name": "Sale", "prices": prices}), -60, 3 * HOUR)
}

async fn a_dry_run_names_the_deepest_cut_and_a_seller_sees_only_its_own(shop: &mut Shop) {
    for product in ["mug", "bolt/nut"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let own_sale = shop.post("/v1/price-lists", sale_prices(SELLER, "mug", 2_500)).await.created();
    let others_sale = shop.post("/v1/price-lists", sale_prices("bolt", "nut", 2_000)).await.created();
    let others_discount = shop.create_discount(discount("100-10").with("seller_id", "bolt")).await.created();

    let for_all = discount("100-50").with("range", "platform").with("seller_id", Value::Null);
    let unsaved = try_post(shop, "/v1/discounts", &for_all).await;
    assert_eq!(codes(&unsaved), json!(["deep_cut", "outranks"]));
    let [deep_cut, outranks] = unsaved.list("warnings") else { unreachable!() };
    assert_fields(deep_cut, json!({"seller_id": "bolt", "product_ids": ["nut"]}));
    assert_fields(
        &deep_cut["cut"],
        json!({"at": unsaved["starts_at"], "quantity": 5, "subtotal": 25_000, "discount": 20_000, "percent_off": 80.0}),
    );
    assert_eq!(column(deep_cut["cut"].list("offers"), "id"), json!([others_sale["id"], null]));
    assert_eq!(outranks["offer_ids"], json!([others_discount["id"]]));

    let seller = shop.as_seller(SELLER).await;
    let unsaved = try_post(&seller, "/v1/discounts", &discount("100-50")).await;
    assert_eq!(codes(&unsaved), json!(["deep_cut"]));
    assert_eq!(column(unsaved["warnings"][0]["cut"].list("offers"), "id"), json!([own_sale["id"], null]));
    assert!(!unsaved.mentions("bolt") && !unsaved.mentions(others_discount.id()));
}

async fn every_dry_run_of_an_offer_has_warnings_and_no_real_request_does(shop: &Shop) {
    for product in ["mug", "cup"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let on_mug = discount_on(&["mug"], "100-10");
    let cases = [
        (
            "/v1/price-lists",
            sale_prices(SELLER, "cup", 4_000),
            json!({"prices": [{"product_id": "cup", "price": 1_000}]}),
            "deep_cut",
        ),
        ("/v1/discounts", on_mug.clone(), json!({"rule": "100-10,200-5"}), "higher_tier_saves_less"),
        ("/v1/coupons", coupon(500), json!({"threshold": 400}), "coupon_above_threshold"),
    ];
    for (path, sound, mistake, code) in cases {
        assert_fields(&try_post(shop, path, &sound).await, json!({"id": null, "warnings": []}));
        let saved = shop.post(path, sound).await.created();
        assert!(saved.get("warnings").is_none(), "{saved}");
        let path = format!("{path}/{}", saved.id());
        assert_eq!(codes(&try_patch(shop, &path, json!({"name": "Other"})).await), json!([]));
        assert_eq!(codes(&try_patch(shop, &path, mistake).await), json!([code]));
    }
    let repeated = try_post(shop, "/v1/discounts", &on_mug).await;
    assert!(repeated["id"].is_string() && repeated["warnings"] == json!([]), "{repeated}");

    // The price list takes 20% off the cup, so either of these offers takes it past 70%.
    let cup = json!({"seller_id": SELLER, "product_id": "cup"});
    let venue = shop.add_venue(venue(), &["mug"]).await;
    shop.create_discount(venue_discount(&venue, "40-27").with("layer", 2)).await.created();
    let on_nothing = shop.create_discount(discount_on(&[], "40-27")).await.created();
    for promotion in [on_nothing, venue] {
        let warnings = &try_post(shop, &path_of(&promotion, "/products"), &cup).await["warnings"];
        assert_fields(&warnings[0], json!({"code": "deep_cut", "product_ids": ["cup"]}));
    }
}

async fn a_dry_run_warns_of_more_codes_than_the_coupons_total(shop: &Shop) {
    let coupon = shop.add_coupon(coupon(500).with("total", 10)).await;
    let (batches, count) = (path_of(&coupon, "/code-batches"), |count: u64| json!({"count": count}));
    let batch = shop.post(&batches, count(6)).await.created();
    let more = format!("/v1/code-batches/{}/codes", batch.id());
    for (path, id) in [(&batches, &Value::Null), (&more, &batch["id"])] {
        assert_fields(&try_post(shop, path, &count(4)).await, json!({"id": id, "warnings": []}));
        assert_eq!(codes(&try_post(shop, path, &count(5)).await), json!(["more_codes_than_total"]));
    }
    let lowered = try_patch(shop, &path_of(&coupon, ""), json!({"total": 5})).await;
    assert_eq!(codes(&lowered), json!(["more_codes_than_total"]));
    assert_eq!(shop.get(&batches).await.ok()["data"], json!([batch]));
}

async fn a_dry_run_warns_of_a_flash_price_of_zero_or_above_the_catalogues(shop: &Shop) {
    for product in ["mug", "cup"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let items = format!("{}/items", shop.add_sale(during(&sale(), HOUR, 2 * HOUR)).await);
    let item = format!("/v1/flash-items/{}", shop.post(&items, sale_item("cup", 1, 1)).await.created().id());
    for (price, expected) in [
        (0, json!(["flash_price_zero"])),
        (5_000, json!([])),
        (5_001, json!(["flash_price_above_catalogue"])),
    ] {
        assert_eq!(
            codes(&try_post(shop, &items, &sale_item("mug", 1, 1).with("price", price)).await),
            expected
        );
        assert_eq!(codes(&try_patch(shop, &item, json!({"price": price})).await), expected);
    }
}
