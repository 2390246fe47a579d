use tillroll_events::{BookingKind, Order, RefundStatus};

use super::*;
use crate::orders::payments::PayCallback;
use crate::orders::refunds::RefundRequest;
use crate::testing::*;

/// The provider is down.
fn given_owed_refund() -> (Market, Order, ExceptionId) {
    let market = given_shelves();
    let order = market.purchase(&[ACME_KETTLE]);
    market.provider().refunding = None;
    market.refund(&order, RefundRequest::default()).unwrap();
    let id = market.only_exception().id;
    (market, order, id)
}

#[test]
fn each_retry_waits_twice_as_long_up_to_an_hour_also_after_a_restart() {
    let (market, ..) = given_owed_refund();
    for seconds in [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1_024, 2_048, 3_600, 3_600] {
        market.writing_nothing(|| {
            market.wait((seconds - 1) * SECOND);
            market.restart_after(Duration::ZERO);
        });
        market.wait(SECOND);
    }
    assert_eq!((market.only_exception().attempts, market.provider().refund_calls.len()), (15, 15));
}

#[test]
fn an_operator_can_bring_a_retry_forward() {
    let (market, order, id) = given_owed_refund();
    *market.provider() = Default::default();
    market.send(RetryException { id }).unwrap();
    assert_eq!(market.reread(&order).refunds[0].status, RefundStatus::Succeeded);
    assert_eq!(refusal(market.send(RetryException { id })), "wrong_state");
}

#[test]
fn a_refund_that_was_paid_by_hand_is_not_sent_again() {
    let (market, order, id) = given_owed_refund();
    let resolve = |refund| market.send(ResolveException { id, note: Some("By transfer".into()), refund });
    assert_eq!(refusal(resolve(true)), "invalid_request");
    resolve(false).unwrap();
    assert_eq!(refusal(resolve(false)), "wrong_state");
    market.restart_after(DAY);
    assert_eq!(market.provider().refund_calls.len(), 1);
    assert_eq!(market.reread(&order).refunds[0].status, RefundStatus::Succeeded);
}

#[test]
fn a_payment_of_the_wrong_amount_is_the_platforms_until_an_operator_gives_it_back() {
    let market = given_stock(1);
    let order = market.order(1);
    market.send(PayCallback { amount: yuan(39), ..notice(&order, "short") }).unwrap();
    let id = market.only_exception().id;
    assert_eq!(refusal(market.send(RetryException { id })), "wrong_state");
    market.send(ResolveException { id, note: None, refund: true }).unwrap();

    let call = market.provider().refund_calls[0].clone();
    assert_eq!((call.transaction_id.as_str(), call.cash), ("short", yuan(39)));
    let booked: Vec<_> =
        market.bookings().into_iter().map(|row| (row.kind, row.seller_id, row.cash)).collect();
    assert_eq!(booked, [BookingKind::Payment, BookingKind::Refund].map(|kind| (kind, None, yuan(39))));
}

/// From a payer whom no payment has named yet.
fn given_unmatched_payment() -> (Market, Order, PayCallback, ResolveException) {
    let market = given_stock(1);
    let order = market.order(1);
    let unmatched = PayCallback { openid: "app-ann".into(), ..notice(&order, "stray") };
    assert_eq!(refusal(market.send(unmatched.clone())), "not_found");
    let give_back = ResolveException { id: market.only_exception().id, note: None, refund: true };
    (market, order, unmatched, give_back)
}

#[test]
fn an_unmatched_payment_goes_back_under_one_id_and_can_then_pay_for_nothing() {
    let (market, order, unmatched, give_back) = given_unmatched_payment();
    let success = market.provider().refunding.take();
    let refund_id = market.send(give_back.clone()).unwrap().refund_id.unwrap();
    assert_eq!(refusal(market.send(give_back)), "wrong_state");

    market.provider().refunding = success;
    market.restart_after(SECOND);
    assert_eq!(market.only_exception().status, ExceptionStatus::Resolved);
    let sent: Vec<_> =
        market.provider().refund_calls.iter().map(|call| (call.refund_id, call.cash)).collect();
    assert_eq!(sent, [(refund_id, yuan(40)); 2]);

    market.start_payment(&order, Some("app-ann")).unwrap();
    market.writing_nothing(|| market.send(unmatched)).unwrap();
}

#[test]
fn an_unmatched_payment_that_has_since_paid_its_order_does_not_go_back() {
    let (market, order, unmatched, give_back) = given_unmatched_payment();
    market.start_payment(&order, Some("app-ann")).unwrap();
    market.send(unmatched).unwrap();
    assert_eq!(refusal(market.send(give_back)), "wrong_state");
}
