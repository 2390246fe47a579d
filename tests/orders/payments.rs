//! What each kind of payment notice does to an order.

use crate::support::*;

scenarios!(
    the_right_amount_pays_once_whatever_follows,
    the_wrong_amount_leaves_the_order_unpaid_and_raises_an_exception,
    money_for_a_cancelled_or_already_paid_order_is_refunded_once,
    a_notice_for_an_unknown_order_or_another_buyer_is_refused_with_one_exception,
    a_notice_with_a_bad_or_stale_signature_is_refused_and_writes_nothing,
    a_notice_is_matched_through_the_payer_of_a_started_payment,
    a_started_payment_of_which_nothing_is_heard_is_closed_at_expiry with ["--order-ttl", "3s"],
    an_operator_refunds_a_payment_of_the_wrong_amount_once,
);

const PRICE: u64 = 9_900;

async fn unpaid_order(shop: &Shop) -> Value {
    shop.add_product("vase", PRICE, 5).await;
    shop.order(cart("ann", &[("vase", 1)])).await.created()
}

async fn assert_one_exception(shop: &Shop, order_id: &str, kind: &str) {
    assert_fields(&shop.exception_of(order_id).await, json!({"kind": kind, "order_id": order_id}));
}

async fn notify_three_times(shop: &Shop, notice: &Value) -> Vec<Reply> {
    concurrently([notice; 3].map(|notice| shop.notify(notice))).await
}

async fn the_right_amount_pays_once_whatever_follows(shop: &Shop) {
    let order = unpaid_order(shop).await;
    let start = json!({"provider": "sandbox"});
    let started = shop.start_payment(&order, start).await.created();
    assert_fields(
        &started,
        json!({"order_id": order.id(), "amount": PRICE, "expires_at": order["expires_at"]}),
    );
    assert!(started.text("callback_url").ends_with("/v1/callbacks/sandbox"), "{started}");

    let payment = payment_of(&order);
    let first_attempt_failed = payment.with("type", "payment.failed").with("transaction_id", "first-attempt");
    shop.notify(&first_attempt_failed).await.acknowledged();
    assert_eq!(shop.reload(&order).await["status"], "awaiting_payment");

    notify_three_times(shop, &payment).await.into_iter().for_each(Reply::acknowledged);
    let paid = shop.reload(&order).await;
    assert_fields(&paid, json!({"status": "paid", "paid": PRICE, "refunded": 0}));
    shop.stock_becomes("vase", available(4).sold(1)).await;

    let another_amount = payment.with("amount", PRICE + 1);
    for notice in [&payment, &first_attempt_failed, &payment.with("type", "payment.failed"), &another_amount]
    {
        notify_three_times(shop, notice).await.into_iter().for_each(Reply::acknowledged);
        assert_eq!(shop.reload(&order).await, paid, "after {notice}");
    }
    assert_one_exception(shop, order.id(), "conflicting_notice").await;
    let recorded = shop.storage.sql("SELECT transaction_id, amount FROM payments").await.unwrap();
    assert_eq!(recorded, [format!("{}|{PRICE}", payment.text("transaction_id"))]);
}

async fn the_wrong_amount_leaves_the_order_unpaid_and_raises_an_exception(shop: &Shop) {
    let order = unpaid_order(shop).await;

    let short = payment_of(&order).with("amount", PRICE - 1).with("transaction_id", "short");
    notify_three_times(shop, &short).await.into_iter().for_each(Reply::acknowledged);

    assert_eq!(shop.reload(&order).await["status"], "awaiting_payment");
    assert_eq!(shop.stock("vase").await, available(4).reserved(1));
    assert_one_exception(shop, order.id(), "wrong_amount").await;
    assert_eq!(
        shop.storage.sql("SELECT transaction_id, amount FROM payments").await.unwrap(),
        ["short|9899"]
    );

    let foreign = payment_of(&order).with("currency", "USD").with("transaction_id", "dollars");
    shop.notify(&foreign).await.acknowledged();
    assert_eq!(shop.reload(&order).await["status"], "awaiting_payment");
    shop.list_of(2, &format!("/v1/exceptions?order_id={}", order.id())).await;

    shop.pay(&order).await;
    assert_eq!(shop.reload(&order).await["status"], "paid");
}

async fn money_for_a_cancelled_or_already_paid_order_is_refunded_once(shop: &Shop) {
    let cancelled = unpaid_order(shop).await;
    shop.cancel(&cancelled).await.ok();
    let paid = shop.paid_order(cart("bob", &[("vase", 1)])).await;

    for (order, status, received) in [(&cancelled, "cancelled", PRICE), (&paid, "paid", 2 * PRICE)] {
        let unwanted = payment_of(order).with("transaction_id", format!("unwanted-{status}"));
        notify_three_times(shop, &unwanted).await.into_iter().for_each(Reply::acknowledged);
        assert_eq!(shop.finished_refunds(order, 1).await, [PRICE]);
        shop.notify(&unwanted).await.acknowledged();
        assert_fields(
            &shop.reload(order).await,
            json!({"status": status, "paid": received, "refunded": PRICE}),
        );
    }
    shop.stock_becomes("vase", available(4).sold(1)).await;

    shop.refund(&cancelled, json!({})).await.problem(409);
    assert_eq!(shop.refund(&paid, json!({})).await.created()["amount"], PRICE);
}

