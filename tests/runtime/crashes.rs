//! The server stops in mid-sale, and another takes over its log.

use std::cell::RefCell;

use crate::support::*;

scenarios!(
    a_kill_in_mid_sale_loses_no_order_and_retries_duplicate_none,
    a_key_reused_for_more_units_after_a_kill_gets_a_hold_for_all_of_them,
    sigterm_in_mid_sale_finishes_every_purchase_that_it_began,
    deadlines_that_pass_while_no_server_runs_are_met_afterwards with ["--order-ttl", "3s"],
);

const UNITS: u64 = 100_000;
/// The limit per buyer exceeds every request here, so that it cannot hide a duplicated order.
const LIMIT: u64 = 10;

/// What buyers were told. Each asked for one unit, with their own id as the idempotency key.
#[derive(Default)]
struct History {
    acknowledged: Vec<Value>,
    cut_off: Vec<String>,
    never_connected: Vec<String>,
}

/// Keeps 64 purchases in flight, and signals the server once 300 have been acknowledged.
async fn interrupt_a_rush(shop: &mut Shop, item: &FlashItem, signal: impl Fn(&mut Process)) -> History {
    let (client, history) = (shop.admin(), RefCell::new(History::default()));
    let buy_until_it_fails = async |lane| {
        for n in 0..UNITS / 64 {
            let buyer = format!("buyer-{lane}-{n}");
            let answer = client.buy(item, &buyer, 1).key(&buyer).try_send().await;
            let history = &mut *history.borrow_mut();
            match answer {
                Ok(reply) if reply.status != 503 => history.acknowledged.push(reply.created()),
                Err(error) if error.is_connect() => return history.never_connected.push(buyer),
                _ => return history.cut_off.push(buyer),
            }
        }
        panic!("the server is still serving");
    };
    // Signal on a timer, not on a reply: replies come in groups, and nothing is in flight between two groups.
    let interrupt = async {
        eventually(async || history.borrow().acknowledged.len(), |&count| count >= 300).await;
        signal(&mut shop.server.process);
    };
    tokio::join!(interrupt, join_all((0..64).map(buy_until_it_fails)));
    history.into_inner()
}

async fn a_kill_in_mid_sale_loses_no_order_and_retries_duplicate_none(shop: &mut Shop) {
    let item = shop.flash_item(sale(), "phone", UNITS, LIMIT).await;
    let history = interrupt_a_rush(shop, &item, Process::kill).await;
    assert!(!history.cut_off.is_empty(), "the kill met no purchase in flight");

    shop.restart(&[]).await;

    let mut orders = history.acknowledged;
    join_all(orders.iter().map(async |order| {
        assert_eq!(shop.reload(order).await, *order);
        let buyer = order.text("buyer_id");
        assert_eq!(shop.buy(&item, buyer, 1).key(buyer).await.created(), *order);
    }))
    .await;
    let retries = history.cut_off.iter().chain(&history.never_connected);
    let replies = concurrently(retries.map(|buyer| shop.buy(&item, buyer, 1).key(buyer))).await;
    orders.extend(replies.into_iter().map(Reply::created));

    let held = orders.len() as u64;
    shop.counts_become(&item, Counts { left: UNITS - held, held, sold: 0 }).await;
    assert_eq!(
        ids(&shop.list_of(orders.len(), &format!("/v1/orders?seller_id={SELLER}")).await),
        ids(&orders)
    );
}

async fn a_key_reused_for_more_units_after_a_kill_gets_a_hold_for_all_of_them(shop: &mut Shop) {
    let item = shop.flash_item(sale(), "phone", UNITS, LIMIT).await;
    let history = interrupt_a_rush(shop, &item, Process::kill).await;
    shop.restart(&[]).await;

    let mut sold = 0;
    for buyer in history.cut_off.iter().chain(&history.never_connected) {
        let mut reply = shop.buy(&item, buyer, 2).key(buyer).await;
        // The first attempt placed an order, though its buyer never got the reply.
        if reply.status == 422 {
            reply.refused(422, "idempotency_key_reused");
            reply = shop.buy(&item, buyer, 1).key(buyer).await;
        }
        let order = reply.created();
        shop.pay(&order).await;
        sold += order["lines"][0].number("quantity");
    }

    assert!(sold > 0);
    eventually_eq(async || shop.counts(&item).await.sold, sold).await;
}

async fn sigterm_in_mid_sale_finishes_every_purchase_that_it_began(shop: &mut Shop) {
    let item = shop.flash_item(sale(), "phone", UNITS, LIMIT).await;
    let history = interrupt_a_rush(shop, &item, |process| process.terminate()).await;
    shop.server.process.finish().await.succeeded();

    shop.restart(&[]).await;

    let held = history.acknowledged.len() as u64;
    assert_eq!(shop.counts(&item).await, Counts { left: UNITS - held, held, sold: 0 });
}

async fn deadlines_that_pass_while_no_server_runs_are_met_afterwards(shop: &mut Shop) {
    shop.add_product("mug", 1_000, 5).await;
    let order = shop.order(cart("ann", &[("mug", 2)])).await.created();
    shop.post("/v1/reservations", reservation(&[("mug", 1)]).with("ttl_seconds", 3)).await.created();
    shop.server.process.kill();
    tokio::time::sleep(Duration::from_secs(3)).await;

    // The new server's longer lifetime must not apply to orders that already have a deadline.
    shop.restart(&["--order-ttl", "1h"]).await;

    shop.status_becomes(&order, "expired").await;
    shop.stock_becomes("mug", available(5)).await;
}
