use super::*;
use crate::testing::*;

impl Market {
    fn let_orders_expire(&self, count: usize) {
        (0..count).for_each(|_| _ = self.order_with(BUYER, &[]).unwrap());
        self.wait(15 * MINUTE);
    }
}

#[test]
fn three_expired_orders_flag_a_buyer_for_a_day() {
    let market = given_shelves();
    market.let_orders_expire(2);
    assert_eq!(market.counts_for().flagged_until, None);
    market.let_orders_expire(1);
    assert_eq!(market.counts_for().flagged_until, Some(market.now() + DAY));
    market.purchase(&[ACME_KETTLE]);
    market.wait(DAY);
    assert_eq!(market.counts_for().flagged_until, None);
}

#[test]
fn orders_that_expired_a_day_ago_and_cancelled_carts_do_not_count() {
    let market = given_shelves();
    market.let_orders_expire(2);
    market.wait(DAY - 15 * MINUTE);
    market.let_orders_expire(2);
    market.cancel(&market.order(1)).unwrap();
    assert_eq!(market.counts_for().flagged_until, None);
}

#[test]
fn a_cleared_buyer_starts_afresh() {
    let market = given_shelves();
    market.let_orders_expire(5);
    market.send(ClearFlag { buyer_id: id(BUYER) }).unwrap();
    market.let_orders_expire(2);
    assert_eq!(market.counts_for().flagged_until, None);
}
