//! A shop decides by one set of business rules at any moment, whatever the flags of its nodes.

use crate::support::*;

scenarios!(a_new_zone_takes_effect_at_a_restart_and_reopens_no_day with super::IN_THE_EAST);

/// These two zones are 26 hours apart, so they never have the same date.
const EAST: &str = "Etc/GMT-14";
const WEST: &str = "Etc/GMT+12";
const IN_THE_EAST: [&str; 2] = ["--time-zone", EAST];

fn today_in(zone: &str) -> String {
    jiff::tz::TimeZone::get(zone).unwrap().to_datetime(jiff::Timestamp::now()).date().to_string()
}

/// Sells to enough buyers that every partition books a sale.
async fn sell_through(node: &Client) {
    join_all((0..16).map(|number| node.paid_order(cart(&format!("buyer-{number}"), &[("mug", 1)])))).await;
}

async fn assert_all_are_booked_in_the_eastern_zone(storage: &Storage, first_day: String) {
    storage.wait_for_read_models().await;
    let days = storage.sql("SELECT DISTINCT day FROM bookings").await.unwrap();
    // Midnight may have passed in that zone during the test.
    let eastern = [first_day, today_in(EAST)];
    assert!(!days.is_empty() && days.iter().all(|day| eastern.contains(day)), "{days:?}, not {eastern:?}");
}

async fn zone_of(node: &Client) -> Value {
    node.get("/v1/me").await.ok()["zone"].clone()
}

async fn a_new_zone_takes_effect_at_a_restart_and_reopens_no_day(shop: &mut Shop) {
    let first_day = today_in(EAST);
    shop.add_product("mug", 1_000, 100).await;

    shop.restart(&["--time-zone", WEST]).await;

    assert_eq!(zone_of(shop).await, WEST);
    sell_through(shop).await;
    assert_all_are_booked_in_the_eastern_zone(&shop.storage, first_day).await;
}

#[tokio::test]
async fn a_node_with_other_rules_follows_the_clusters_until_every_owner_has_them() {
    let (storage, first_day) = (Storage::kafka(), today_in(EAST));
    let (mut old, at_old) = join_cluster(&storage, &IN_THE_EAST).await;
    let (new, at_new) = join_cluster(&storage, &["--time-zone", WEST, "--max-open-orders", "1"]).await;
    tokio::join!(partitions_become(&old, 2), partitions_become(&new, 2));
    at_old.add_product("mug", 1_000, 100).await;
    let unpaid = |number, units| at_new.order(cart(&format!("waverer-{number}"), &[("mug", units)]));

    sell_through(&at_new).await;
    for units in [1, 2] {
        join_all((0..8).map(async |number| unpaid(number, units).await.created())).await;
    }
    assert_all_are_booked_in_the_eastern_zone(&storage, first_day).await;
    assert_eq!(zone_of(&at_new).await, EAST);
    assert_eq!(new.metric("rules_overruled").await, Some(2));
    assert_contains_all(&new.process.stderr(), &["--time-zone", "--max-open-orders"]);

    old.process.terminate();
    old.process.finish().await.succeeded();

    eventually_eq(async || new.metric("rules_overruled").await, Some(0)).await;
    assert_eq!(zone_of(&at_new).await, WEST);
    join_all((0..8).map(async |number| unpaid(number, 3).await.problem(409))).await;
    storage.run(&["verify"]).await.succeeded();
}

#[tokio::test]
async fn verify_names_a_partition_whose_rules_are_not_the_others() {
    let storage = Storage::embedded();
    drop(Server::start(&storage, &[]).await);
    let (mut records, copy) = (storage.records().await, storage.another());
    let limit = "/data/events/0/rules/prepared/rules/max_open_orders";
    *records[2].iter_mut().find_map(|record| record.pointer_mut(limit)).unwrap() = json!(1);
    copy.append(records).await;

    assert_contains_all(
        &copy.run(&["verify"]).await.failed(),
        &["rules 1 are not those of the other partitions"],
    );
}
