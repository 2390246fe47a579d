//! Coupons, claims and codes.

use crate::support::*;

scenarios!(
    a_coupon_limited_to_three_goes_to_three_of_twenty_checkouts,
    a_sellers_coupon_comes_before_the_platforms_and_nothing_left_to_pay_is_paid,
    a_claimed_coupon_is_held_by_an_order_and_comes_back_with_it,
    a_percentage_is_capped_and_tested_on_its_own_products,
    a_single_use_code_works_once_and_only_while_its_batch_runs,
);

fn mug_with(buyer: &str, codes: &[&str]) -> Value {
    cart(buyer, &[("mug", 1)]).with("coupon_codes", codes)
}

async fn why_not(shop: &Shop, buyer: &str, code: &str) -> Value {
    shop.order(mug_with(buyer, &[code])).await.refused(409, "coupon_unavailable")["why"].clone()
}

async fn a_coupon_limited_to_three_goes_to_three_of_twenty_checkouts(shop: &Shop) {
    shop.add_product("mug", 5_000, 50).await;
    let limited = shop.add_coupon(coupon(1_000).with("code", "Ten Off").with("total", 3)).await;
    assert_fields(&limited, json!({"code": "TENOFF", "status": "running", "ends_at": null}));
    shop.post("/v1/coupons", coupon(1).with("code", "tenoff")).await.refused(409, "code_taken");

    let replies =
        concurrently((0..20).map(|n| shop.order(mug_with(&format!("buyer-{n}"), &[" ten off"])))).await;

    assert_eq!(column(&winners(replies, "coupon_unavailable"), "total"), json!([4_000, 4_000, 4_000]));
    shop.stock_becomes("mug", available(47).reserved(3)).await;
    shop.patch(&path_of(&limited, ""), json!({"total": 4})).await.ok();
    for (verb, why) in [("pause", "paused"), ("end", "ended")] {
        shop.post_action(&limited, "resume").await.ok();
        assert_eq!(shop.quote(mug_with("ann", &["TENOFF"])).await["total"], 4_000);
        shop.post_action(&limited, verb).await.ok();
        assert_eq!(why_not(shop, "ann", "TENOFF").await, why);
    }
    assert_eq!(why_not(shop, "ann", "NOSUCHCODE").await, "unknown_coupon");
}

async fn a_sellers_coupon_comes_before_the_platforms_and_nothing_left_to_pay_is_paid(shop: &Shop) {
    shop.add_product("mug", 4_000, 5).await;
    shop.add_coupon(coupon(3_000).with("code", "SELLER").with("seller_id", SELLER)).await;
    shop.add_coupon(coupon(2_500).with("code", "PLATFORM")).await;

    let order = shop.order(mug_with("ann", &["PLATFORM", "SELLER"])).await.created();

    assert_eq!(column(order.list("applied"), "amount"), json!([3_000, 1_000]));
    assert_eq!(column(order.list("applied"), "platform_funded"), json!([0, 1_000]));
    assert_fields(&order, json!({"amount_due": 0, "status": "paid"}));
    shop.stock_becomes("mug", available(4).sold(1)).await;
}

async fn a_claimed_coupon_is_held_by_an_order_and_comes_back_with_it(shop: &Shop) {
    shop.add_product("mug", 5_000, 5).await;
    let welcome = shop.add_coupon(coupon(1_000).with("limit_per_buyer", 1)).await;
    let cart = mug_with("ann", &[welcome.id()]);
    let unused_claims_become = |count: u64| {
        eventually_eq(
            async || column(&shop.list("/v1/buyers/ann/coupons").await, "in_pocket"),
            json!([count]),
        )
    };
    assert_eq!(why_not(shop, "ann", welcome.id()).await, "not_claimed");
    shop.claim(&welcome, "ann").await.created();
    shop.claim(&welcome, "ann").await.refused(409, "already_claimed");
    unused_claims_become(1).await;

    let cancelled = shop.order(cart.clone()).await.created();
    unused_claims_become(0).await;
    shop.order(cart.with("reference", "another")).await.refused(409, "coupon_unavailable");
    shop.cancel(&cancelled).await.ok();
    unused_claims_become(1).await;

    let refunded = shop.paid_order(cart).await;
    unused_claims_become(0).await;
    assert_eq!(shop.refund(&refunded, json!({})).await.created()["amount"], 4_000);
    unused_claims_become(1).await;
}

async fn a_percentage_is_capped_and_tested_on_its_own_products(shop: &Shop) {
    shop.add_product("mug", 4_000, 50).await;
    shop.add_product("bolt/pot", 90_000, 5).await;
    let body = json!({
        "name": "Mugs", "code": "MUGS", "percent_off": 12.5, "max_off": 1_500, "threshold": 8_000,
        "product_ids": ["acme:mug"], "platform_funded_percent": 50,
    });
    assert_fields(&shop.add_coupon(body.clone()).await, body);
    let quote =
        |mugs| shop.quote(cart("ann", &[("mug", mugs), ("bolt/pot", 1)]).with("coupon_codes", ["mugs"]));

    assert_eq!(quote(1).await["not_applied"][0]["next_tier"]["short_by"], 4_000);
    assert_fields(&quote(2).await["applied"][0], json!({"amount": 1_000, "platform_funded": 500}));
    assert_eq!(column(quote(9).await.list("lines"), "discount"), json!([1_500, 0]));
}

async fn a_single_use_code_works_once_and_only_while_its_batch_runs(shop: &Shop) {
    shop.add_product("mug", 5_000, 50).await;
    let make = path_of(&shop.add_coupon(coupon(1_000)).await, "/code-batches");
    shop.post(&make, json!({"count": 10_001})).await.refused(422, "invalid_request");
    let batch = shop.post(&make, json!({"count": 10_000})).await.created();
    assert_eq!(shop.post(&path_of(&batch, "/codes"), json!({"count": 5})).await.ok()["total"], 10_005);
    let codes = shop.list(&path_of(&batch, "/codes?limit=1000")).await;
    let codes: std::collections::BTreeSet<_> = codes.iter().filter_map(Value::as_str).collect();
    assert_eq!(codes.len(), 10_005);
    let (raced, spare) = (*codes.first().unwrap(), *codes.last().unwrap());
    for code in [raced, spare] {
        shop.total_becomes(&mug_with("ann", &[code]), 4_000).await;
    }

    let replies = concurrently((0..8).map(|n| shop.order(mug_with(&format!("buyer-{n}"), &[raced])))).await;

    assert_eq!(winners(replies, "coupon_unavailable").len(), 1);
    assert_eq!(why_not(shop, "ann", raced).await, "code_used");
    for (verb, status) in [("pause", "paused"), ("end", "ended")] {
        assert_eq!(shop.post_action(&batch, "resume").await.ok()["status"], "running");
        shop.post_action(&batch, verb).await.ok();
        assert_eq!(shop.get(&path_of(&batch, "")).await.ok()["status"], status);
        assert_eq!(why_not(shop, "ann", spare).await, status);
    }
}
