//! Checkpoints, and orders that have been evicted from memory to the archive.

use crate::support::*;

pub const ARCHIVE_SOON: [&str; 2] = ["--archive-after", "2s"];

scenarios!(
    an_archived_order_reads_the_same_and_can_be_refunded with super::ARCHIVE_SOON,
    an_archived_order_larger_than_any_record_takes_refunds_parcels_and_payments,
    verify_names_an_archived_order_that_was_altered with super::ARCHIVE_SOON,
    verify_names_a_lost_change_to_an_archived_order with super::ARCHIVE_SOON,
    a_damaged_checkpoint_falls_back_to_replay with super::ARCHIVE_SOON,
    an_archive_that_was_lost_is_remade_and_never_calls_an_order_unknown with super::ARCHIVE_SOON,
);

/// Runs a statement on the tables of the checkpoints and the archive.
async fn alter_state(shop: &Shop, statement: &str) {
    match &shop.storage {
        Storage::Embedded(folder) => {
            let connection = open_sqlite(folder, "state.sqlite").unwrap();
            connection.execute_batch(&format!("BEGIN IMMEDIATE; {statement}; COMMIT")).unwrap();
        }
        Storage::Kafka(namespace) => {
            let script = format!("SET search_path = {}_state; {statement}", namespace.name);
            namespace.connect_to_postgres().await.unwrap().batch_execute(&script).await.unwrap();
        }
    }
}

/// Waits until the order is read from the archive, and returns that reply.
pub async fn wait_until_archived(shop: &Shop, order: &Value) -> Value {
    first_read_from_archive(shop, &order_path(order)).await
}

pub async fn first_read_from_archive(shop: &Shop, path: &str) -> Value {
    let before = shop.server.metric("archive_reads_total").await;
    let read = async || (shop.get(path).await.ok(), shop.server.metric("archive_reads_total").await);
    eventually(read, |(_, reads)| *reads > before).await.0
}

async fn an_archived_order_reads_the_same_and_can_be_refunded(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let place = |shop: &Shop| shop.order(cart("ann", &[("mug", 2)])).key("first");
    let placed = place(shop).await.created();
    shop.pay(&placed).await;
    let paid = shop.reload(&placed).await;

    assert_eq!(wait_until_archived(shop, &paid).await, paid);
    assert_eq!(place(shop).await.created(), placed);
    shop.refund(&paid, units(0, 1)).await.created();
    assert_eq!(shop.finished_refunds(&paid, 1).await, [1_000]);

    assert_eq!(wait_until_archived(shop, &paid).await["refunded"], 1_000);
    shop.restart(&ARCHIVE_SOON).await;
    shop.refund(&paid, json!({})).await.created();
    assert_eq!(shop.finished_refunds(&paid, 2).await, [1_000, 1_000]);
    shop.stock_becomes("mug", available(5)).await;
}

async fn an_archived_order_larger_than_any_record_takes_refunds_parcels_and_payments(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 1_000_000).await;
    let order = shop.paid_order(cart("ann", &[("mug", 100); 200])).await;
    let one_of_each =
        json!({"lines": Value::from_iter((0..200).map(|line| json!({"line": line, "quantity": 1})))});
    for _ in 0..80 {
        shop.refund(&order, one_of_each.clone()).await.created();
    }
    shop.finished_refunds(&order, 80).await;
    shop.restart(&ARCHIVE_SOON).await;
    wait_until_archived(shop, &order).await;

    shop.refund(&order, one_of_each.clone()).await.created();
    shop.ship(&order, one_of_each).await.acknowledged();
    shop.notify(&payment_of(&order).with("transaction_id", "second")).await.acknowledged();

    let refunds = shop.finished_refunds(&order, 82).await;
    assert_eq!(refunds.iter().sum::<u64>(), 81 * 200_000 + 20_000_000);
    assert_eq!(shop.reload(&order).await["paid"], 2 * 20_000_000);
}

async fn a_damaged_checkpoint_falls_back_to_replay(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 2)])).await;
    let order = wait_until_archived(shop, &order).await;
    shop.server.process.kill();

    alter_state(shop, "UPDATE parts SET bytes = substr(bytes, 1, length(bytes) - 3)").await;
    shop.restart(&ARCHIVE_SOON).await;

    assert!(shop.server.process.stderr().contains("the checkpoint cannot be used"));
    assert_eq!(shop.reload(&order).await, order);
    assert_eq!(shop.stock("mug").await, available(3).sold(2));
}

async fn an_archive_that_was_lost_is_remade_and_never_calls_an_order_unknown(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 2)])).await;
    let order = wait_until_archived(shop, &order).await;

    alter_state(shop, "UPDATE checkpoints SET watermark = 0; DELETE FROM parts; DELETE FROM archive").await;

    let read = eventually(async || shop.get(&order_path(&order)).await.status, |status| *status != 503).await;
    assert_eq!((read, shop.reload(&order).await), (200, order));
}

async fn verify_names_an_archived_order_that_was_altered(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 2)])).await;
    wait_until_archived(shop, &order).await;
    let swap =
        |from, to| format!(r#"UPDATE archive SET record = replace(record, '"paid":{from}', '"paid":{to}')"#);

    alter_state(shop, &swap(2_000, 9_000)).await;
    let report = shop.storage.run(&["verify"]).await.failed();
    assert!(report.contains(&format!("{} is otherwise in the archive", order.id())), "{report}");
    alter_state(shop, &swap(9_000, 2_000)).await;
}

async fn verify_names_a_lost_change_to_an_archived_order(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.paid_order(cart("ann", &[("mug", 2)])).await;
    wait_until_archived(shop, &order).await;
    shop.refund(&order, units(0, 1)).await.created();
    shop.finished_refunds(&order, 1).await;

    let hidden = async || {
        alter_state(shop, "UPDATE archive SET id = 'hidden' || id WHERE id LIKE 'ord%/%'").await;
        shop.storage.run(&["verify"]).await
    };
    let report = eventually(hidden, |run| !run.has_succeeded()).await.failed();
    assert!(report.contains(&format!("{}/", order.id())) && report.contains("is missing"), "{report}");
    alter_state(shop, "UPDATE archive SET id = substr(id, 7) WHERE id LIKE 'hidden%'").await;
}
