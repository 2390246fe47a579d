//! Refunds: never more than was paid, and units back in stock once.

use crate::support::*;

scenarios!(
    a_whole_refund_returns_the_money_and_the_units_once,
    refunds_by_line_shipping_and_amount_add_up_to_what_was_paid,
    of_two_refunds_that_together_exceed_the_payment_one_is_accepted,
    refunds_come_from_the_shares_frozen_in_the_order,
    an_amount_reverses_its_share_of_the_subsidy,
    a_sellers_status_and_its_filter_are_those_of_its_own_part,
    a_refunded_flash_unit_names_its_item,
    spent_means_the_same_for_every_kind_of_offer,
);

async fn a_whole_refund_returns_the_money_and_the_units_once(shop: &Shop) {
    shop.add_product("mug", 4_000, 5).await;
    let order = shop.order(cart("ann", &[("mug", 2)]).with("shipping", json!({SELLER: 500}))).await.created();
    shop.refund(&order, json!({})).await.problem(409);
    shop.pay(&order).await;
    let refund_all = || shop.post(&format!("{}/refunds", order_path(&order)), json!({}));
    let keyless = refund_all().await.refused(400, "idempotency_key_required");
    assert!(keyless.mentions("Idempotency-Key"), "{keyless}");

    let refunds: Vec<_> = concurrently((0..3).map(|_| refund_all().key("once")))
        .await
        .into_iter()
        .map(Reply::created)
        .collect();

    assert_eq!(ids(&refunds), [refunds[0].id(); 3]);
    assert_fields(&refunds[0], json!({"amount": 8_500, "cash": 8_500, "coins": 0}));
    assert_eq!(shop.finished_refunds(&order, 1).await, [8_500]);
    assert_fields(
        &shop.reload(&order).await,
        json!({"status": "refunded", "paid": 8_500, "refunded": 8_500}),
    );
    shop.stock_becomes("mug", available(5)).await;
    refund_all().key("twice").await.refused(409, "refund_exceeds_paid");
}

async fn refunds_by_line_shipping_and_amount_add_up_to_what_was_paid(shop: &Shop) {
    shop.add_product("mug", 4_000, 5).await;
    shop.add_product("bolt/pot", 8_000, 5).await;
    let both = cart("ann", &[("mug", 3), ("bolt/pot", 1)]).with("shipping", json!({"bolt": 700}));
    let order = shop.paid_order(both).await;
    let mugs = |quantity| units(0, quantity);
    let amount_of = async |refund| shop.refund(&order, refund).await.created().number("amount");

    assert_eq!(amount_of(mugs(1)).await, 4_000);
    assert_eq!(amount_of(mugs(1).with("restock", false)).await, 4_000);
    shop.refund(&order, mugs(2)).await.refused(409, "refund_exceeds_paid");
    shop.refund(&order, units(2, 1)).await.refused(422, "invalid_request");
    shop.stock_becomes("mug", available(3).sold(2)).await;

    shop.refund(&order, json!({"amount": 1_000})).await.refused(422, "invalid_request");
    shop.refund(&order, json!({"amount": 8_701, "seller_id": "bolt"}))
        .await
        .refused(409, "refund_exceeds_paid");
    assert_eq!(amount_of(json!({"shipping": true, "seller_id": "bolt"})).await, 700);
    assert_eq!(amount_of(json!({"amount": 1_000, "seller_id": "bolt"})).await, 1_000);
    assert_fields(&shop.reload(&order).await, json!({"status": "paid", "refunded": 9_700}));

    assert_eq!(amount_of(json!({})).await, 11_000);
    assert_eq!(shop.finished_refunds(&order, 5).await.iter().sum::<u64>(), 20_700);
    assert_fields(
        &shop.reload(&order).await,
        json!({"status": "refunded", "paid": 20_700, "refunded": 20_700}),
    );
    shop.stock_becomes("mug", available(4).sold(1)).await;
    shop.stock_becomes("bolt/pot", available(5)).await;
}

