//! Which line, which seller and whose subsidy a refund comes from.

use super::*;

/// [`SELLER`]'s lines, with a platform coupon on the first product, and shipping of 10.
pub(super) fn given_subsidised(lines: &[(&str, u64)], off: Money) -> (Market, Order) {
    let market = given_goods();
    market.issue(NewCoupon { products: names(&[lines[0].0]), ..coupon(off, Some("OFF")) }).unwrap();
    let mut checkout = basket(BUYER, &[], &["OFF"]);
    checkout.cart.lines = lines.iter().map(|(product, quantity)| line(product, *quantity)).collect();
    checkout.cart.shipping.insert(id(SELLER), yuan(10));
    let order = market.paid(checkout);
    (market, order)
}

fn shipping(wanted: RefundRequest) -> RefundRequest {
    RefundRequest { shipping: Some(Shipping::AllThatIsLeft), ..wanted }
}

#[test]
fn an_amount_reverses_its_share_of_the_subsidy_and_shipping_reverses_none() {
    let (market, order) = given_subsidised(&[(ACME_KETTLE, 2)], yuan(40));
    let reversed = |wanted| market.refund(&order, wanted).unwrap().sellers[0].reversed_subsidy;
    assert_eq!(reversed(shipping(RefundRequest::default())), Some(yuan(0)));
    assert_eq!(reversed(amount(yuan(30))), Some(yuan(30)));
    assert_eq!(market.subsidy_of(SELLER), yuan(10));
}

#[test]
fn units_reverse_their_own_subsidy_and_an_amount_is_spread_over_what_lines_have_left() {
    let (market, order) = given_subsidised(&[(ACME_KETTLE, 1), (ACME_TEAPOT, 2)], yuan(30));
    market.refund(&order, units(1, 1)).unwrap();
    assert_eq!(market.subsidy_of(SELLER), yuan(30));
    market.refund(&order, amount(yuan(25))).unwrap();
    assert_eq!(market.subsidy_of(SELLER), yuan(15));
    assert_eq!(market.refund(&order, units(0, 1)).unwrap().amount, yuan(5));
    assert_eq!(market.subsidy_of(SELLER), yuan(0));
}

#[test]
fn a_unit_that_cost_nothing_keeps_its_subsidy_until_it_goes_back() {
    let (market, order) = given_subsidised(&[(ACME_KETTLE, 2), (ACME_TEAPOT, 1)], yuan(80));
    market.refund(&order, amount(yuan(39))).unwrap();
    assert_eq!(market.subsidy_of(SELLER), yuan(80));
    market.refund(&order, units(0, 1)).unwrap();
    assert_eq!(market.subsidy_of(SELLER), yuan(40));
}

#[test]
fn units_go_back_for_what_an_amount_has_left_of_them() {
    let (market, order) = given_paid(&[(SELLER, 1)], Extras::default());
    market.refund(&order, amount(yuan(4))).unwrap();
    assert_eq!(market.refund(&order, units(0, 1)).unwrap().amount, yuan(36));

    let (market, order) = given_paid(&[(SELLER, 3)], Extras::default());
    market.refund(&order, amount(yuan(20))).unwrap();
    assert_eq!(
        [1, 2].map(|count| market.refund(&order, units(0, count)).unwrap().amount),
        [3_333, 6_667].map(Money)
    );
}

#[test]
fn an_amount_beyond_the_lines_comes_off_the_shipping() {
    let (market, order) = given_paid(&[(SELLER, 1)], Extras { shipping: yuan(10), ..Extras::default() });
    assert_eq!(market.refund(&order, amount(yuan(44))).unwrap().sellers[0].shipping, yuan(4));
    assert_eq!(market.refund(&order, shipping(RefundRequest::default())).unwrap().amount, yuan(6));
    assert_eq!(market.reread(&order).status, OrderStatus::Refunded);
}

#[test]
fn shipping_goes_back_only_for_the_sellers_whose_lines_are_named() {
    let market = given_shelves();
    let mut checkout = cart(BUYER, &[(SELLER, 2), (OTHER_SELLER, 2)]);
    checkout.cart.shipping = [(id(SELLER), yuan(9)), (id(OTHER_SELLER), yuan(6))].into();
    let order = market.paid(checkout);
    let parts = |wanted| {
        let sellers = market.refund(&order, wanted).unwrap().sellers;
        Vec::from_iter(sellers.into_iter().map(|part| (part.seller_id, part.shipping)))
    };
    assert_eq!(parts(shipping(units(0, 1))), [(id(SELLER), yuan(9))]);
    let some_shipping = RefundRequest { shipping: Some(Shipping::Amount(yuan(2))), ..units(1, 1) };
    assert_eq!(parts(some_shipping), [(id(OTHER_SELLER), yuan(2))]);
    assert_eq!(parts(shipping(RefundRequest::default())), [(id(OTHER_SELLER), yuan(4))]);
}

#[test]
fn an_amount_over_many_lines_is_recorded_without_them() {
    let (market, order) = given_subsidised(&[(ACME_KETTLE, 1); 50], yuan(500));
    let before = market.events().len();
    let refund = market.refund(&order, amount(yuan(750))).unwrap();
    assert_eq!((refund.lines.len(), market.subsidy_of(SELLER)), (0, yuan(250)));
    assert!(market.events().len() - before < 10);
}
