//! What only some providers do.

use super::*;

mod wechat {
    use super::*;

    at_a_till!(Wechat, embedded:
        a_probes_signature_is_refused,
        each_form_and_payer_has_a_number_of_its_own_and_paying_one_closes_the_others,
        an_abnormal_refund_waits_for_a_person_and_is_not_sent_again,
        a_closed_refund_goes_again_under_another_number,
        a_forged_answer_counts_for_nothing,
    );
}

mod alipay {
    use super::*;

    at_a_till!(Alipay, embedded:
        a_signed_text_stays_payable_after_its_order_is_cancelled,
        a_signed_text_that_never_reached_alipay_expires with ["--order-ttl", "3s"],
        a_forged_answer_counts_for_nothing,
    );
}

mod stripe {
    use super::*;

    at_a_till!(Stripe, embedded:
        a_refund_that_fails_after_it_succeeded_is_owed_again,
        a_failed_try_and_the_accounts_other_events_change_nothing,
        starting_again_gives_the_same_intent_and_a_refusal_says_why,
    );
}

async fn a_probes_signature_is_refused(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    let mut probe = Wechat.payment_notice(&till.take(&trade), Twist::None);
    probe.headers.last_mut().unwrap().1.insert_str(0, "WECHATPAY/SIGNTEST/");

    till.send(probe).await.refused(401, "unauthorized");

    assert_eq!(till.shop.reload(&order).await, order);
}

async fn each_form_and_payer_has_a_number_of_its_own_and_paying_one_closes_the_others(till: &Till) {
    let (order, _) = till.checkout("ann").await;
    let in_mini_program = |payer| till.present(&order, json!({"form": "mini_program", "payer_id": payer}));
    in_mini_program("o-her-sister").await;
    let hers = in_mini_program("o-ann").await;
    assert_eq!(in_mini_program("o-ann").await.number, hers.number);

    till.pay(&hers).await;

    assert_eq!(till.status(&order).await, "paid");
    let expected = [TradeState::Closed, TradeState::Closed, TradeState::Paid];
    till.books_show(|books| books.trades.iter().map(|trade| trade.state).eq(expected)).await;
}

/// Returns an order whose whole refund the provider has taken on.
async fn refund_under_way(till: &Till) -> Value {
    let order = till.paid_order("ann").await;
    till.provider.books().new_refunds_are = RefundState::Processing;
    till.shop.refund(&order, json!({})).await.created();
    order
}

async fn an_abnormal_refund_waits_for_a_person_and_is_not_sent_again(till: &Till) {
    let order = refund_under_way(till).await;

    till.deliver(till.end_refund(0, RefundState::Abnormal).await).await;
    assert_eq!(till.first_refund(&order).await["status"], "failed");
    eventually(
        async || till.shop.exception_of(order.id()).await,
        |it| it.number("attempts") > 1 && it.mentions("ABNORMAL"),
    )
    .await;

    till.deliver(till.end_refund(0, RefundState::Succeeded).await).await;
    till.exceptions_become(&[("refund_failed", "resolved")]).await;
    assert_eq!(till.provider.books().refunds.len(), 1);
}

async fn a_closed_refund_goes_again_under_another_number(till: &Till) {
    let order = refund_under_way(till).await;
    let closed = till.end_refund(0, RefundState::Failed).await;
    till.deliver(closed.clone()).await;

    till.deliver(till.end_refund(1, RefundState::Succeeded).await).await;
    till.deliver(closed).await;

    assert_fields(
        &till.first_refund(&order).await,
        json!({"status": "succeeded", "provider_refund_id": "re_1"}),
    );
    till.exceptions_become(&[("refund_failed", "resolved")]).await;
    assert_eq!(till.provider.books().refunds.len(), 2);
}

async fn a_forged_answer_counts_for_nothing(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    till.take(&trade);
    till.provider.books().answers_are_forged = true;

    till.shop.cancel(&order).await.ok();

    assert!(till.exceptions_become(&[("payment_not_closed", "open")]).await[0].mentions("signature"));
    assert_eq!(till.shop.reload(&order).await["paid"], 0);
}

async fn a_signed_text_stays_payable_after_its_order_is_cancelled(till: &Till) {
    let order = till.order("ann").await;
    let started = till.start(&order, json!({})).await.created();
    till.shop.cancel(&order).await.ok();
    till.books_show(|books| !books.calls.is_empty()).await;

    let trade = Alipay.open(&mut till.provider.books(), &order, &started);
    till.take(&trade);

    assert_eq!(till.shop.finished_refunds(&order, 1).await, [PRICE]);
    till.has_no_exceptions().await;
}

async fn a_signed_text_that_never_reached_alipay_expires(till: &Till) {
    let order = till.order("ann").await;
    till.start(&order, json!({})).await.created();

    till.shop.status_becomes(&order, "expired").await;

    assert_eq!(till.provider.books().calls.len(), 1);
}

async fn a_refund_that_fails_after_it_succeeded_is_owed_again(till: &Till) {
    let order = till.paid_order("ann").await;
    till.shop.refund(&order, json!({})).await.created();
    till.shop.finished_refunds(&order, 1).await;
    let succeeded = till.end_refund(0, RefundState::Succeeded).await;

    let failed = till.end_refund(0, RefundState::Failed).await;
    till.deliver(failed.clone()).await;
    till.deliver(succeeded).await;

    assert_eq!(till.first_refund(&order).await["status"], "failed");
    let owed =
        eventually(async || till.shop.exception_of(order.id()).await, |it| it.number("attempts") > 1).await;
    assert!(owed.mentions("expired_or_canceled_card"), "{owed}");
    till.shop.resolve(&owed, json!({"note": "By bank transfer"})).await.ok();
    till.deliver(failed).await;
    assert_eq!(till.first_refund(&order).await["status"], "succeeded");
    assert_eq!(till.provider.books().refunds.len(), 1);
}

async fn a_failed_try_and_the_accounts_other_events_change_nothing(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    let not_ours =
        Stripe::intent(&Trade { state: TradeState::Paid, ..trade.clone() }).with("metadata", json!({}));

    for (kind, object) in [
        ("payment_intent.payment_failed", Stripe::intent(&trade)),
        ("payment_intent.succeeded", not_ours),
        ("customer.created", json!({"id": "cus_1"})),
    ] {
        till.deliver(Stripe::event(kind, object, Twist::None)).await;
    }

    assert_eq!(till.status(&order).await, "awaiting_payment");
    till.pay(&trade).await;
    assert_eq!(till.status(&order).await, "paid");
    till.has_no_exceptions().await;
}

async fn starting_again_gives_the_same_intent_and_a_refusal_says_why(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    assert_eq!(till.present(&order, json!({})).await.number, trade.number);
    assert!(
        till.start(&order, json!({"payer_id": "ann"})).await.refused(422, "invalid_request").mentions("cus_")
    );

    till.shop.add_product("pin", 1, 1).await;
    let tiny = till.shop.order(cart("ann", &[("pin", 1)])).await.created();
    assert!(till.start(&tiny, json!({})).await.refused(422, "invalid_request").mentions("amount_too_small"));
}
