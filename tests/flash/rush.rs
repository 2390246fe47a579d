//! The main use case: far more buyers than units, all at once.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::Mutex;

use crate::support::*;

scenarios!(
    five_thousand_buyers_get_exactly_the_hundred_units,
    a_full_queue_says_busy_and_oversells_nothing with ["--item-queue", "1"],
    ten_thousand_claims_get_exactly_a_red_packets_amount,
);

const BUYERS: usize = 5_000;

/// Only one rush runs at a time, so that the open-file limit has to cover only one.
static RUSH: Mutex<()> = Mutex::const_new(());

async fn rush(requests: impl ExactSizeIterator<Item = Request>) -> Vec<Reply> {
    let (open_files, sockets) = (rlimit::increase_nofile_limit(u64::MAX).unwrap(), requests.len() as u64);
    assert!(
        open_files > sockets + 1_000,
        "{sockets} sockets are needed, and `ulimit -Hn` allows {open_files}"
    );
    let _alone = RUSH.lock().await;
    concurrently(requests).await
}

async fn five_thousand_buyers_get_exactly_the_hundred_units(shop: &Shop) {
    let item = shop.flash_item(sale().with("payment_window_seconds", 20), "phone", 100, 1).await;

    let replies = rush((0..BUYERS).map(|n| shop.buy(&item, &format!("buyer-{n}"), 1).key("rush"))).await;
    let orders = winners(replies, "sold_out");
    assert_eq!(orders.len(), 100);
    assert_eq!(shop.counts(&item).await, Counts { left: 0, held: 100, sold: 0 });

    let (paid, unpaid) = orders.split_at(70);
    join_all(paid.iter().flat_map(|order| [order; 3]).map(|order| shop.pay(order))).await;
    for order in paid {
        assert_fields(
            &shop.reload(order).await,
            json!({"status": "paid", "paid": FLASH_PRICE, "refunded": 0}),
        );
    }
    shop.refund(&paid[0], json!({})).await.created();

    for order in unpaid {
        shop.status_becomes(order, "expired").await;
    }
    shop.counts_become(&item, Counts { left: 30, held: 0, sold: 70 }).await;
    shop.stock_becomes("phone", available(1).in_flash_sales(30).sold(69)).await;
    assert_eq!(ids(&shop.list_of(100, &format!("/v1/orders?seller_id={SELLER}")).await), ids(&orders));
    let by_status = "SELECT status, count(*) FROM orders GROUP BY status ORDER BY status";
    eventually_eq(
        async || shop.storage.sql(by_status).await.unwrap_or_default(),
        ["expired|30", "paid|69", "refunded|1"],
    )
    .await;
    if let Some(namespace) = shop.storage.namespace() {
        eventually_eq(async || namespace.redis_get(&item.stock_key()).await, Some("30".into())).await;
        the_orders_topic_shows(namespace, &orders).await;
    }

    let latecomers = concurrently((0..50).map(|n| shop.buy(&item, &format!("latecomer-{n}"), 1))).await;
    assert_eq!(winners(latecomers, "sold_out").len(), 30);
}

async fn the_orders_topic_shows(namespace: &Namespace, orders: &[Value]) {
    let orders_that_were = |events: &[Value], change: &str| -> BTreeSet<String> {
        let matching = events.iter().filter(|event| event.text("type").ends_with(change));
        matching.map(|event| event.text("subject").to_owned()).collect()
    };
    let is_complete = |events: &Vec<Value>| {
        [".placed", ".paid", ".expired", ".refunded"].map(|change| orders_that_were(events, change).len())
            == [100, 70, 30, 1]
    };
    let events = eventually(async || namespace.read_topic("orders").await, is_complete).await;
    assert_eq!(Vec::from_iter(orders_that_were(&events, ".placed")), ids(orders));
    for event in &events {
        assert_eq!(event["specversion"], "1.0");
        assert!(["id", "source", "time"].iter().all(|attribute| event[attribute].is_string()), "{event}");
    }
}

async fn a_full_queue_says_busy_and_oversells_nothing(shop: &Shop) {
    let item = shop.flash_item(sale(), "phone", 1_000, 1).await;

    let replies = concurrently((0..300).map(|n| shop.buy(&item, &format!("buyer-{n}"), 1))).await;

    let (sold, rejected): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    assert!(!sold.is_empty() && !rejected.is_empty(), "{} of 300 were sold", sold.len());
    for reply in rejected {
        assert!(reply.header("retry-after").is_some(), "{reply:?}");
        reply.refused(429, "busy");
    }
    let held = sold.len() as u64;
    assert_eq!(shop.counts(&item).await, Counts { left: 1_000 - held, held, sold: 0 });
    shop.buy(&item, "patient", 1).await.created();
}

async fn ten_thousand_claims_get_exactly_a_red_packets_amount(shop: &Shop) {
    const AMOUNT: u64 = 888_888;
    shop.credit("ann", AMOUNT).await.created();
    let sent = shop.send_packet(packet(AMOUNT, 1_000, "random").with("sender_id", "ann")).await;
    let claimant = |claim: usize| format!("buyer-{}", claim / 2);

    let replies = rush((0..2 * BUYERS).map(|claim| shop.claim(&sent, &claimant(claim)))).await;

    let (won, lost): (Vec<_>, Vec<_>) =
        replies.into_iter().enumerate().partition(|(_, reply)| reply.status == 201);
    assert_eq!(won.len(), 1_000);
    let shares: BTreeMap<_, _> =
        won.iter().map(|(claim, reply)| (claimant(*claim), reply.body.number("amount"))).collect();
    assert_eq!((shares.len(), shares.values().sum()), (1_000, AMOUNT));
    assert!(shares.values().all(|share| *share >= 1));
    for (claim, reply) in lost {
        reply.refused(
            409,
            if shares.contains_key(&claimant(claim)) { "already_claimed" } else { "packet_empty" },
        );
    }
    for (buyer, share) in &shares {
        shop.balance_becomes(buyer, *share).await;
    }
    let in_wallets = "SELECT count(*), sum(balance) FROM t_user_balance WHERE balance > 0";
    eventually_eq(
        async || shop.storage.sql(in_wallets).await.unwrap_or_default(),
        [format!("1000|{AMOUNT}")],
    )
    .await;
}
