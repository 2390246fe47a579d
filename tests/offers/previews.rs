//! Dry runs and refund previews, which show a result without saving it.

use crate::support::*;

scenarios!(
    a_dry_run_gets_the_real_requests_outcome_and_writes_nothing,
    a_dry_run_warns_of_sellers_and_products_that_do_not_exist,
    a_refunds_preview_is_the_refund_and_names_gifts_that_are_no_longer_earned,
    a_gift_is_earned_by_units_or_across_sellers,
);

async fn a_dry_run_gets_the_real_requests_outcome_and_writes_nothing(shop: &mut Shop) {
    for product in ["mug", "cup", "jug"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let later = |body: &Value| during(body, 4 * HOUR, 5 * HOUR);
    shop.create_discount(discount_on(&["mug"], "100-10")).await.created();
    shop.create_discount(later(&discount_on(&["jug"], "100-10"))).await.created();
    let on_nothing = shop.create_discount(discount_on(&[], "100-20")).await.created();
    let venue = shop.add_venue(during(&venue(), HOUR, 3 * HOUR), &["jug"]).await;
    shop.create_discount(venue_discount(&venue, "300-50")).await.created();
    shop.add_coupon(coupon(500).with("code", "TAKEN")).await;
    let items = format!("{}/items", shop.add_sale(sale()).await);

    let one = |product: &str| json!({"seller_id": SELLER, "product_id": product});
    let (list, enrolment) = (path_of(&on_nothing, "/products"), path_of(&venue, "/products"));
    let venues_coupon = coupon(500).with("venue_id", venue.id());
    let cases = [
        (list.as_str(), one("mug"), "discount_overlap", one("cup")),
        (
            &enrolment,
            one("mug"),
            "discount_overlap",
            one("cup").with("starts_at", seconds_from_now(2 * HOUR + 60)),
        ),
        ("/v1/coupons", coupon(500).with("code", "taken"), "code_taken", coupon(500).with("code", "FREE")),
        (&items, sale_item("mug", 11, 1), "out_of_stock", sale_item("mug", 10, 1)),
    ];
    let events = async || shop.storage.run(&["events"]).await.succeeded();
    let dry = |path: &str, body: &Value| shop.post(path, body.with("dry_run", true)).key(path);
    let move_end =
        |end| shop.patch(&path_of(&venue, ""), json!({"ends_at": seconds_from_now(end), "dry_run": true}));

    let before = events().await;
    for (path, conflicting, code, sound) in &cases {
        dry(path, conflicting).await.refused(409, code);
        let unsaved = dry(path, sound).await.ok();
        assert_eq!(unsaved["id"].is_null(), !path.ends_with("/products"), "{unsaved}");
    }
    assert!(dry("/v1/coupons", &venues_coupon).await.ok()["id"].is_null());
    move_end(6 * HOUR).await.refused(409, "discount_overlap");
    assert_ne!(move_end(3 * HOUR + 600).await.ok()["ends_at"], venue["ends_at"]);
    assert_eq!(events().await, before);

    for (path, .., sound) in cases {
        shop.post(path, sound).key(path).await.created();
    }
}

async fn a_dry_run_warns_of_sellers_and_products_that_do_not_exist(shop: &Shop) {
    shop.add_product("mug", 5_000, 10).await;
    let dry = async |path: &str, body: Value| shop.post(path, body.with("dry_run", true)).await.ok();

    for (path, body) in [
        ("/v1/discounts", discount("100-10")),
        ("/v1/coupons", coupon(500)),
        ("/v1/venues", venue().with("kind", "store")),
    ] {
        let mistyped = dry(path, body.with("seller_id", "acne")).await;
        assert_fields(
            &mistyped["warnings"][0],
            json!({"code": "seller_has_no_products", "seller_id": "acne"}),
        );
        assert_fields(&dry(path, body.with("seller_id", SELLER)).await, json!({"id": null, "warnings": []}));
    }
    let listing =
        dry("/v1/coupons", coupon(500).with("product_ids", ["acme:mug", "acme:mag", "bolt:pot"])).await;
    let warnings = listing.list("warnings");
    assert_eq!(column(warnings, "code"), json!(["unknown_products", "seller_has_no_products"]));
    assert_eq!(column(warnings, "product_ids"), json!([["mag"], ["pot"]]));
    assert!(!shop.storage.run(&["events"]).await.succeeded().contains("acne"));

    let header = "seller_id,name,starts_at,ends_at,range,type,rule";
    let file = format!("{header}\nacne,Autumn,2099-01-01,2099-01-02,store,spend_save,100-10\n");
    assert_eq!(
        shop.import("discounts", file).await["notes"],
        json!(["Seller acne has no products. Check its id."])
    );
}

fn preview(client: &Client, order: &Value, body: Value) -> Request {
    client.post(&format!("{}/refunds/preview", order_path(order)), body)
}

async fn unearned(client: &Client, order: &Value, body: Value) -> Value {
    column(preview(client, order, body).await.ok().list("unearned_gifts"), "product_id")
}

async fn a_refunds_preview_is_the_refund_and_names_gifts_that_are_no_longer_earned(shop: &mut Shop) {
    for product in ["mug", "cup", "spoon"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let gifts = json!([{"rule": "150-30", "product_ids": ["spoon"]}]);
    let discount = shop.run_discount(discount_on(&["mug"], "150-30").with("gifts", gifts)).await;
    let order = shop.order(cart("ann", &[("mug", 4), ("cup", 2)])).await.created();
    preview(shop, &order, json!({})).await.refused(409, "refund_exceeds_paid");
    shop.pay(&order).await;

    let with_gift = json!({"lines": [{"line": 0, "quantity": 2}, {"line": 2, "quantity": 1}]});
    for body in [units(0, 1), units(1, 2), json!({"amount": 12_000}), with_gift, json!({})] {
        assert_eq!(unearned(shop, &order, body).await, json!([]));
    }
    preview(shop, &order, units(0, 5)).await.refused(409, "refund_exceeds_paid");
    preview(&shop.as_buyer("ann"), &order, json!({})).await.problem(403);
    assert_eq!(shop.reload(&order).await["refunded"], 0);

    shop.refund(&order, units(0, 1)).await.created();
    let mut foreseen = preview(shop, &order, units(0, 1)).await.ok();
    let gift = json!({
        "line": 2, "seller_id": SELLER, "product_id": "spoon",
        "discount_id": discount["id"], "discount_name": "Autumn", "rule": "150-30",
    });
    assert_eq!(foreseen.as_object_mut().unwrap().remove("unearned_gifts"), Some(json!([gift])));
    assert_eq!(foreseen["amount"], 4_250);
    assert_fields(&shop.refund(&order, units(0, 1)).await.created(), foreseen);
}

async fn a_gift_is_earned_by_units_or_across_sellers(shop: &mut Shop) {
    for product in ["mug", "bolt/nut", "bolt/washer"] {
        shop.add_product(product, 5_000, 10).await;
    }
    let venue = shop.add_venue(venue(), &["mug", "bolt:nut"]).await;
    let gifts = json!([{"rule": "3-0", "product_ids": ["bolt:washer"]}]);
    let offer = venue_discount(&venue, "3-0").with("type", "quantity_percent").with("gifts", gifts);
    let basket = cart("ann", &[("mug", 2), ("bolt/nut", 2)]);
    shop.quote_once_applied(&basket, &shop.create_discount(offer).await.created()).await;
    let order = shop.paid_order(basket).await;

    assert_eq!(unearned(shop, &order, units(0, 1)).await, json!([]));
    assert_eq!(unearned(shop, &order, units(0, 2)).await, json!(["washer"]));
    let seller = shop.as_seller(SELLER).await;
    assert!(!preview(&seller, &order, units(0, 2)).await.ok().mentions("bolt"));
}
