//! A flash order lives in its item's partition, and needs its buyer's only for strikes.

use tillroll_events::{BuyerChange, BuyerEvent, OutboxEvent};

use super::*;
use crate::buyers::ClearFlag;

/// A buyer who lives in each partition.
fn buyers_everywhere() -> [String; PARTITIONS as usize] {
    std::array::from_fn(|partition| {
        let lives_there = |name: &String| usize::from(Route::of(name).partition(PARTITIONS)) == partition;
        (0..).map(|number| format!("buyer-{number}")).find(lives_there).unwrap()
    })
}

fn records(market: &Market) -> [usize; PARTITIONS as usize] {
    std::array::from_fn(|partition| market.log(Route(partition as u16)).0.len())
}

fn messages(market: &Market) -> usize {
    market.events().iter().filter(|event| matches!(event, Event::Outbox(OutboxEvent::Sent(_)))).count()
}

#[test]
fn a_purchase_is_one_record_and_neither_paying_nor_refunding_sends_a_message() {
    let (market, item) = given_item(5);
    let messages_before = messages(&market);
    for buyer in buyers_everywhere() {
        let mut expected = records(&market);
        expected[usize::from(item.id.route().partition(PARTITIONS))] += 1;
        let order = finished(purchase(&mut market.saga(Some(key("tap", ""))), wanting(&item, &buyer, 1)));
        assert_eq!(records(&market), expected);
        let order = order.unwrap();
        market.pay(&order);
        market.refund(&order, units(0, 1)).unwrap();
    }
    assert_eq!(messages(&market), messages_before);
    assert_eq!(market.item(&item).counts, FlashCounts { refunded: 4, ..left_held_sold(1, 0, 4) });
    assert_eq!(market.stock(), Stock { available: 99, in_flash_sales: 1, ..Stock::default() });
}

#[test]
fn a_free_item_is_paid_at_once_and_can_be_refunded_before_its_hold_is_confirmed() {
    let market = given_stock(100);
    let free = NewItem { terms: ItemTerms { price: Money::ZERO, ..kettles(5).terms }, ..kettles(5) };
    let item = market.add(&market.sale(Duration::ZERO), free).unwrap();
    market.with_messages_held(|| {
        let order = market.buy(&item, BUYER, 2).unwrap();
        assert!(order.paid_at.is_some());
        market.refund(&order, units(0, 2)).unwrap();
    });
    assert_eq!(market.item(&item).counts, FlashCounts { refunded: 2, ..left_held_sold(3, 0, 2) });
    assert_eq!(market.stock(), Stock { available: 97, in_flash_sales: 3, ..Stock::default() });
}

#[test]
fn a_key_that_returns_with_another_quantity_is_refused() {
    let (market, item) = given_item(5);
    market.buy_under(key("tap", "one"), &item, 1).unwrap();
    assert_eq!(refusal(market.buy_under(key("tap", "two"), &item, 2)), "idempotency_key_reused");
}

#[test]
fn a_winners_retry_finds_its_order_in_the_archive() {
    let (market, item) = given_item(1);
    let order = market.buy_under(key("tap", ""), &item, 1).unwrap();
    market.pay(&order);
    market.wait(23 * HOUR);
    market.restart_after(SECOND);
    assert_eq!(market.buy_under(key("tap", ""), &item, 1), Ok(order.clone()));
    let mut saga = market.saga(Some(key("tap", "")));
    assert_eq!(finished(order_under_key_or(&mut saga, wanting(&item, BUYER, 1), Refusal::Busy)), Ok(order));
}

#[test]
fn a_buyer_may_have_ten_unpaid_flash_orders_with_each_seller_besides_ten_carts() {
    let market = given_shelves();
    let sale = market.sale(Duration::ZERO);
    for buyer in buyers_everywhere() {
        (0..10).for_each(|_| _ = market.order_with(&buyer, &[]).unwrap());
        assert_eq!(refusal(market.order_with(&buyer, &[])), "too_many_open_orders");
    }
    for seller in [SELLER, OTHER_SELLER] {
        let terms = ItemTerms { limit_per_buyer: 20, ..kettles(50).terms };
        let item = market.add(&sale, NewItem { seller_id: id(seller), terms, ..kettles(50) }).unwrap();
        for buyer in buyers_everywhere() {
            let orders = Vec::from_iter((0..10).map(|_| market.buy(&item, &buyer, 1).unwrap()));
            assert_eq!(refusal(market.buy(&item, &buyer, 1)), "too_many_open_orders");
            market.pay(&orders[0]);
            market.buy(&item, &buyer, 1).unwrap();
        }
    }
}

#[test]
fn strikes_add_up_across_sellers_and_the_flag_reaches_them_all() {
    let market = given_shelves();
    let sale = market.sale(Duration::ZERO);
    let items = [SELLER, OTHER_SELLER]
        .map(|seller| market.add(&sale, NewItem { seller_id: id(seller), ..kettles(50) }).unwrap());
    for buyer in buyers_everywhere() {
        for item in [&items[0], &items[1], &items[0]] {
            market.cancel(&market.buy(item, &buyer, 1).unwrap()).unwrap();
        }
        market.restart_after(SECOND);
        items.iter().for_each(|item| assert_eq!(refusal(market.buy(item, &buyer, 1)), "buyer_flagged"));
        market.send(ClearFlag { buyer_id: id(&buyer) }).unwrap();
        items.iter().for_each(|item| _ = market.buy(item, &buyer, 1).unwrap());
    }
    market.writing_nothing(|| market.restart_after(SECOND));
}

#[test]
fn a_strike_that_is_a_day_late_flags_nobody() {
    let (market, item) = given_item(5);
    market.with_messages_held(|| {
        (0..3).for_each(|_| _ = market.cancel(&market.buy(&item, BUYER, 1).unwrap()).unwrap());
        market.wait(DAY);
    });
    let is_strike =
        |event: &&Event| matches!(event, Event::Buyer(BuyerEvent { change: BuyerChange::Struck { .. }, .. }));
    assert_eq!(market.events().iter().filter(is_strike).count(), 3);
    assert_eq!(market.counts_for().flagged_until, None);
}
