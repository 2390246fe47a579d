use tillroll_events::ExceptionKind::{ConflictingNotice, PaymentNotClosed, UnknownOrder, WrongAmount};
use tillroll_events::ExceptionStatus::{Open, Resolved};
use tillroll_events::Money;

use super::*;
use crate::orders::CancelOrder;
use crate::orders::exceptions::ResolveException;
use crate::testing::*;

/// For the only kettle, at 40.
fn given_unpaid_order() -> (Market, Order) {
    let market = given_stock(1);
    let order = market.order(1);
    (market, order)
}

/// The provider is down too.
fn given_started_payment() -> (Market, Order) {
    let (market, order) = given_unpaid_order();
    market.start_payment(&order, None).unwrap();
    market.provider().closing = None;
    (market, order)
}

#[test]
fn a_repeated_notice_or_a_late_failure_changes_nothing() {
    let (market, order) = given_unpaid_order();
    market.pay(&order);
    market.writing_nothing(|| {
        market.pay(&order);
        market.send(PayCallback { succeeded: false, ..notice(&order, "trade-0") }).unwrap();
    });
    assert_eq!(market.reread(&order).status, OrderStatus::Paid);
    assert_eq!(market.stock(), available_reserved_sold(0, 0, 1));
}

#[test]
fn a_known_transaction_with_another_amount_raises_one_exception_and_leaves_the_order_alone() {
    let (market, order) = given_unpaid_order();
    market.pay(&order);
    let paid = market.reread(&order);
    for _ in 0..2 {
        market.send(PayCallback { amount: yuan(41), ..notice(&order, "trade-1") }).unwrap();
    }
    assert_eq!((market.reread(&order), market.exceptions()), (paid, vec![(ConflictingNotice, Open)]));
}

#[test]
fn the_wrong_amount_or_currency_is_recorded_and_the_order_can_still_be_paid() {
    let (market, order) = given_unpaid_order();
    market.send(PayCallback { amount: Money(3_999), ..notice(&order, "short") }).unwrap();
    market.send(PayCallback { currency: id("USD"), ..notice(&order, "foreign") }).unwrap();
    let unpaid = market.reread(&order);
    assert_eq!((unpaid.status, unpaid.payments.len()), (OrderStatus::AwaitingPayment, 2));
    assert_eq!(market.exceptions(), [(WrongAmount, Open); 2]);

    market.pay(&order);
    let paid = market.reread(&order);
    assert_eq!((paid.status, paid.paid), (OrderStatus::Paid, yuan(40)));
}

#[test]
fn money_for_an_expired_order_goes_back_once_and_the_next_buyer_keeps_the_unit() {
    let (market, order) = given_unpaid_order();
    market.wait(15 * MINUTE);
    market.check_out(cart(OTHER_BUYER, &[(SELLER, 1)])).unwrap();
    market.pay(&order);
    market.pay(&order);
    let late = market.reread(&order);
    assert_eq!((late.status, late.paid, late.refunded), (OrderStatus::Expired, yuan(40), yuan(40)));
    assert_eq!(market.provider().refund_calls.len(), 1);
    assert_eq!(market.stock(), available_reserved_sold(0, 1, 0));
}

#[test]
fn a_payer_id_stands_for_the_buyer_only_once_a_payment_has_named_it() {
    let (market, order) = given_unpaid_order();
    let by_payer = || market.send(PayCallback { openid: "app-ann".into(), ..notice(&order, "trade-1") });
    assert_eq!(refusal(by_payer()), "not_found");
    assert_eq!(refusal(market.writing_nothing(by_payer)), "not_found");
    assert_eq!(market.exceptions(), [(UnknownOrder, Open)]);

    market.start_payment(&order, Some("app-ann")).unwrap();
    by_payer().unwrap();
    assert_eq!(market.reread(&order).status, OrderStatus::Paid);
}

#[test]
fn an_unmatched_payments_failure_does_not_hide_the_money_of_its_later_success() {
    let (market, order) = given_unpaid_order();
    let success = PayCallback { openid: "stranger".into(), ..notice(&order, "trade-1") };
    let failure = PayCallback { succeeded: false, amount: Money::ZERO, ..success.clone() };
    assert_eq!(refusal(market.writing_nothing(|| market.send(failure))), "not_found");
    assert_eq!(refusal(market.send(success)), "not_found");
    assert_eq!(market.only_exception().amount, yuan(40));
}

#[test]
fn a_started_payment_expires_as_soon_as_the_provider_has_closed_it() {
    let (market, order) = given_started_payment();
    market.writing_nothing(|| market.wait(15 * MINUTE));
    assert_eq!(refusal(market.start_payment(&order, Some("app-ann"))), "wrong_state");
    market.provider().closing = Some(Closing::Closed);
    market.wait(SECOND);
    assert_eq!(market.reread(&order).status, OrderStatus::Expired);
}

