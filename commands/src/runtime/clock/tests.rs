use std::time::Duration;

use tillroll_events::log::Record;
use tillroll_events::{DiscountId, Event, Order, OrderStatus, Route, RunState, Subscription, Timestamp};

use crate::offers::discounts::{DiscountTimer, GetDiscount};
use crate::orders::subscriptions::GetSubscriptions;
use crate::runtime::timers::{AnyTimer, Timers};
use crate::testing::*;
use crate::{Found, Refusal};

const YEAR: Duration = Duration::from_hours(365 * 24);

/// A monthly subscriber with coins for years of renewals.
fn given_subscriber() -> Market {
    let market = given_goods();
    market.purchase(&[MAGAZINE]);
    market.credit(yuan(1_000));
    market
}

impl Market {
    fn subscription(&self) -> Subscription {
        self.query(GetSubscriptions { buyer_id: id(BUYER) }).unwrap().remove(0)
    }

    fn order_under(&self, name: &str) -> Result<Order, Refusal> {
        let mut checkout = cart(BUYER, &[(SELLER, 1)]);
        checkout.reuse_open_order = false;
        self.check_out_under(key(name, "a kettle"), checkout).map(Found::into_inner)
    }

    fn has_moved_a_horizon(&self) -> bool {
        let mut records = (0..PARTITIONS).flat_map(|partition| self.log(Route(partition)).read().0);
        records.any(|record| match record {
            Record::Data(entry) => matches!(entry.events[..], [Event::Horizon(_), ..]),
            _ => false,
        })
    }
}

#[test]
fn a_start_a_year_ahead_that_is_put_right_leaves_everything_as_it_was() {
    for restarts in [false, true] {
        let market = given_subscriber();
        let (discount, unpaid) = (market.run(discount("30-5")), market.order_under("first").unwrap());
        let (subscription, true_time) = (market.subscription(), market.now());

        market.start_at(true_time + YEAR);
        market.wait(9 * MINUTE);
        assert_eq!(market.order_under("first").unwrap().id, unpaid.id);
        market.start_at(market.now());
        if restarts {
            market.start_at(true_time + MINUTE)
        } else {
            market.step_clock_to(true_time + MINUTE)
        }

        assert_eq!(market.subscription(), subscription);
        assert_eq!(market.reread(&unpaid).status, OrderStatus::AwaitingPayment);
        assert_eq!(market.query(GetDiscount { discount_id: discount.id }).unwrap().discount, discount);
        assert!(!market.has_moved_a_horizon());
        assert_eq!(market.order_under("second").unwrap().terms.price.total, yuan(35));
        market.wait(15 * MINUTE);
        assert_eq!(market.reread(&unpaid).status, OrderStatus::Expired);
    }
}

#[test]
fn after_real_downtime_what_was_held_back_happens_with_one_renewal_and_no_arrears() {
    let market = given_subscriber();
    let (discount, unpaid) = (market.run(discount("30-5")), market.order_under("first").unwrap());

    market.start_at(market.now() + YEAR);
    market.let_clock_settle();
    market.wait(MINUTE);

    let renewed = market.subscription();
    assert_eq!((renewed.periods_paid, market.coins()), (2, yuan(985)));
    assert_eq!(renewed.period_ends_at, id::<Timestamp>("2031-12-11T00:10:00Z"));
    assert_eq!(
        market.query(GetDiscount { discount_id: discount.id }).unwrap().discount.state,
        RunState::Ended
    );
    assert_eq!(market.reread(&unpaid).status, OrderStatus::Expired);
    assert_ne!(market.order_under("first").unwrap().id, unpaid.id);
}

#[test]
fn a_timer_that_is_cancelled_while_it_is_held_back_stays_cancelled() {
    let mut timers = Timers::default();
    let timer = || AnyTimer::Discount(DiscountTimer::End(DiscountId::first_created_at(Timestamp::MIN)));

    timers.add(Timestamp::MIN, timer());
    assert_eq!(timers.take_due(Timestamp::MAX, |_| true), None);
    timers.remove(Timestamp::MIN, timer());
    timers.release_held_back();
    assert_eq!(timers.take_due(Timestamp::MAX, |_| false), None);
}