async fn of_two_refunds_that_together_exceed_the_payment_one_is_accepted(shop: &Shop) {
    shop.add_product("vase", 7_000, 1).await;
    let order = shop.paid_order(cart("ann", &[("vase", 1)])).await;

    let replies = concurrently((0..2).map(|_| shop.refund(&order, json!({"amount": 4_500})))).await;

    assert_eq!(winners(replies, "refund_exceeds_paid").len(), 1);
    assert_eq!(shop.finished_refunds(&order, 1).await, [4_500]);
    assert_fields(&shop.reload(&order).await, json!({"status": "paid", "refunded": 4_500}));
    shop.stock_becomes("vase", available(0).sold(1)).await;
}

async fn refunds_come_from_the_shares_frozen_in_the_order(shop: &Shop) {
    for (product, price) in [("lamp", 8_000), ("pan", 12_000), ("pot", 8_000), ("mug", 4_000)] {
        shop.add_product(product, price, 5).await;
    }
    let mut discounts = Vec::new();
    for (products, rule) in [(&["lamp"][..], "80-15"), (&["pan", "pot"], "200-30"), (&["mug"], "120-20")] {
        discounts.push(shop.run_discount(discount_on(products, rule)).await);
    }
    let lamp = shop.paid_order(cart("ann", &[("lamp", 1)])).await;
    let pair = shop.paid_order(cart("ann", &[("pan", 1), ("pot", 1)])).await;
    let mugs = shop.paid_order(cart("ann", &[("mug", 3)])).await;
    for discount in &discounts {
        shop.post_action(discount, "end").await.ok();
    }

    for (order, refund, amount) in [
        (&lamp, json!({}), 6_500),
        (&pair, units(1, 1), 6_800),
        (&mugs, units(0, 1), 3_333),
        (&mugs, units(0, 1), 3_333),
        (&mugs, units(0, 1), 3_334),
    ] {
        assert_eq!(shop.refund(order, refund).await.created()["amount"], amount);
    }

    assert_eq!(shop.reload(&pair).await["lines"][0]["total"], 10_200);
    shop.refund(&mugs, units(0, 1)).await.refused(409, "refund_exceeds_paid");
}

async fn an_amount_reverses_its_share_of_the_subsidy(shop: &Shop) {
    shop.add_product("lamp", 8_000, 5).await;
    shop.add_coupon(coupon(4_000).with("code", "HALF")).await;
    let order = shop.paid_order(cart("ann", &[("lamp", 1)]).with("coupon_codes", ["HALF"])).await;
    let settled = async |reversed_subsidy: u64, net_payable: u64| {
        shop.storage.wait_for_read_models().await;
        let days = shop.list(&format!("/v1/settlements?seller_id={SELLER}")).await;
        let total = |field| days.iter().map(|day| day[field].as_i64().unwrap()).sum::<i64>() as u64;
        assert_eq!((total("reversed_subsidy"), total("net_payable")), (reversed_subsidy, net_payable));
    };

    let seller = shop.as_seller(SELLER).await;
    let refund = seller.refund(&order, json!({"amount": 3_000})).await.created();
    assert_eq!(refund["sellers"][0]["reversed_subsidy"], 3_000);
    settled(3_000, 2_000).await;
    assert_eq!(shop.storage.sql("SELECT spent FROM coupons").await.unwrap(), ["1000"]);
    assert_eq!(shop.storage.sql("SELECT amount FROM offer_uses").await.unwrap(), ["1000"]);

    assert_eq!(seller.refund(&order, units(0, 1)).await.created()["amount"], 1_000);
    settled(4_000, 0).await;
    shop.finished_refunds(&order, 2).await;
}

