use tillroll_events::Money;

use super::*;
use crate::Found;
use crate::catalogue::PutProduct;
use crate::testing::*;

fn one_kettle() -> Checkout {
    cart(BUYER, &[(SELLER, 1)])
}

#[test]
fn an_order_holds_the_stock_of_all_its_sellers_or_of_none() {
    let market = given_stock(2);
    assert_eq!(refusal(market.check_out(cart(BUYER, &[(SELLER, 2), (OTHER_SELLER, 3)]))), "out_of_stock");
    assert_eq!(market.stock(), available_reserved_sold(2, 0, 0));

    market.pay(&market.check_out(cart(BUYER, &[(SELLER, 2), (OTHER_SELLER, 1)])).unwrap().into_inner());
    assert_eq!(market.stock(), available_reserved_sold(0, 0, 2));
    assert_eq!(market.stock_of(OTHER_SELLER), available_reserved_sold(1, 0, 1));
}

#[test]
fn an_unknown_or_delisted_product_or_an_unexpected_total_is_refused_before_anything_is_held() {
    let market = given_stock(2);
    market.send(PutProduct { listed: Some(false), ..kettle(OTHER_SELLER, yuan(40), 0) }).unwrap();
    let refused = |checkout| refusal(market.writing_nothing(|| market.check_out(checkout)));
    assert_eq!(refused(cart(BUYER, &[(SELLER, 1), ("nobody", 1)])), "unknown_product");
    assert_eq!(refused(cart(BUYER, &[(SELLER, 1), (OTHER_SELLER, 1)])), "product_delisted");
    assert_eq!(refused(Checkout { expected_total: Some(yuan(39)), ..one_kettle() }), "price_changed");
}

#[test]
fn the_same_cart_gets_its_open_order_even_when_that_holds_the_last_units() {
    let market = given_stock(1);
    let order = market.check_out(cart(BUYER, &[(SELLER, 1), (OTHER_SELLER, 1)])).unwrap().into_inner();
    let again = market.writing_nothing(|| market.check_out(cart(BUYER, &[(OTHER_SELLER, 1), (SELLER, 1)])));
    assert_eq!(again, Ok(Found::Existing(order)));
}

#[test]
fn another_reference_or_opting_out_makes_another_order() {
    let market = given_stock(5);
    market.order(1);
    market.check_out(Checkout { reference: Some("office".into()), ..one_kettle() }).unwrap();
    market.check_out(Checkout { reuse_open_order: false, ..one_kettle() }).unwrap();
    assert_eq!(market.stock(), available_reserved_sold(2, 3, 0));
}

#[test]
fn an_open_order_keeps_its_price_when_that_rises_and_is_replaced_when_it_falls() {
    let market = given_stock(1);
    let first = market.order(1);
    market.send(kettle(SELLER, yuan(50), 0)).unwrap();
    assert_eq!(market.order(1), first);

    market.send(kettle(SELLER, yuan(30), 0)).unwrap();
    assert_eq!(market.order(1).terms.price.total, yuan(30));
    assert_eq!(market.reread(&first).status, OrderStatus::Cancelled);
}

#[test]
fn an_order_whose_payment_has_started_is_never_replaced() {
    let market = given_stock(5);
    let first = market.order(1);
    market.start_payment(&first, None).unwrap();
    market.send(kettle(SELLER, yuan(30), 0)).unwrap();
    assert_eq!(market.order(1).id, first.id);
}

#[test]
fn a_key_gets_its_first_answer_after_the_order_has_moved_on() {
    let market = given_stock(5);
    let first = market.check_out_under(key("tap", "one"), one_kettle()).unwrap();
    market.cancel(&first.clone().into_inner()).unwrap();
    market.writing_nothing(|| {
        assert_eq!(market.check_out_under(key("tap", "one"), one_kettle()), Ok(first));
        let larger = market.check_out_under(key("tap", "two"), cart(BUYER, &[(SELLER, 2)]));
        assert_eq!(refusal(larger), "idempotency_key_reused");
    });
}

#[test]
fn a_buyer_has_at_most_ten_unpaid_orders() {
    let market = given_stock(100);
    let orders: Vec<_> = (1..=10).map(|quantity| market.order(quantity)).collect();
    let eleventh = || market.check_out(cart(BUYER, &[(OTHER_SELLER, 1)]));
    assert_eq!(market.writing_nothing(eleventh), Err(Refusal::TooManyOpenOrders { limit: 10 }));
    assert_eq!(market.order(10), orders[9]);
    market.pay(&orders[0]);
    eleventh().unwrap();
}

#[test]
fn an_order_with_nothing_to_pay_is_paid_at_once() {
    let market = given_stock(5);
    market.send(kettle(SELLER, Money::ZERO, 0)).unwrap();
    assert_eq!(market.order(2).status, OrderStatus::Paid);
    assert_eq!(market.stock(), available_reserved_sold(3, 0, 2));
}

#[test]
fn an_unpaid_order_expires_after_fifteen_minutes() {
    let market = given_stock(5);
    let order = market.order(2);
    market.writing_nothing(|| market.wait(15 * MINUTE - SECOND));
    market.wait(SECOND);
    assert_eq!(market.reread(&order).status, OrderStatus::Expired);
    assert_eq!(market.stock(), available_reserved_sold(5, 0, 0));
}

#[test]
fn a_paid_order_is_neither_cancelled_nor_expired_and_its_hold_waits_for_the_news() {
    let market = given_stock(5);
    let order = market.order(2);
    market.with_messages_held(|| {
        market.pay(&order);
        market.restart_after(60 * MINUTE);
        assert_eq!(refusal(market.cancel(&order)), "wrong_state");
        assert_eq!(market.stock(), available_reserved_sold(3, 2, 0));
    });
    assert_eq!(market.stock(), available_reserved_sold(3, 0, 2));
}

#[test]
fn an_order_exists_only_for_its_buyer_and_its_sellers() {
    let market = given_stock(5);
    let order_id = market.order(1).id;
    let sees = |scope| market.query_as(scope, GetOrder { order_id }).is_ok();
    assert!(sees(Scope::Buyer(id(BUYER))) && sees(Scope::Seller(id(SELLER))));
    assert!(!sees(Scope::Buyer(id(OTHER_BUYER))) && !sees(Scope::Seller(id(OTHER_SELLER))));
}
