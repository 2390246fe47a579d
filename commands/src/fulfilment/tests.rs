use serde_json::{Value, json};
use tillroll_events::OrderStatus::{Fulfilled, Paid, Refunded};
use tillroll_events::{ExceptionKind, ExceptionStatus};

use super::suppliers::SupplierAnswer;
use super::*;
use crate::exceptions::ResolveException;
use crate::refunds::Wanted;
use crate::stock::PutProduct;
use crate::testing::*;

const TAKEN: Option<(u16, &str)> = Some((200, r#"{"order_number": "S-1", "refusal": ""}"#));
const REFUSED: Option<(u16, &str)> = Some((422, r#"{"refusal": "withdrawn"}"#));

/// The album and acme's teapot come from a supplier, which is down.
fn given_supplier() -> (Market, EndpointId) {
    let market = given_goods();
    let supplier_id = market.endpoint().id;
    for (name, price) in [(ALBUM, 20), (ACME_TEAPOT, 40)] {
        market.ask(PutProduct { supplier_id: Some(supplier_id), ..product(name, yuan(price), 0) }).unwrap();
    }
    (market, supplier_id)
}

impl Market {
    fn supplier_returns(&self, answer: Option<(u16, &'static str)>) {
        self.provider().hook_answer = answer;
        self.wait(HOUR);
    }

    /// Its status, what has been refunded of it, and how many virtual goods its buyer owns.
    fn outcome(&self, order: &Order) -> (OrderStatus, Money, usize) {
        let order = self.reread(order);
        (order.status, order.refunded, self.standing().owned.len())
    }
}

#[test]
fn an_order_is_fulfilled_once_every_unit_is_shipped_or_refunded() {
    let market = given_stock(3);
    let order = market.order(3);
    assert_eq!(refusal(market.ship(&order, 0, 1)), "wrong_state");
    market.pay(&order);
    market.ship(&order, 0, 2).unwrap();
    assert_eq!(refusal(market.ship(&order, 0, 2)), "shipment_exceeds_order");
    assert_eq!(market.reread(&order).status, Paid);
    market.refund(&order, units(0, 1)).unwrap();
    assert_eq!(market.reread(&order).status, Fulfilled);
}

#[test]
fn shipped_units_go_back_to_stock_only_when_told_to() {
    let market = given_stock(3);
    let order = market.paid(cart(BUYER, &[(SELLER, 3)]));
    market.ship(&order, 0, 2).unwrap();
    market.refund(&order, units(0, 2)).unwrap();
    assert_eq!(market.stock(), available_reserved_sold(1, 0, 2));
    market.refund(&order, Wanted { restock: Some(true), ..units(0, 1) }).unwrap();
    assert_eq!(market.stock(), available_reserved_sold(2, 0, 1));
}

#[test]
fn a_virtual_product_is_owned_once_until_it_is_refunded() {
    let market = given_goods();
    let order_album = || market.check_out(basket(BUYER, &[ALBUM], &[]));
    let order = order_album().unwrap().into_inner();
    assert_eq!(refusal(order_album()), "already_owned");
    market.pay(&order);
    assert_eq!(market.outcome(&order), (Fulfilled, yuan(0), 1));
    assert_eq!(refusal(order_album()), "already_owned");
    market.refund(&order, Wanted::default()).unwrap();
    assert_eq!(market.outcome(&order), (Refunded, yuan(20), 0));
    order_album().unwrap();
}

#[test]
fn goods_in_a_paid_and_unfulfilled_order_cannot_be_ordered_again_for_four_hours() {
    let market = given_goods();
    market.purchase(&[TOP_UP, ACME_KETTLE]);
    market.wait(4 * HOUR - SECOND);
    assert_eq!(refusal(market.check_out(basket(BUYER, &[TOP_UP], &[]))), "order_not_fulfilled");
    market.wait(SECOND);
    market.purchase(&[TOP_UP]);
    assert_eq!(market.coins(), yuan(240));
}

#[test]
fn a_supplier_gets_its_own_lines_only() {
    let (market, _) = given_supplier();
    market.purchase(&[BOLT_KETTLE, ALBUM]);
    let body: Value = serde_json::from_str(&market.provider().hook_calls[0].body).unwrap();
    let album = json!({ "line": 1, "seller_id": SELLER, "product_id": "album", "quantity": 1 });
    assert_eq!(body["data"]["lines"], json!([album]));
}

#[test]
fn a_supplier_that_is_down_is_an_exception_and_gets_the_order_under_one_id_when_it_returns() {
    let (market, supplier_id) = given_supplier();
    let order = market.purchase(&[ALBUM]);
    assert_eq!(market.outcome(&order), (Paid, yuan(0), 0));
    market.restart_after(SECOND);
    market.supplier_returns(TAKEN);
    market.writing_nothing(|| market.restart_after(DAY));

    assert_eq!(market.hook_ids(), vec![format!("{}_{supplier_id}", order.id); 3]);
    assert_eq!(market.outcome(&order), (Fulfilled, yuan(0), 1));
    let statuses = [ExceptionStatus::Open, ExceptionStatus::Resolved];
    assert_eq!(market.exceptions(), statuses.map(|status| (ExceptionKind::SupplierDown, status)));
}

#[test]
fn only_a_suppliers_explicit_word_counts() {
    let (market, _) = given_supplier();
    let order = market.purchase(&[ALBUM]);
    let unclear = [
        (200, "OK"),
        (404, "{}"),
        (200, r#"{"refusal": false}"#),
        (200, r#"{"order_number": ""}"#),
        (500, r#"{"refusal": "oops"}"#),
    ];
    for answer in unclear {
        market.supplier_returns(Some(answer));
        assert_eq!(market.outcome(&order), (Paid, yuan(0), 0), "{answer:?}");
    }
    assert_eq!(market.only_exception().attempts, 6);
}

#[test]
fn a_suppliers_refusal_refunds_its_lines_and_no_others() {
    let (market, _) = given_supplier();
    let order = market.purchase(&[ACME_KETTLE, ALBUM]);
    market.supplier_returns(REFUSED);
    assert_eq!(market.outcome(&order), (Paid, yuan(20), 0));
}

#[test]
fn a_suppliers_refusal_refunds_nothing_that_was_shipped() {
    let (market, _) = given_supplier();
    let order = market.purchase(&[ACME_TEAPOT, ACME_TEAPOT]);
    market.ship(&order, 0, 1).unwrap();
    market.supplier_returns(REFUSED);
    assert_eq!(market.outcome(&order), (Fulfilled, yuan(40), 0));
}

#[test]
fn a_refund_that_overtakes_a_suppliers_answer_leaves_nothing_to_grant_or_refund() {
    let accepted = SupplierAnswer::Accepted { order_number: "S-1".into() };
    for answer in [accepted, SupplierAnswer::Refused { reason: "withdrawn".into() }] {
        let (market, supplier_id) = given_supplier();
        let order = market.purchase(&[ALBUM]);
        market.refund(&order, Wanted::default()).unwrap();
        assert_eq!(market.only_exception().status, ExceptionStatus::Resolved);
        market.ask(RecordSupply { order_id: order.id, supplier_id, answer }).unwrap();
        market.wait(DAY);
        assert_eq!((market.outcome(&order), market.hook_ids().len()), ((Refunded, yuan(20), 0), 1));
    }
}

#[test]
fn an_operator_settles_a_silent_supplier_as_delivered_or_refunded() {
    for (refund, outcome) in [(false, (Fulfilled, yuan(0), 1)), (true, (Refunded, yuan(20), 0))] {
        let (market, _) = given_supplier();
        let order = market.purchase(&[ALBUM]);
        market.ask(ResolveException { id: market.only_exception().id, note: None, refund }).unwrap();
        market.wait(DAY);
        assert_eq!((market.outcome(&order), market.hook_ids().len()), (outcome, 1));
    }
}
