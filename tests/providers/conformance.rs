//! What every provider must get right. The sandbox calls nobody, so it has only the cases about notices.

use super::notices::*;
use super::*;

macro_rules! conformance {
    ($name:ident: $dialect:expr $(, $more:ident)?) => {
        mod $name {
            use super::*;

            at_a_till!($dialect, embedded:
                a_payment_pays_once_and_a_second_one_goes_back,
                the_wrong_amount_or_currency_pays_for_nothing,
                another_merchants_or_apps_money_pays_for_nothing,
                only_a_fresh_signature_by_a_listed_key_counts,
                any_genuine_notice_is_read_exactly_or_refused,
                no_slip_in_a_notice_changes_what_it_says,
                cancelling_closes_the_payment_and_money_after_that_goes_back,
            );
            $(conformance!(@$more $dialect);)?
        }
    };
    (@calls $dialect:expr) => {
        at_a_till!($dialect, embedded:
            money_that_beats_the_close_is_found_and_goes_back,
            a_refund_that_times_out_is_asked_for_again_and_paid_once with ["--provider-timeout", "1s"],
            a_refunds_notice_may_overtake_its_answer,
            a_refund_under_way_is_followed_without_a_notice,
            a_refund_that_lacks_funds_is_paid_once_there_are_some,
            a_refund_that_was_not_asked_for_here_is_listed,
            an_operator_gives_back_foreign_money_and_money_for_no_order,
            rate_limits_and_server_errors_only_delay,
            a_stalled_provider_delays_no_other_order with ["--provider-timeout", "10m"],
        );
        at_a_till!($dialect, kafka:
            expiry_finds_a_payment_whose_notice_was_lost_and_closes_an_unpaid_one with ["--order-ttl", "5s"],
        );
    };
}

conformance!(sandbox: Cashier::Sandbox);
conformance!(external: Cashier::External, calls);
conformance!(wechat: Wechat, calls);
conformance!(alipay: Alipay, calls);
conformance!(stripe: Stripe, calls);

impl Till {
    /// The shop's only refund for the order returns this whole transaction.
    async fn gives_back(&self, order: &Value, trade: &Trade) {
        assert_eq!(self.shop.finished_refunds(order, 1).await, [PRICE]);
        assert_eq!(self.first_refund(order).await["transaction_id"], trade.transaction_id);
        if self.name() != "sandbox" {
            self.has_paid_back(&[PRICE]);
            assert_eq!(self.payback(0).await.trade.transaction_id, trade.transaction_id);
        }
    }

    #[track_caller]
    fn has_paid_back(&self, amounts: &[u64]) {
        assert_eq!(
            self.provider.books().refunds.iter().map(|refund| refund.amount).collect::<Vec<_>>(),
            amounts
        );
    }

    async fn has_closed(&self, trade: &Trade) {
        let is_closed = |known: &Trade| known.number == trade.number && known.state == TradeState::Closed;
        self.books_show(|books| books.trades.iter().any(is_closed)).await;
    }
}

async fn a_payment_pays_once_and_a_second_one_goes_back(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    assert_eq!((trade.amount, &*trade.currency, &*trade.order_id), (PRICE, "CNY", order.id()));

    join_all([&trade; 3].map(|trade| till.pay(trade))).await;
    assert_fields(&till.shop.reload(&order).await, json!({"status": "paid", "paid": PRICE, "refunded": 0}));
    till.start(&order, json!({})).await.refused(409, "wrong_state");

    let second = Trade { transaction_id: "pi_second".into(), ..trade };
    join_all([&second; 3].map(|trade| till.pay(trade))).await;
    till.gives_back(&order, &second).await;
    assert_fields(
        &till.shop.reload(&order).await,
        json!({"status": "paid", "paid": 2 * PRICE, "refunded": PRICE}),
    );
}

async fn the_wrong_amount_or_currency_pays_for_nothing(till: &Till) {
    let (order, trade) = till.checkout("ann").await;

    till.pay(&Trade { transaction_id: "pi_short".into(), amount: PRICE - 1, ..trade.clone() }).await;
    till.pay(&Trade { transaction_id: "pi_dollars".into(), currency: "USD".into(), ..trade }).await;

    assert_eq!(till.status(&order).await, "awaiting_payment");
    till.exceptions_become(&[("wrong_amount", "open"); 2]).await;
}