async fn a_notice_for_an_unknown_order_or_another_buyer_is_refused_with_one_exception(shop: &Shop) {
    let order = unpaid_order(shop).await;
    let unknown = payment_of(&order).with("order_id", "no_such_order").with("transaction_id", "stray");
    let another_buyers = payment_of(&order).with("buyer_id", "bob");

    for notice in [unknown, another_buyers] {
        for reply in notify_three_times(shop, &notice).await {
            reply.problem(404);
        }
        assert_one_exception(shop, notice.text("order_id"), "unknown_order").await;
    }

    assert_eq!(shop.reload(&order).await, order);
}

async fn a_notice_with_a_bad_or_stale_signature_is_refused_and_writes_nothing(shop: &Shop) {
    let order = unpaid_order(shop).await;
    let body = payment_of(&order).with("transaction_id", "unproven").to_string();
    let another_secret = "whsec_YW5vdGhlci1zZWNyZXQtb2YtZW5vdWdoLWxlbmd0aCEh";

    for signature in [
        Signature::new(another_secret, unix_now(), &body),
        Signature::new(SANDBOX_SECRET, unix_now(), &format!("{body} ")),
        Signature::new(SANDBOX_SECRET, unix_now() - 600, &body),
        Signature::new(SANDBOX_SECRET, unix_now() + 600, &body),
    ] {
        shop.notify_signed(&body, signature).await.problem(401);
    }
    // An admin's key is no substitute for a signature.
    shop.post_raw("/v1/callbacks/sandbox", body).await.problem(401);

    assert_eq!(shop.reload(&order).await, order);
    let events = shop.storage.run(&["events"]).await.succeeded();
    assert!(events.contains(order.id()) && !events.contains("unproven"), "{events}");

    // The signature is over the bytes as they were sent, however they are laid out.
    let spaced = format!("{:#}\n", payment_of(&order));
    shop.notify_signed(&spaced, Signature::new(SANDBOX_SECRET, unix_now(), &spaced)).await.acknowledged();
    assert_eq!(shop.reload(&order).await["status"], "paid");
}

async fn a_notice_is_matched_through_the_payer_of_a_started_payment(shop: &Shop) {
    let order = unpaid_order(shop).await;
    let notice = payment_of(&order).with("buyer_id", "openid-of-ann");
    shop.notify(&notice.with("transaction_id", "too-early")).await.problem(404);

    let start = json!({"provider": "sandbox", "payer_id": "openid-of-ann"});
    shop.start_payment(&order, start).await.created();
    shop.notify(&notice).await.acknowledged();

    assert_eq!(shop.reload(&order).await["status"], "paid");
}

async fn a_started_payment_of_which_nothing_is_heard_is_closed_at_expiry(shop: &Shop) {
    shop.add_product("vase", PRICE, 5).await;
    shop.credit("ann", 900).await.created();
    let vase = cart("ann", &[("vase", 1)]).with("coins", 900);
    let order = shop.order(vase.with("provider", "sandbox")).await.created();
    assert_eq!(order["payment"]["amount"], 9_000);

    // Expiry would take five more minutes if the provider did not confirm that the payment is closed.
    shop.status_becomes(&order, "expired").await;

    shop.stock_becomes("vase", available(5)).await;
    assert_eq!(shop.coins("ann").await, Coins { balance: 900, held: 0 });
    let again = shop.start_payment(&order, json!({"provider": "sandbox"}));
    again.await.refused(409, "wrong_state");
}

async fn an_operator_refunds_a_payment_of_the_wrong_amount_once(shop: &Shop) {
    let order = unpaid_order(shop).await;
    let short = payment_of(&order).with("amount", 100).with("transaction_id", "short");
    shop.notify(&short).await.acknowledged();
    shop.notify(&short.with("order_id", "no_such_order")).await.problem(404);
    let (wrong, unmatched) = (shop.exception_of(order.id()).await, shop.exception_of("no_such_order").await);
    shop.post_action(&wrong, "retry").await.refused(409, "wrong_state");

    let replies = concurrently((0..3).map(|_| shop.resolve(&wrong, json!({"refund": true})))).await;

    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1, "{replies:?}");
    shop.notify(&short).await.acknowledged();
    assert_eq!(shop.finished_refunds(&order, 1).await, [100]);
    assert_fields(
        &shop.reload(&order).await,
        json!({"status": "awaiting_payment", "paid": 100, "refunded": 100}),
    );
    shop.resolve(&unmatched, json!({"note": "Another shop's"})).await.ok();
    shop.list_of(2, "/v1/exceptions?status=resolved").await;
    shop.pay(&order).await;
    assert_eq!(shop.refund(&order, json!({})).await.created()["amount"], PRICE);
}
