//! Flash sales: who may buy, how much, and where the units go.

use crate::support::*;

scenarios!(
    a_purchase_needs_the_code_a_quantity_and_room_in_the_limit,
    the_last_unit_is_sold_once_and_goes_back_on_sale_if_unpaid,
    an_item_has_no_code_and_no_buyers_until_its_sale_opens,
    a_sale_or_an_item_can_be_paused_and_raised_but_closes_for_good,
    units_held_when_a_sale_ends_become_available_once_they_expire,
    every_item_of_two_sales_with_the_same_times_is_listed_in_redis on kafka,
    three_unpaid_orders_block_a_buyer_from_flash_sales_until_cleared,
);

async fn a_purchase_needs_the_code_a_quantity_and_room_in_the_limit(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 50, 2).await;
    let guess = json!({"buyer_id": "ann", "code": "0".repeat(item.code.len()), "quantity": 1});
    shop.post(&format!("{}/purchases", item.path), guess).await.refused(409, "wrong_code");
    for quantity in [0, -1] {
        shop.buy(&item, "ann", quantity).await.refused(422, "invalid_request");
    }
    shop.buy(&item, "ann", 3).await.refused(409, "buyer_limit_reached");
    assert_eq!(shop.counts(&item).await, Counts { left: 50, held: 0, sold: 0 });

    let burst = concurrently((0..25).map(|_| shop.buy(&item, "bob", 2))).await;
    assert_eq!(winners(burst, "buyer_limit_reached").len(), 1);
    assert_eq!(shop.counts(&item).await, Counts { left: 48, held: 2, sold: 0 });

    let bought = shop.buy(&item, "ann", 1).await.created();
    assert_fields(&bought, json!({"buyer_id": "ann", "status": "awaiting_payment", "total": FLASH_PRICE}));
    shop.pay(&bought).await;
    let unpaid = shop.buy(&item, "ann", 1).await.created();
    assert_ne!(unpaid.id(), bought.id());
    let at_the_limit = shop.buy(&item, "ann", 1).await.refused(409, "buyer_limit_reached");
    assert!(at_the_limit.mentions(unpaid.id()), "{at_the_limit}");

    shop.cancel(&unpaid).await.ok();
    shop.counts_become(&item, Counts { left: 47, held: 2, sold: 1 }).await;
    shop.buy(&item, "ann", 2).await.refused(409, "buyer_limit_reached");
    shop.buy(&item, "ann", 1).await.created();
}

async fn the_last_unit_is_sold_once_and_goes_back_on_sale_if_unpaid(shop: &Shop) {
    shop.add_product("phone", 20_000, 3).await;
    let sale_path = shop.add_sale(sale()).await;
    shop.post(&format!("{sale_path}/items"), sale_item("phone", 4, 1)).await.refused(409, "out_of_stock");
    let item = shop.add_item(&sale_path, sale_item("phone", 1, 1).with("shipping", 600)).await;
    assert_eq!(shop.stock("phone").await, available(2).in_flash_sales(1));
    shop.order(cart("ann", &[("phone", 3)])).await.refused(409, "out_of_stock");

    let order = shop.buy(&item, "ann", 1).key("lost-reply").await.created();
    assert_fields(&order, json!({"subtotal": FLASH_PRICE, "shipping": 600, "amount_due": FLASH_PRICE + 600}));
    assert_eq!(shop.stock("phone").await, available(2).reserved(1));
    shop.buy(&item, "bob", 1).key("second-try").await.refused(409, "sold_out");
    assert_eq!(shop.buy(&item, "ann", 1).key("lost-reply").await.created(), order);

    shop.cancel(&order).await.ok();
    shop.counts_become(&item, Counts { left: 1, held: 0, sold: 0 }).await;
    let order = shop.buy(&item, "bob", 1).key("second-try").await.created();
    shop.pay(&order).await;
    shop.stock_becomes("phone", available(2).sold(1)).await;

    shop.post_empty(&format!("{sale_path}/end")).await.ok();
    assert_eq!(shop.buy(&item, "bob", 1).key("second-try").await.created().id(), order.id());
}

async fn an_item_has_no_code_and_no_buyers_until_its_sale_opens(shop: &Shop) {
    shop.add_product("phone", 20_000, 10).await;
    let add_item_starting_in = async |seconds| {
        let sale_path = shop.add_sale(sale().with("starts_at", seconds_from_now(seconds))).await;
        let item = shop.post(&format!("{sale_path}/items"), sale_item("phone", 5, 1)).await.created();
        (format!("/v1/flash-items/{}", item.id()), sale_path)
    };

    let (path, sale_path) = add_item_starting_in(1_800).await;
    assert_eq!(shop.as_buyer("ann").get(&path).await.ok()["code"], Value::Null);
    let early = FlashItem { path, sale_path, code: "0".repeat(32) };
    shop.buy(&early, "ann", 1).await.refused(409, "sale_not_open");

    let (path, sale_path) = add_item_starting_in(2).await;
    let opened = eventually(async || shop.get(&path).await.ok(), |item| item["code"].is_string()).await;
    let item = FlashItem { path, sale_path, code: opened.text("code").to_owned() };
    shop.buy(&item, "ann", 1).await.created();
}