#[test]
fn what_was_sold_a_year_ahead_gets_its_true_dates() {
    let market = given_goods();
    market.credit(yuan(1));
    let true_time = market.now();
    market.start_at(true_time + YEAR);
    market.purchase(&[MAGAZINE]);
    let unpaid = market.order_under("ahead").unwrap();

    market.step_clock_to(true_time);

    assert_eq!(market.subscription().period_ends_at, id::<Timestamp>("2030-12-11T00:00:00Z"));
    market.purchase(&[ALBUM]);
    assert_eq!(market.bookings().last().unwrap().day, id("2030-11-11"));
    market.wait(15 * MINUTE - SECOND);
    market.step_clock_to(market.now() - 5 * SECOND);
    assert_eq!(market.reread(&unpaid).status, OrderStatus::AwaitingPayment);
    market.wait(6 * SECOND);
    assert_eq!(market.reread(&unpaid).status, OrderStatus::Expired);
    market.let_clock_settle();
    market.wait(DAY);
    assert_ne!(market.order_under("ahead").unwrap().id, unpaid.id);
}

#[test]
fn a_renewal_by_a_clock_that_was_believed_costs_the_buyer_no_paid_time() {
    let market = given_subscriber();
    let true_time = market.now();
    market.start_at(true_time + YEAR);
    market.let_clock_settle();

    market.start_at(true_time + HOUR);

    let subscription = market.subscription();
    assert_eq!((subscription.periods_paid, subscription.period_ends_at), (2, id("2031-01-11T00:00:00Z")));
}

#[test]
fn orders_are_taken_after_any_wrong_clock_and_again_when_its_dates_come_round() {
    for (ahead, wrong_for) in [(YEAR, MINUTE), (YEAR, 3 * DAY), (2 * DAY, 3 * DAY)] {
        let market = given_shelves();
        let old = market.purchase(&[ACME_KETTLE]);
        let true_time = market.now();
        market.wait(ahead);
        let misdated = market.purchase(&[ACME_KETTLE]);
        market.wait(wrong_for);

        market.start_at(true_time + wrong_for);
        let first = market.purchase(&[ACME_KETTLE]);
        market.let_clock_settle();
        market.wait_until(market.now().max(true_time + ahead + SECOND));
        let second = market.purchase(&[ACME_KETTLE]);

        for order in [old, misdated, first, second] {
            assert_eq!(market.reread(&order).status, OrderStatus::Paid, "{ahead:?} for {wrong_for:?}");
        }
        assert_eq!(market.stock(), available_reserved_sold(96, 0, 4));
    }
}

#[test]
fn a_key_does_not_age_by_a_step_of_the_clock() {
    for step in [2 * DAY, 23 * HOUR] {
        let market = given_shelves();
        let first = market.order_under("key").unwrap();
        market.step_clock_to(market.now() + step);
        market.let_clock_settle();

        market.wait(23 * HOUR);
        assert_eq!(market.order_under("key").unwrap().id, first.id);
        market.wait(HOUR);
        assert_ne!(market.order_under("key").unwrap().id, first.id);
    }
}

#[test]
fn a_clock_that_is_a_year_behind_for_a_moment_takes_orders_and_keeps_their_keys() {
    let market = given_shelves();
    market.purchase(&[ACME_KETTLE]);
    market.wait(3 * DAY);
    let true_time = market.now();

    market.step_clock_to(true_time - YEAR);
    let order = market.order_under("behind").unwrap();
    market.pay(&order);
    market.step_clock_to(true_time);
    market.let_clock_settle();

    assert_eq!(market.order_under("behind").unwrap().id, order.id);
    assert!(market.bookings().is_sorted_by_key(|booking| booking.day));
}