async fn another_merchants_or_apps_money_pays_for_nothing(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    let has_ids = !["sandbox", "external"].contains(&till.name());

    for twist in [Twist::OtherMerchant, Twist::OtherApp] {
        let theirs = till.take(&Trade { transaction_id: format!("pi_{twist:?}"), ..trade.clone() });
        let notice = till.provider.dialect.payment_notice(&theirs, twist);
        till.send(notice).await.problem(if has_ids { 404 } else { 401 });
    }

    assert_fields(&till.shop.reload(&order).await, json!({"status": "awaiting_payment", "paid": 0}));
    if has_ids {
        till.exceptions_become(&[("unknown_order", "open"); 2]).await;
    } else {
        till.has_no_exceptions().await;
    }
}

async fn only_a_fresh_signature_by_a_listed_key_counts(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    let notice = |twist| till.provider.dialect.payment_notice(&till.take(&trade), twist);
    let altered = Message { body: notice(Twist::None).body + " ", ..notice(Twist::None) };
    let mut untrusted = vec![notice(Twist::UnknownKey), altered, Message::default()];
    // Alipay's signatures do not age.
    untrusted.extend((till.name() != "alipay").then(|| notice(Twist::TenMinutesOld)));

    for notice in untrusted {
        till.send(notice).await.refused(401, "unauthorized");
    }
    assert_eq!(till.shop.reload(&order).await, order);

    till.deliver(notice(Twist::OutgoingKey)).await;
    assert_eq!(till.status(&order).await, "paid");
}

async fn cancelling_closes_the_payment_and_money_after_that_goes_back(till: &Till) {
    let (order, trade) = till.checkout("ann").await;

    till.shop.cancel(&order).await.ok();
    let events = async || till.shop.storage.run(&["events", "--order", order.id()]).await.succeeded();
    eventually(events, |events| events.contains("tillroll.payment.closed")).await;
    if till.name() != "sandbox" {
        till.has_closed(&trade).await;
    }

    till.pay(&trade).await;
    till.gives_back(&order, &trade).await;
    assert_eq!(till.status(&order).await, "cancelled");
}

async fn expiry_finds_a_payment_whose_notice_was_lost_and_closes_an_unpaid_one(till: &Till) {
    let (paid, trade) = till.checkout("ann").await;
    till.take(&trade);
    let (unpaid, abandoned) = till.checkout("bob").await;

    till.shop.status_becomes(&paid, "paid").await;
    till.shop.status_becomes(&unpaid, "expired").await;

    till.has_closed(&abandoned).await;
    till.pay(&trade).await;
    assert_fields(&till.shop.reload(&paid).await, json!({"paid": PRICE, "refunded": 0}));
    till.shop.stock_becomes("vase", available(499).sold(1)).await;
}

async fn money_that_beats_the_close_is_found_and_goes_back(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    till.provider.books().pays_at_the_last_moment = true;

    till.shop.cancel(&order).await.ok();

    till.gives_back(&order, &trade).await;
}

async fn a_refund_that_times_out_is_asked_for_again_and_paid_once(till: &Till) {
    let order = till.paid_order("ann").await;
    till.provider.books().holds_next_refund = true;

    let refund = till.shop.refund(&order, json!({"amount": 1_001})).await.created();
    assert_eq!(till.payback(0).await.number, refund.id());
    till.provider.books().replays.clear();

    assert_eq!(till.shop.finished_refunds(&order, 1).await, [1_001]);
    till.exceptions_become(&[("refund_failed", "resolved")]).await;
    till.shop.refund(&order, json!({})).await.created();
    till.shop.finished_refunds(&order, 2).await;
    till.has_paid_back(&[1_001, PRICE - 1_001]);
}

async fn a_refunds_notice_may_overtake_its_answer(till: &Till) {
    let order = till.paid_order("ann").await;
    till.provider.books().holds_next_refund = true;
    till.provider.books().new_refunds_are = RefundState::Processing;
    till.shop.refund(&order, json!({"amount": 500})).await.created();

    let notice = till.end_refund(0, RefundState::Succeeded).await;
    till.deliver(notice.clone()).await;
    let finished = till.first_refund(&order).await;
    assert!(finished["status"] == "succeeded" && finished["provider_refund_id"].is_string(), "{finished}");

    // The answer, which says that it is under way, gets in before a later refund is through.
    till.provider.release.notify_one();
    till.provider.books().new_refunds_are = RefundState::Succeeded;
    till.deliver(notice).await;
    till.shop.refund(&order, json!({"amount": 7})).await.created();
    assert_eq!(till.shop.finished_refunds(&order, 2).await, [500, 7]);
    assert_eq!(till.first_refund(&order).await, finished);
    till.has_paid_back(&[500, 7]);
}

