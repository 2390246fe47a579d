//! What each seller is owed, and who bore each reduction.

use crate::support::*;

scenarios!(the_rows_of_sellers_and_platform_sum_to_what_was_received_less_refunded);

/// Sums a field over all rows, because a test that runs across midnight has rows for two days.
fn sum(rows: &[Value], field: &str) -> u64 {
    rows.iter().map(|row| row.number(field)).sum()
}

#[track_caller]
fn assert_sums(rows: &[Value], seller_id: Value, expected: Value) {
    let own: Vec<_> = rows.iter().filter(|row| row["seller_id"] == seller_id).cloned().collect();
    for (field, amount) in expected.as_object().unwrap() {
        assert_eq!(sum(&own, field), *amount, "{field} of {own:?}");
    }
}

async fn the_rows_of_sellers_and_platform_sum_to_what_was_received_less_refunded(shop: &Shop) {
    shop.add_product("mug", 9_000, 5).await;
    shop.add_product("bolt/pot", 12_000, 5).await;
    shop.add_goods("top-up", goods("coins", 5_000)).await;
    let hall = shop.add_venue(venue(), &["mug", "bolt:pot"]).await;
    let subsidised = venue_discount(&hall, "300-50").with("platform_funded_percent", 60);
    let subsidised = shop.create_discount(subsidised).await.created();
    shop.add_coupon(coupon(500).with("seller_id", "bolt").with("code", "BOLT5")).await;
    let both = (cart("ann", &[("mug", 2), ("bolt/pot", 1)]).with("coupon_codes", ["BOLT5"]))
        .with("shipping", json!({"bolt": 1_500}))
        .with("coins", 2_600);
    shop.quote_once_applied(&both, &subsidised).await;

    shop.paid_order(cart("ann", &[("top-up", 1)])).await;
    let order = shop.paid_order(both).await;
    assert_fields(&order, json!({"total": 26_000, "amount_due": 23_400}));
    shop.notify(&payment_of(&order).with("transaction_id", "second")).await.acknowledged();
    shop.refund(&order, units(0, 1)).await.created();
    shop.finished_refunds(&order, 2).await;
    shop.storage.wait_for_read_models().await;

    let rows = shop.list("/v1/settlements").await;
    let acme = json!({
        "cash": 13_500, "coins": 1_500, "shipping": 0, "seller_discounts": 1_200, "platform_discounts": 1_800,
        "refunded_cash": 6_750, "refunded_coins": 750, "reversed_subsidy": 900, "net_payable": 8_400,
    });
    let bolt = json!({
        "cash": 9_900, "coins": 1_100, "shipping": 1_500, "seller_discounts": 800, "platform_discounts": 1_200,
        "seller_coupons": 500, "platform_coupons": 0, "refunded_cash": 0, "net_payable": 12_200,
    });
    assert_sums(&rows, json!(SELLER), acme);
    assert_sums(&rows, json!("bolt"), bolt);
    assert_sums(&rows, Value::Null, json!({"cash": 5_000 + 23_400, "coins": 0, "refunded_cash": 23_400}));
    let total = async |query| shop.storage.sql(query).await.unwrap()[0].parse::<u64>().unwrap();
    let kept = total("SELECT sum(amount) FROM payments").await - total("SELECT sum(cash) FROM refunds").await;
    assert_eq!(sum(&rows, "cash") - sum(&rows, "refunded_cash"), kept);

    let bolts = shop.list("/v1/settlements?seller_id=bolt&from=2020-01-01&to=2200-01-01").await;
    assert_eq!(column(&bolts, "seller_id"), json!(["bolt"]));
    for elsewhen in ["to=2020-01-01", "from=2200-01-01"] {
        assert_eq!(shop.list(&format!("/v1/settlements?{elsewhen}")).await.len(), 0);
    }
    let bolt = shop.as_seller("bolt").await;
    assert_eq!(bolt.list("/v1/settlements").await, bolts);
    bolt.get(&format!("/v1/settlements?seller_id={SELLER}")).await.problem(403);
}