#[test]
fn a_payment_whose_notice_was_lost_is_found_at_expiry() {
    let (market, order) = given_started_payment();
    market.provider().closing = Some(Closing::Paid(notice(&order, "trade-1")));
    market.wait(15 * MINUTE);
    assert_eq!(market.reread(&order).status, OrderStatus::Paid);
}

#[test]
fn a_silent_provider_gets_five_minutes_in_which_we_were_serving() {
    let (market, order) = given_started_payment();
    market.writing_nothing(|| {
        market.restart_after(60 * MINUTE);
        market.wait(5 * MINUTE - SECOND);
    });
    market.wait(SECOND);
    assert_eq!(market.reread(&order).status, OrderStatus::Expired);
}

#[test]
fn a_second_payment_goes_back_whole_and_is_never_the_sellers() {
    let (market, order) = given_unpaid_order();
    market.pay(&order);
    market.send(notice(&order, "trade-2")).unwrap();
    let call = market.provider().refund_calls[0].clone();
    assert_eq!((call.transaction_id.as_str(), call.cash), ("trade-2", yuan(40)));
    let payees: Vec<_> = market.bookings().into_iter().map(|booking| booking.seller_id).collect();
    assert_eq!(payees, [Some(id(SELLER)), None, None]);
    assert_eq!(market.refund(&order, units(0, 1)).unwrap().transaction_id.as_deref(), Some("trade-1"));
}

#[test]
fn a_notice_within_the_grace_period_still_pays() {
    let (market, order) = given_started_payment();
    market.wait(20 * MINUTE - SECOND);
    market.pay(&order);
    market.writing_nothing(|| market.wait(HOUR));
    assert_eq!(market.reread(&order).status, OrderStatus::Paid);
}

#[test]
fn a_booking_is_on_the_day_in_the_deployments_zone_and_never_reopens_a_day() {
    let market = given_shelves();
    market.wait_until(id("2030-11-11T23:59:59.999+08:00"));
    let order = market.purchase(&[ACME_KETTLE]);
    market.wait_until(id("2030-11-12T00:00:00+08:00"));
    market.refund(&order, amount(yuan(1))).unwrap();
    market.set_clock_back(HOUR);
    market.restart_after(SECOND);
    market.refund(&order, amount(yuan(1))).unwrap();
    let days: Vec<_> = market.bookings().iter().map(|booking| booking.day.to_string()).collect();
    assert_eq!(days, ["2030-11-11", "2030-11-12", "2030-11-12"]);
}

fn cancel(market: &Market, order: &Order) {
    market.send(CancelOrder { order_id: order.id }).unwrap();
}

#[test]
fn a_payment_is_closed_once_whether_its_order_is_cancelled_or_expires() {
    for is_cancelled in [true, false] {
        let (market, order) = given_started_payment();
        market.provider().closing = Some(Closing::Closed);
        if is_cancelled {
            cancel(&market, &order)
        } else {
            market.wait(15 * MINUTE)
        }
        market.writing_nothing(|| market.restart_after(HOUR));
        assert_eq!(market.provider().close_calls.len(), 1);
    }
}

#[test]
fn paying_closes_the_other_payments_and_asks_nothing_if_there_are_none() {
    for (other_payer, calls) in [(None, 0), (Some("app-ann"), 2)] {
        let (market, order) = given_started_payment();
        market.provider().closing = Some(Closing::Closed);
        market.start_payment(&order, other_payer).unwrap();
        market.pay(&order);
        assert_eq!(market.provider().close_calls.len(), calls);
    }
}

#[test]
fn a_payment_that_cannot_be_closed_is_listed_until_its_money_is_found_and_given_back() {
    let (market, order) = given_started_payment();
    market.wait(20 * MINUTE);
    assert_eq!(market.reread(&order).status, OrderStatus::Expired);
    assert_eq!(market.exceptions(), [(PaymentNotClosed, Open)]);

    market.provider().closing = Some(Closing::Paid(notice(&order, "trade-1")));
    market.restart_after(SECOND);
    assert_eq!(market.exceptions(), [(PaymentNotClosed, Open), (PaymentNotClosed, Resolved)]);
    assert_eq!(market.reread(&order).refunded, yuan(40));
}

#[test]
fn a_payment_that_is_rightly_still_open_is_asked_about_again_without_an_exception() {
    let (market, order) = given_started_payment();
    market.provider().closing = Some(Closing::Open);
    cancel(&market, &order);
    market.writing_nothing(|| market.wait(MINUTE));
    market.provider().closing = Some(Closing::Closed);
    market.wait(MINUTE);
    assert_eq!((market.reread(&order).has_open_payments(), market.exceptions()), (false, vec![]));
}

#[test]
fn a_payment_that_an_operator_has_closed_is_not_asked_about_again() {
    let (market, order) = given_started_payment();
    cancel(&market, &order);
    market.send(ResolveException { id: market.only_exception().id, note: None, refund: false }).unwrap();
    market.writing_nothing(|| market.restart_after(HOUR));
    assert_eq!(market.provider().close_calls.len(), 1);
}
