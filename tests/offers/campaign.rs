//! A whole campaign over HTTP: its layers, its storefront, its settlement and its read models.

use crate::support::*;

scenarios!(
    the_example_campaign_is_quoted_ordered_settled_and_refunded_to_the_cent,
    a_buyers_app_lists_quotes_and_orders_with_its_tokens_segments,
);

fn everywhere(layer: u8, rule: &str) -> Value {
    during(
        &json!({"name": "Platform", "range": "platform", "type": "spend_save", "rule": rule, "layer": layer}),
        HOUR,
        2 * HOUR,
    )
}

fn kettle_at(price: u64) -> Value {
    let prices = json!([{"product_id": "kettle", "price": price}]);
    during(&json!({"seller_id": SELLER, "name": "Sale", "prices": prices}), -60, HOUR)
}

async fn the_example_campaign_is_quoted_ordered_settled_and_refunded_to_the_cent(shop: &Shop) {
    for (product, price) in [("kettle", 20_000), ("pan", 12_000), ("bolt/book", 6_000)] {
        shop.add_product(product, price, 5).await;
    }
    shop.patch(&product_path("bolt/book"), json!({"category": "books/novels"})).await.ok();
    let list = shop.post("/v1/price-lists", kettle_at(18_000)).await.created();
    shop.run_discount(discount("300-30")).await;
    shop.run_discount(everywhere(2, "300-50")).await;
    let on_books =
        everywhere(3, "50-10").with("type", "spend_percent").with("match", json!({"categories": ["books"]}));
    let on_books = shop.run_discount(on_books).await;
    let twenty =
        coupon(2_000).with("seller_id", SELLER).with("threshold", 30_000).with("threshold_on", "item_prices");
    shop.claim(&shop.add_coupon(twenty).await, "ann").await.created();

    let cart = cart("ann", &[("kettle", 1), ("pan", 1), ("bolt/book", 1)]).with("best_coupons", true);
    let quote = shop.quote_once_applied(&cart, &on_books).await;
    assert_eq!(column(quote.list("applied"), "amount"), json!([2_000, 3_000, 5_000, 509, 2_000]));
    assert_eq!(column(quote.list("applied"), "layer"), json!([null, 1, 2, 3, null]));
    assert_fields(&quote["applied"][0], json!({"id": list["id"], "kind": "price_list"}));
    assert_eq!(shop.quote(cart.with("buyer_id", Value::Null)).await["total"], 27_491);
    let order = shop.paid_order(cart.with("expected_total", 25_491)).await;
    assert_eq!(order["applied"], quote["applied"]);

    let payable = async || {
        let days = shop.list("/v1/settlements").await;
        [SELLER, "bolt"].map(|seller| {
            let own = days.iter().filter(|day| day["seller_id"] == seller);
            own.map(|day| day["net_payable"].as_i64().unwrap()).sum::<i64>()
        })
    };
    eventually_eq(payable, [25_000, 6_000]).await;
    shop.refund(&order, units(2, 1)).await.created();
    eventually_eq(payable, [25_000, 0]).await;
    for line in [1, 0] {
        shop.refund(&order, units(line, 1)).await.created();
    }
    eventually_eq(payable, [0, 0]).await;
    assert_fields(&shop.reload(&order).await, json!({"status": "refunded", "refunded": 25_491}));
}

async fn a_buyers_app_lists_quotes_and_orders_with_its_tokens_segments(shop: &Shop) {
    shop.add_product("kettle", 20_000, 5).await;
    shop.add_product("gone", 100, 0).await;
    shop.patch(&product_path("kettle"), json!({"floor_price": 1_000})).await.ok();
    shop.patch(&product_path("gone"), json!({"listed": false})).await.ok();
    shop.post("/v1/price-lists", kettle_at(18_000).with("segments", json!(["gold"]))).await.created();
    shop.put(&format!("/v1/sellers/{SELLER}/shipping"), json!({"fee": 800, "free_over": 30_000})).await.ok();
    let welcome = shop.add_coupon(coupon(500).with("limit_per_buyer", 1)).await;
    shop.add_coupon(coupon(9_000).with("advertised", false)).await;
    let item = shop.add_item(&shop.add_sale(sale()).await, sale_item("kettle", 1, 1)).await;
    let claims = json!({"sub": "ann", "exp": unix_now() + HOUR, "segments": ["gold"]});
    let (member, stranger) = (shop.with_bearer(&jwt(JWT_SECRET, "HS256", claims)), shop.as_buyer("bo"));

    assert_fields(
        &member.get(&product_path("kettle")).await.ok(),
        json!({"price": 20_000, "floor_price": null}),
    );
    member.get(&product_path("gone")).await.refused(404, "not_found");
    shop.storage.wait_for_read_models().await;
    assert_eq!(
        column(&member.list(&format!("/v1/sellers/{SELLER}/products")).await, "product_id"),
        json!(["kettle"])
    );

    let wanted = ["kettle", "gone", "typo"].map(|id| json!({"seller_id": SELLER, "product_id": id}));
    let products = json!({"products": wanted});
    let listing = member.post("/v1/offers", products.clone()).await.ok();
    let [kettle, gone] = listing.list("data") else { panic!("{listing}") };
    assert_fields(
        kettle,
        json!({"sale_price": 18_000, "final_price": 18_800, "shipping": 800, "in_stock": true}),
    );
    assert_fields(gone, json!({"final_price": null, "in_stock": false, "listed": false}));
    assert_eq!(
        (ids(kettle.list("coupons")), &listing["unknown"][0]["product_id"]),
        (vec![welcome.id()], &json!("typo"))
    );
    assert!(item.path.ends_with(kettle["flash_item"].id()) && kettle["flash_item"]["code"].is_null());
    assert_fields(
        &stranger.post("/v1/offers", products.clone()).await.ok()["data"][0],
        json!({"sale_price": 20_000, "offers": []}),
    );
    stranger.post("/v1/offers", products.with("segments", json!(["gold"]))).await.refused(403, "forbidden");

    member.claim(&welcome, "ann").await.created();
    assert_eq!(member.post("/v1/offers", products).await.ok()["data"][0]["final_price"], 18_300);
    let order = member.order(cart("ann", &[("kettle", 1)]).with("best_coupons", true)).await.created();
    assert_fields(&order, json!({"total": 18_300, "segments": ["gold"]}));
    assert_fields(&order["shipping_by_seller"][0], json!({"amount": 800, "short_by": 12_500}));
    assert_eq!(shop.as_seller(SELLER).await.get(&order_path(&order)).await.ok()["segments"], json!([]));
    shop.storage.wait_for_read_models().await;
    assert_fields(
        &member.list_of(1, "/v1/buyers/ann/coupons").await[0],
        json!({"amount_off": 500, "in_use": 1}),
    );
}
