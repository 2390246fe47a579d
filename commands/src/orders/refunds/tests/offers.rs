//! What refunds give back to discounts and coupons.

use tillroll_events::{Limits, Tally};

use super::*;
use crate::offers::coupons::ClaimCoupon;
use crate::offers::discounts::NewDiscount;

fn once_with(budget: Money, new: NewDiscount) -> NewDiscount {
    NewDiscount { limits: Limits { budget: Some(budget), total: None, per_buyer: Some(1) }, ..new }
}

fn used(spent: Money) -> Tally {
    Tally { issued: 1, in_use: 1, spent }
}

#[test]
fn a_part_refund_gives_its_share_to_the_budget_and_a_full_one_the_use_too() {
    let market = given_shelves();
    let discount = market.run(once_with(yuan(20), discount("80-20")));
    let order = market.paid(cart(BUYER, &[(SELLER, 2)]));
    market.refund(&order, units(0, 1)).unwrap();
    assert_eq!(market.tally_of(discount.id), used(yuan(10)));
    market.refund(&order, amount(yuan(15))).unwrap();
    assert_eq!(market.tally_of(discount.id), used(yuan(5)));
    market.refund(&order, RefundRequest::default()).unwrap();
    assert_eq!(market.tally_of(discount.id), Tally::default());
    assert_eq!(market.paid(cart(BUYER, &[(SELLER, 2)])).terms.price.total, yuan(60));
}

#[test]
fn a_use_comes_back_long_after_its_order_was_archived() {
    let market = given_shelves();
    let discount = market.run(once_with(yuan(20), discount("80-20")));
    let order = market.paid(cart(BUYER, &[(SELLER, 2)]));
    for left in [used(yuan(10)), Tally::default()] {
        market.restart_after(30 * DAY);
        market.refund(&order, units(0, 1)).unwrap();
        assert_eq!(market.tally_of(discount.id), left);
    }
}

#[test]
fn a_use_stays_while_the_buyer_keeps_its_gift() {
    let market = given_shelves();
    let new = discount("30-5").listing(&["kettle"]).giving("30-5", &["teapot"]);
    let discount = market.run(once_with(yuan(20), new));
    let order = market.purchase(&[ACME_KETTLE, ACME_TEAPOT]);
    market.refund(&order, units(0, 1)).unwrap();
    assert_eq!(market.tally_of(discount.id), used(yuan(0)));
    market.refund(&order, units(2, 1)).unwrap();
    assert_eq!(market.tally_of(discount.id), Tally::default());
}

#[test]
fn a_sellers_coupon_returns_with_its_part_and_the_platforms_with_the_last() {
    let market = given_shelves();
    let sellers = market.issue(NewCoupon { seller_id: Some(id(SELLER)), ..coupon(yuan(10), None) }).unwrap();
    let platforms = market.issue(coupon(yuan(7), Some("ALL"))).unwrap();
    market.send(ClaimCoupon { coupon_id: sellers.id, buyer_id: id(BUYER), segments: [].into() }).unwrap();
    let order = market.paid(basket(BUYER, &[ACME_KETTLE, BOLT_KETTLE], &[&sellers.id.to_string(), "ALL"]));

    market.refund(&order, RefundRequest { seller_id: Some(id(SELLER)), ..RefundRequest::default() }).unwrap();
    let in_pocket = Tally { issued: 1, ..Tally::default() };
    assert_eq!([sellers.id, platforms.id].map(|id| market.tally_of(id)), [in_pocket, used(yuan(4))]);
    market.refund(&order, RefundRequest::default()).unwrap();
    assert_eq!([sellers.id, platforms.id].map(|id| market.tally_of(id)), [in_pocket, Tally::default()]);
}