async fn a_sellers_status_and_its_filter_are_those_of_its_own_part(shop: &Shop) {
    shop.add_product("mug", 4_000, 5).await;
    shop.add_product("bolt/pot", 8_000, 5).await;
    let both =
        cart("ann", &[("mug", 3), ("bolt/pot", 1)]).with("shipping", json!({SELLER: 900, "bolt": 600}));
    let order = shop.paid_order(both).await;
    let (own, other) = (shop.as_seller(SELLER).await, shop.as_seller("bolt").await);
    let mug_seller_sees = async |status: &str| {
        shop.storage.wait_for_read_models().await;
        for (client, status) in [(&own, status), (&other, "paid"), (&shop.admin(), "paid")] {
            assert_eq!(client.reload(&order).await["status"], status);
            for filter in ["paid", "fulfilled", "refunded"] {
                let found = client.list(&format!("/v1/orders?status={filter}")).await;
                assert_eq!(
                    column(&found, "status"),
                    if filter == status { json!([status]) } else { json!([]) }
                );
            }
        }
    };

    own.ship(&order, units(0, 2)).await.created();
    own.refund(&order, json!({"lines": [{"line": 0, "quantity": 1, "shipped": true}]})).await.created();
    assert_fields(
        &own.reload(&order).await["lines"][0],
        json!({"shipped": 2, "refunded": 1, "outstanding": 1}),
    );
    mug_seller_sees("paid").await;
    assert_eq!(own.ship(&order, units(0, 1)).await.created()["status"], "fulfilled");
    mug_seller_sees("fulfilled").await;
    shop.refund(&order, units(0, 2)).await.created();
    mug_seller_sees("fulfilled").await;
    own.refund(&order, json!({"shipping": true})).await.created();
    mug_seller_sees("refunded").await;
    shop.finished_refunds(&order, 3).await;
}

async fn a_refunded_flash_unit_names_its_item(shop: &Shop) {
    let mut receiver = shop.add_receiver(&["stock.returned", "flash_item.units_refunded"]).await;
    receiver.respond_with(200, json!({}));
    let item = shop.flash_item(sale(), "vase", 5, 1).await;
    let order = shop.buy(&item, "ann", 1).await.created();
    shop.pay(&order).await;
    shop.refund(&order, json!({})).await.created();

    let item_id = order.text("flash_item_id");
    for webhook in receiver.webhooks(2).await {
        assert!(webhook.json()["data"].mentions(item_id), "{webhook:?}");
    }
    assert_fields(&shop.get(&item.path).await.ok(), json!({"left": 4, "sold": 1, "refunded": 1}));
    shop.finished_refunds(&order, 1).await;
    shop.storage.wait_for_read_models().await;
    let sql = async |statement| shop.storage.sql(statement).await.unwrap();
    assert_eq!(sql("SELECT flash_item_id FROM stock_ledger WHERE state = 3").await, [item_id]);
    assert_eq!(sql("SELECT units_refunded FROM flash_items").await, ["1"]);
}

async fn spent_means_the_same_for_every_kind_of_offer(shop: &Shop) {
    for product in ["mug", "pot", "lamp"] {
        shop.add_product(product, 5_000, 50).await;
    }
    shop.run_discount(discount_on(&["mug"], "100-5")).await;
    let limited = shop.run_discount(discount_on(&["pot"], "100-5").with("budget", 10_000)).await;
    shop.add_coupon(coupon(500).with("code", "FIVE").with("product_ids", [format!("{SELLER}:lamp")])).await;
    let each_has = async |uses: u64, spent: u64| {
        shop.storage.wait_for_read_models().await;
        let all = "SELECT uses, spent FROM discounts UNION ALL SELECT in_use, spent FROM coupons";
        assert_eq!(shop.storage.sql(all).await.unwrap(), vec![format!("{uses}|{spent}"); 3]);
        assert_fields(&shop.get(&path_of(&limited, "")).await.ok(), json!({"uses": uses, "spent": spent}));
    };
    let of = |buyer| cart(buyer, &[("mug", 2), ("pot", 2), ("lamp", 2)]).with("coupon_codes", ["FIVE"]);

    each_has(0, 0).await;
    let (paid, unpaid) = (shop.paid_order(of("ann")).await, shop.order(of("bob")).await.created());
    each_has(2, 1_000).await;
    shop.cancel(&unpaid).await.ok();
    each_has(1, 500).await;
    shop.refund(&paid, json!({"amount": 5_700})).await.created();
    each_has(1, 400).await;
    let goods = [0, 1, 2].map(|line| json!({"line": line, "quantity": 2}));
    shop.refund(&paid, json!({"lines": goods})).await.created();
    each_has(0, 0).await;
    shop.finished_refunds(&paid, 2).await;
}
