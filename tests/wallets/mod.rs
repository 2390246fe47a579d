//! Coins: credited, held, spent, refunded, bought as top-ups and shared out in red packets.

use crate::support::*;

scenarios!(
    a_credit_counts_once_and_each_type_of_wallet_apart,
    coins_are_held_then_spent_or_released_and_refunded_in_proportion,
    of_two_orders_for_most_of_the_coins_one_is_accepted,
    a_top_up_costs_its_full_price_in_cash,
    a_top_up_is_refunded_only_while_its_coins_are_there,
    what_nobody_claims_of_a_red_packet_goes_back with ["--packet-ttl", "4s"],
);

async fn a_credit_counts_once_and_each_type_of_wallet_apart(shop: &Shop) {
    assert_eq!(shop.coins("ann").await, Coins { balance: 0, held: 0 });
    let credit = |amount: u64| shop.post("/v1/buyers/ann/wallets/points/credits", json!({"amount": amount}));
    assert!(credit(500).await.refused(400, "idempotency_key_required").mentions("Idempotency-Key"));

    for reply in concurrently((0..3).map(|_| credit(500).key("welcome"))).await {
        assert_fields(&reply.created(), json!({"balance": 500, "held": 0}));
    }

    credit(600).key("welcome").await.refused(422, "idempotency_key_reused");
    credit(0).new_key().await.refused(422, "invalid_request");
    assert_eq!(shop.get("/v1/buyers/ann/wallets/points").await.ok()["balance"], 500);
    assert_eq!(shop.coins("ann").await.balance, 0);
    let balances = async || shop.storage.sql("SELECT balance FROM t_user_balance").await.unwrap_or_default();
    eventually_eq(balances, ["500"]).await;
}

async fn coins_are_held_then_spent_or_released_and_refunded_in_proportion(shop: &Shop) {
    shop.add_product("mug", 4_000, 5).await;
    shop.credit("ann", 3_000).await.created();
    let mugs = cart("ann", &[("mug", 2)]).with("coins", 2_000);
    assert_fields(
        &shop.quote(mugs.clone()).await,
        json!({"total": 8_000, "coins": 2_000, "amount_due": 6_000}),
    );
    shop.order(mugs.with("coins", 3_001)).await.refused(409, "insufficient_coins");

    let cancelled = shop.order(mugs.with("provider", "sandbox")).await.created();
    assert_fields(&cancelled["payment"], json!({"amount": 6_000, "balance": 1_000}));
    assert_eq!(shop.coins("ann").await, Coins { balance: 1_000, held: 2_000 });
    shop.cancel(&cancelled).await.ok();
    assert_eq!(shop.coins("ann").await, Coins { balance: 3_000, held: 0 });

    let order = shop.paid_order(mugs).await;
    assert_eq!(shop.coins("ann").await, Coins { balance: 1_000, held: 0 });
    assert_fields(&shop.reload(&order).await, json!({"status": "paid", "paid": 8_000}));
    let refund = shop.refund(&order, units(0, 1)).await.created();
    assert_fields(&refund, json!({"amount": 4_000, "cash": 3_000, "coins": 1_000}));
    assert_eq!(shop.coins("ann").await, Coins { balance: 2_000, held: 0 });

    let ledger = shop.list_of(6, &format!("{}/ledger", wallet_path("ann"))).await;
    assert_eq!(
        column(&ledger, "change"),
        json!(["refunded", "spent", "held", "released", "held", "credited"])
    );
    assert_eq!(column(&ledger, "amount"), json!([1_000, 2_000, 2_000, 2_000, 2_000, 3_000]));
    if let Some(namespace) = shop.storage.namespace() {
        shop.storage.wait_for_read_models().await;
        assert_eq!(namespace.read_topic("wallets").await.len(), ledger.len());
    }
}

async fn of_two_orders_for_most_of_the_coins_one_is_accepted(shop: &Shop) {
    shop.add_product("mug", 80, 5).await;
    shop.credit("ann", 100).await.created();
    let mug = cart("ann", &[("mug", 1)]).with("coins", 80).with("reuse_open_order", false);

    let orders = winners(concurrently((0..2).map(|_| shop.order(mug.clone()))).await, "insufficient_coins");

    assert_eq!(column(&orders, "status"), json!(["paid"]));
    assert_eq!(shop.coins("ann").await, Coins { balance: 20, held: 0 });
    shop.stock_becomes("mug", available(4).sold(1)).await;
    let refund = shop.refund(&orders[0], json!({})).await.created();
    assert_fields(&refund, json!({"cash": 0, "coins": 80, "status": "succeeded"}));
    assert_eq!(shop.coins("ann").await.balance, 100);
}

async fn a_top_up_costs_its_full_price_in_cash(shop: &Shop) {
    shop.add_goods("hundred", goods("coins", 10_000)).await;
    shop.run_discount(discount("100-20")).await;
    shop.credit("ann", 10_000).await.created();
    let top_up = cart("ann", &[("hundred", 1)]);

    shop.order(top_up.with("coins", 10_000)).await.refused(422, "invalid_request");
    let order = shop.paid_order(top_up).await;

    assert_fields(&order, json!({"discount": 0, "amount_due": 10_000}));
    assert_eq!(shop.reload(&order).await["status"], "fulfilled");
    assert_eq!(shop.coins("ann").await, Coins { balance: 20_000, held: 0 });
}

async fn a_top_up_is_refunded_only_while_its_coins_are_there(shop: &Shop) {
    shop.add_goods("bonus", goods("coins", 1_000).with("coins_granted", 1_100)).await;
    shop.add_product("mug", 1, 5).await;
    let top_up = shop.paid_order(cart("ann", &[("bonus", 2)])).await;
    let spending = shop.order(cart("ann", &[("mug", 1)]).with("coins", 1)).await.created();
    assert_eq!(shop.coins("ann").await.balance, 2_199);

    shop.refund(&top_up, json!({})).await.refused(409, "insufficient_coins");
    shop.refund(&top_up, json!({"amount": 500})).await.refused(409, "refund_exceeds_paid");
    assert_eq!(shop.refund(&top_up, units(0, 1)).await.created()["cash"], 1_000);
    assert_eq!(shop.coins("ann").await.balance, 1_099);

    shop.refund(&spending, json!({})).await.created();
    assert_eq!(shop.refund(&top_up, json!({})).await.created()["cash"], 1_000);
    assert_eq!(shop.coins("ann").await, Coins { balance: 0, held: 0 });
}

async fn what_nobody_claims_of_a_red_packet_goes_back(shop: &Shop) {
    shop.credit("ann", 1_000).await.created();
    let send = |packet: Value| shop.post("/v1/red-packets", packet.with("sender_id", "ann"));
    send(packet(1_001, 3, "equal")).await.refused(409, "insufficient_coins");
    send(packet(2, 3, "equal")).await.refused(422, "invalid_request");

    let sent = send(packet(900, 3, "equal")).await.created();
    assert_eq!(shop.claim(&sent, "bob").await.created()["amount"], 300);
    shop.claim(&sent, "bob").await.refused(409, "already_claimed");
    shop.balance_becomes("bob", 300).await;

    shop.balance_becomes("ann", 700).await;
    shop.claim(&sent, "cat").await.refused(409, "wrong_state");
    assert_fields(&shop.get(&path_of(&sent, "")).await.ok(), json!({"amount_left": 0, "returned": 600}));
}
