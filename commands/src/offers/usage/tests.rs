use tillroll_events::Discount;

use super::*;
use crate::offers::discounts::{DiscountEdit, GetDiscount, NewDiscount};
use crate::testing::*;

/// Five off a kettle.
fn given_limits(limits: Limits) -> (Market, Discount) {
    let market = given_shelves();
    let discount = market.run(NewDiscount { limits, ..discount("30-5") });
    (market, discount)
}

impl Market {
    fn pays(&self, buyer: &str) -> Money {
        self.order_with(buyer, &[]).unwrap().terms.price.total
    }

    fn tally(&self, discount: &Discount) -> Tally {
        self.query(GetDiscount { discount_id: discount.id }).unwrap().tally
    }
}

#[test]
fn unpaid_orders_use_a_discount_up_and_its_limit_can_only_be_raised() {
    let uses = |total| Limits { total: Some(total), ..Limits::default() };
    let (market, discount) = given_limits(uses(2));
    assert_eq!([BUYER; 3].map(|buyer| market.pays(buyer)), [35, 35, 40].map(yuan));
    assert_eq!(
        refusal(market.edit(&discount, DiscountEdit { limits: total_of(1), ..DiscountEdit::default() })),
        "invalid_request"
    );
    market.edit(&discount, DiscountEdit { limits: total_of(3), ..DiscountEdit::default() }).unwrap();
    assert_eq!([BUYER; 2].map(|buyer| market.pays(buyer)), [35, 40].map(yuan));
}

#[test]
fn a_limit_for_each_buyer_leaves_the_others_theirs() {
    let (market, _) = given_limits(Limits { per_buyer: Some(1), ..Limits::default() });
    assert_eq!([BUYER, BUYER, OTHER_BUYER].map(|buyer| market.pays(buyer)), [35, 40, 35].map(yuan));
}

#[test]
fn a_budget_is_never_overspent_and_gets_back_what_is_cancelled_or_expires() {
    let (market, discount) = given_limits(Limits { budget: Some(yuan(19)), ..Limits::default() });
    let [paid, cancelled, _expiring, left_out] =
        [BUYER; 4].map(|buyer| market.order_with(buyer, &[]).unwrap());
    assert_eq!(left_out.terms.price.not_applied[0].reason, OfferRefusal::BudgetSpent);
    market.pay(&paid);
    market.cancel(&cancelled).unwrap();
    assert_eq!(market.tally(&discount).spent, yuan(10));
    market.restart_after(15 * MINUTE);
    assert_eq!(market.tally(&discount), Tally { issued: 1, in_use: 1, spent: yuan(5) });
}

#[test]
fn one_order_is_one_use_however_many_sellers_it_has() {
    let market = given_shelves();
    let new = discount("30-5").at(&market.venue(60..120, &PRODUCTS));
    let discount = market.run(NewDiscount { limits: Limits { total: Some(9), ..Limits::default() }, ..new });
    market.check_out(basket(BUYER, &PRODUCTS, &[])).unwrap();
    assert_eq!(market.tally(&discount), Tally { issued: 1, in_use: 1, spent: yuan(5) });
}

#[test]
fn a_use_whose_order_never_came_is_given_back_and_cannot_be_held_again() {
    let (market, discount) = given_limits(Limits { total: Some(1), ..Limits::default() });
    let (order_id, offer_id) = (market.unused_order_id(), discount.id.into());
    let hold = HoldOffer { order_id, offer_id, buyer_id: id(BUYER), amount: yuan(5), presented: None };
    market.send(hold.clone()).unwrap();
    market.writing_nothing(|| market.send(hold.clone())).unwrap();
    assert_eq!(market.pays(OTHER_BUYER), yuan(40));
    market.wait(COMMIT_TIMEOUT);
    assert_eq!(refusal(market.send(hold)), "attempt_abandoned");
    assert_eq!(market.pays(OTHER_BUYER), yuan(35));
}

/// As a deposed owner may be, which was cut off before the discount was created.
#[test]
fn an_owner_that_has_not_heard_of_a_discount_holds_no_use_of_it() {
    let (_, discount) = given_limits(Limits { total: Some(1), ..Limits::default() });
    let deposed = given_shelves();
    let (order_id, offer_id) = (deposed.unused_order_id(), discount.id.into());
    let hold = HoldOffer { order_id, offer_id, buyer_id: id(BUYER), amount: yuan(5), presented: None };
    assert_eq!(refusal(deposed.writing_nothing(|| deposed.send(hold))), "unavailable");
}