async fn a_refund_under_way_is_followed_without_a_notice(till: &Till) {
    let order = till.paid_order("ann").await;
    till.provider.books().new_refunds_are = RefundState::Processing;
    till.shop.refund(&order, json!({})).await.created();
    till.payback(0).await;
    let calls = till.provider.books().calls.len();

    till.books_show(|books| books.calls.len() > calls + 1).await;
    assert_eq!(till.first_refund(&order).await["status"], "pending");
    till.end_refund(0, RefundState::Succeeded).await;

    till.shop.finished_refunds(&order, 1).await;
    till.has_paid_back(&[PRICE]);
    till.has_no_exceptions().await;
}

async fn a_refund_that_lacks_funds_is_paid_once_there_are_some(till: &Till) {
    let order = till.paid_order("ann").await;
    till.provider.books().lacks_funds = true;
    till.shop.refund(&order, json!({})).await.created();

    assert!(till.exceptions_become(&[("refund_failed", "open")]).await[0].mentions("NOT_ENOUGH"));
    assert_eq!(till.first_refund(&order).await["status"], "failed");
    till.provider.books().lacks_funds = false;
    // As Stripe does after a day.
    till.provider.books().replays.clear();

    till.shop.finished_refunds(&order, 1).await;
    till.has_paid_back(&[PRICE]);
}

async fn a_refund_that_was_not_asked_for_here_is_listed(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    till.take(&trade);
    let by_hand = till.provider.books().pay_back("from-the-console", &trade.transaction_id, 100).unwrap();

    till.deliver(till.provider.dialect.refund_notice(&by_hand)).await;

    till.exceptions_become(&[("unknown_refund", "open")]).await;
    // Alipay's comes as a payment's does, and says TRADE_SUCCESS.
    assert_eq!(till.shop.reload(&order).await, order);
}

async fn an_operator_gives_back_foreign_money_and_money_for_no_order(till: &Till) {
    let (order, trade) = till.checkout("ann").await;
    till.pay(&Trade { currency: "USD".into(), amount: 700, ..trade.clone() }).await;
    let (number, order_id) = ("elsewhere".to_owned(), "elsewhere".to_owned());
    let stray = till.take(&Trade { number, order_id, transaction_id: "pi_stray".into(), ..trade });
    till.send(till.provider.dialect.payment_notice(&stray, Twist::None)).await.problem(404);

    for (number, order_id) in [order.id(), "elsewhere"].into_iter().enumerate() {
        till.shop.resolve(&till.shop.exception_of(order_id).await, json!({"refund": true})).await.ok();
        till.deliver(till.end_refund(number, RefundState::Succeeded).await).await;
    }

    till.exceptions_become(&[("unknown_order", "resolved"), ("wrong_amount", "resolved")]).await;
    till.has_paid_back(&[700, PRICE]);
}

async fn rate_limits_and_server_errors_only_delay(till: &Till) {
    let (paid, (cancelled, trade)) = (till.paid_order("ann").await, till.checkout("bob").await);
    if ["wechat", "stripe"].contains(&till.name()) {
        till.provider.books().outages.extend([429, 500, 401]);
        for _ in 0..3 {
            assert!(
                !till.start(&cancelled, json!({})).await.refused(503, "unavailable").mentions(Stripe::KEY)
            );
        }
    }

    till.provider.books().outages.extend([429, 503, 401, 500]);
    till.shop.refund(&paid, json!({})).await.created();
    till.shop.cancel(&cancelled).await.ok();

    till.exceptions_become(&[("payment_not_closed", "resolved"), ("refund_failed", "resolved")]).await;
    till.has_paid_back(&[PRICE]);
    till.has_closed(&trade).await;
    let events = till.shop.storage.run(&["events"]).await.succeeded();
    assert!(!events.contains("tillroll.refund.failed") && !events.contains(Stripe::KEY), "{events}");
}

/// The provider never answers, so whatever waited for it would never finish.
async fn a_stalled_provider_delays_no_other_order(till: &Till) {
    let (shop, paid) = (&till.shop, till.paid_order("ann").await);
    let item = shop.flash_item(sale(), "lamp", 5, 1).await;
    till.provider.books().is_stalled = true;
    let calls = till.provider.books().calls.len();
    at_once((0..70).map(|_| shop.refund(&paid, json!({"amount": 1}))))
        .await
        .into_iter()
        .for_each(Reply::acknowledged);
    till.books_show(|books| books.calls.len() >= calls + 64).await;

    // The same buyer, and so the same partition.
    let bought = shop.buy(&item, "ann", 1).await.created();
    shop.pay(&bought).await;
    shop.refund(&bought, json!({})).await.created();

    assert_eq!(shop.finished_refunds(&bought, 1).await, [FLASH_PRICE]);
    assert_eq!(till.provider.books().calls.len(), calls + 64);
}