async fn a_sale_or_an_item_can_be_paused_and_raised_but_closes_for_good(shop: &Shop) {
    shop.add_product("phone", 20_000, 10).await;
    let item = shop.add_item(&shop.add_sale(sale()).await, sale_item("phone", 4, 4)).await;
    // Asking for more than the limit shows whether the item is open, and takes nothing.
    let probe = async || shop.buy(&item, "probe", 5).await.problem(409)["code"].clone();

    for path in [&item.path, &item.sale_path] {
        shop.post_empty(&format!("{path}/pause")).await.ok();
        eventually_eq(probe, "sale_not_open").await;
        shop.post_empty(&format!("{path}/resume")).await.ok();
        eventually_eq(probe, "buyer_limit_reached").await;
    }

    let raise = |units| shop.post(&format!("{}/quantity", item.path), json!({"add": units}));
    raise(7).await.refused(409, "out_of_stock");
    raise(2).await.ok();
    let order = shop.buy(&item, "ann", 1).await.created();
    assert_eq!(shop.stock("phone").await, available(4).in_flash_sales(5).reserved(1));

    shop.post_empty(&format!("{}/end", item.path)).await.ok();
    shop.post_empty(&format!("{}/resume", item.path)).await.problem(409);
    raise(1).await.problem(409);
    shop.buy(&item, "bob", 1).await.refused(409, "sale_not_open");
    shop.pay(&order).await;
    shop.stock_becomes("phone", available(9).sold(1)).await;

    let second = shop.add_item(&shop.add_sale(sale()).await, sale_item("phone", 3, 1)).await;
    shop.post_empty(&format!("{}/end", second.sale_path)).await.ok();
    shop.stock_becomes("phone", available(9).sold(1)).await;
    shop.buy(&second, "bob", 1).await.refused(409, "sale_not_open");
    shop.post_empty(&format!("{}/resume", second.sale_path)).await.problem(409);
    shop.post(&format!("{}/items", second.sale_path), sale_item("phone", 1, 1)).await.problem(409);
    assert_eq!(shop.get(&second.sale_path).await.ok()["name"], "Midnight");
}

async fn units_held_when_a_sale_ends_become_available_once_they_expire(shop: &Shop) {
    let brief = sale().with("ends_at", seconds_from_now(5)).with("payment_window_seconds", 5);
    let item = shop.flash_item(brief, "phone", 5, 2).await;
    let order = shop.buy(&item, "ann", 2).await.created();

    shop.status_becomes(&order, "expired").await;

    shop.stock_becomes("phone", available(5)).await;
    shop.buy(&item, "bob", 1).await.refused(409, "sale_not_open");
    if let Some(namespace) = shop.storage.namespace() {
        eventually(async || namespace.redis_snapshot().await, |keys| keys.is_empty()).await;
    }
}

async fn every_item_of_two_sales_with_the_same_times_is_listed_in_redis(shop: &Shop) {
    let times = sale();
    let (big, small) = (shop.add_sale(times.clone()).await, shop.add_sale(times).await);
    let add = async |sale_path: &str, product: String| {
        shop.add_product(&product, 20_000, 3).await;
        shop.add_item(sale_path, sale_item(&product, 3, 1)).await
    };
    // The sellers cover every partition, and use the same product ids.
    let mut items = join_all((0..250).map(|n| add(&big, format!("seller-{}/sku-{}", n % 10, n / 10)))).await;
    items.push(add(&small, "phone".into()).await);
    let distant =
        sale().with("starts_at", seconds_from_now(4 * 86_400)).with("ends_at", seconds_from_now(5 * 86_400));
    shop.add_product("tablet", 20_000, 3).await;
    shop.post(&format!("{}/items", shop.add_sale(distant).await), sale_item("tablet", 3, 1)).await.created();

    let namespace = shop.storage.namespace().unwrap();
    let sizes = async || {
        let keys = namespace.redis_snapshot().await;
        ["seckill:sessions:", "seckill:skus", "seckill:stock:"].map(|prefix| {
            keys.iter()
                .filter(|(key, _)| key.starts_with(prefix))
                .map(|(_, members)| members.len())
                .sum::<usize>()
        })
    };
    eventually_eq(sizes, [251; 3]).await;
    let keys = namespace.redis_snapshot().await;
    for item in items {
        assert_eq!(keys[&item.stock_key()], ["3"]);
    }
}

async fn three_unpaid_orders_block_a_buyer_from_flash_sales_until_cleared(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 10, 5).await;
    let fleeting = shop.flash_item(sale().with("payment_window_seconds", 1), "watch", 10, 5).await;
    shop.add_product("mug", 1_000, 5).await;
    let mug = cart("ann", &[("mug", 1)]);
    shop.status_becomes(&shop.buy(&fleeting, "ann", 1).await.created(), "expired").await;
    // Cancelling a cart does not count.
    for order in [shop.order(mug.clone()), shop.buy(&item, "ann", 1), shop.buy(&item, "ann", 1)] {
        assert_eq!(shop.buyer("ann").await["flagged_until"], Value::Null);
        shop.cancel(&order.await.created()).await.ok();
    }

    // The flag takes a moment to reach the item. Meanwhile this is refused for its quantity, and so changes nothing.
    eventually_eq(async || shop.buy(&item, "ann", 6).await.body["code"].clone(), json!("buyer_flagged"))
        .await;
    let problem = shop.buy(&item, "ann", 1).await.refused(409, "buyer_flagged");

    assert_eq!(problem.text("until"), shop.buyer("ann").await.text("flagged_until"));
    assert_eq!(column(&shop.list_of(1, "/v1/flagged-buyers").await, "buyer_id"), json!(["ann"]));
    shop.counts_become(&item, Counts { left: 10, held: 0, sold: 0 }).await;
    shop.order(mug).await.created();
    shop.buy(&item, "bob", 1).await.created();

    shop.delete("/v1/buyers/ann/flag").await.acknowledged();
    shop.list_of(0, "/v1/flagged-buyers").await;
    shop.cancel(&shop.buy(&item, "ann", 1).await.created()).await.ok();
    shop.buy(&item, "ann", 1).await.created();
}
