//! SQL, Redis and the public topics are copies of the log: lost ones come back, and altered ones are caught.

use std::collections::BTreeSet;

use crate::support::*;

scenarios!(
    dropped_sql_comes_back_equal_while_serving,
    verify_names_a_row_altered_by_hand_and_rebuild_mends_it,
    wiped_redis_comes_back_equal_and_only_what_was_left_sells on kafka,
    verify_names_a_key_altered_by_hand_and_rebuild_mends_it on kafka,
    rebuild_restores_lost_stores_with_no_server_running on kafka,
    deleted_topics_are_rebuilt_with_the_same_events on kafka,
);

/// Sells 7 of 10 flash units, and leaves something in every table. Nothing is in transit afterwards.
async fn trade(shop: &Shop) -> FlashItem {
    let item = shop.flash_item(sale(), "phone", 10, 10).await;
    for (buyer, quantity) in [("ann", 4), ("bob", 3)] {
        shop.pay(&shop.buy(&item, buyer, quantity).await.created()).await;
    }
    shop.add_product("bolt/mug", 1_000, 10).await;
    let refunded = shop.paid_order(cart("cat", &[("bolt/mug", 2)])).await;
    shop.refund(&refunded, json!({})).await.created();
    let underpaid = shop.order(cart("dan", &[("bolt/mug", 1)])).await.created();
    shop.notify(&payment_of(&underpaid).with("amount", 1)).await.acknowledged();

    shop.finished_refunds(&refunded, 1).await;
    shop.stock_becomes("bolt/mug", available(9).reserved(1)).await;
    shop.counts_become(&item, Counts { left: 3, held: 0, sold: 7 }).await;
    shop.storage.wait_for_read_models().await;
    item
}

async fn dropped_sql_comes_back_equal_while_serving(shop: &Shop) {
    let item = trade(shop).await;
    let snapshot = async || shop.storage.sql_snapshot().await;
    let before = snapshot().await;
    let sizes =
        ["orders", "order_lines", "payments", "refunds", "stock_ledger"].map(|table| before[table].len());
    assert_eq!(sizes, [4, 4, 4, 1, 5], "the ledger has four holds and one return");

    shop.storage.drop_sql().await;
    eventually_eq(snapshot, before).await;

    shop.storage.drop_sql().await;
    shop.buy(&item, "eve", 1).await.created();
    eventually_eq(async || shop.storage.sql("SELECT count(*) FROM orders").await.unwrap_or_default(), ["5"])
        .await;
}

async fn verify_names_a_row_altered_by_hand_and_rebuild_mends_it(shop: &Shop) {
    trade(shop).await;
    let snapshot = async || shop.storage.sql_snapshot().await;
    let before = snapshot().await;
    let anns = shop.list_of(1, "/v1/orders?buyer_id=ann").await.remove(0);

    for (damage, table) in [
        ("UPDATE orders SET total = total + 1 WHERE buyer_id = 'ann'".to_owned(), "orders"),
        (format!("DELETE FROM payments WHERE order_id = '{}'", anns.id()), "payments"),
        (format!("UPDATE bookings SET cash = 1 WHERE order_id = '{}'", anns.id()), "bookings"),
    ] {
        shop.storage.sql(&damage).await.unwrap();
        let report = shop.storage.run(&["verify"]).await.failed();
        assert!(report.contains(table) && report.contains(anns.id()), "after {damage}: {report}");

        shop.storage.run(&["rebuild", "sql"]).await.succeeded();
        assert_eq!(snapshot().await, before);
    }
}

async fn wiped_redis_comes_back_equal_and_only_what_was_left_sells(shop: &Shop) {
    let (item, namespace) = (trade(shop).await, shop.storage.namespace().unwrap());
    let snapshot = async || namespace.redis_snapshot().await;
    let before = snapshot().await;
    assert_eq!(before[&item.stock_key()], ["3"]);

    namespace.delete_keys().await.unwrap();
    eventually(async || namespace.redis_get("ready").await, Option::is_some).await;
    assert_eq!(snapshot().await, before);

    namespace.delete_keys().await.unwrap();
    let replies = at_once((0..20).map(|n| shop.buy(&item, &format!("buyer-{n}"), 1))).await;
    assert_eq!(winners(replies, "sold_out").len(), 3);
    eventually_eq(async || namespace.redis_get(&item.stock_key()).await, Some("0".into())).await;
}

async fn verify_names_a_key_altered_by_hand_and_rebuild_mends_it(shop: &Shop) {
    let (item, namespace) = (trade(shop).await, shop.storage.namespace().unwrap());
    let snapshot = async || namespace.redis_snapshot().await;
    let before = snapshot().await;

    for key in [&item.stock_key(), "seckill:stock:stray"] {
        namespace.redis_set(key, "10").await;
        let report = shop.storage.run(&["verify"]).await.failed();
        assert!(report.contains(key), "{report}");

        shop.storage.run(&["rebuild", "redis"]).await.succeeded();
        assert_eq!(snapshot().await, before);
    }
}

async fn rebuild_restores_lost_stores_with_no_server_running(shop: &mut Shop) {
    trade(shop).await;
    let snapshots = async |storage: &Storage| {
        (storage.sql_snapshot().await, storage.namespace().unwrap().redis_snapshot().await)
    };
    let before = snapshots(&shop.storage).await;
    shop.server.process.kill();
    shop.storage.drop_sql().await;
    shop.storage.namespace().unwrap().delete_keys().await.unwrap();
    assert_eq!(snapshots(&shop.storage).await, Default::default());

    for store in ["sql", "redis"] {
        shop.storage.run(&["rebuild", store]).await.succeeded();
    }

    assert_eq!(snapshots(&shop.storage).await, before);
}

async fn deleted_topics_are_rebuilt_with_the_same_events(shop: &mut Shop) {
    trade(shop).await;
    let distinct_events = async |storage: &Storage| {
        let namespace = storage.namespace().unwrap();
        let events = [namespace.read_topic("orders").await, namespace.read_topic("stock").await].concat();
        events.iter().map(Value::to_string).collect::<BTreeSet<_>>()
    };
    let before = distinct_events(&shop.storage).await;
    assert!(
        ["ann", "bob", "cat", "dan", "mug"]
            .iter()
            .all(|name| before.iter().any(|event| event.contains(name)))
    );
    shop.server.process.kill();
    shop.storage.namespace().unwrap().delete_topics(|topic| topic != "tillroll.log").await.unwrap();

    shop.storage.run(&["rebuild", "topics"]).await.succeeded();

    assert_eq!(distinct_events(&shop.storage).await, before);
}
