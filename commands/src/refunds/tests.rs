use proptest::prelude::*;
use tillroll_events::{ExceptionKind, ExceptionStatus};

use super::*;
use crate::Scope;
use crate::orders::PlaceOrder;
use crate::stock::HoldStock;
use crate::testing::*;

impl Market {
    fn refund(&self, order: &Order, wanted: Wanted) -> Result<events::Refund, Refusal> {
        self.ask(Refund { order_id: order.id, wanted })
    }
}

/// What an order was placed for, besides its kettles at 40.
#[derive(Debug, Clone, Copy, Default)]
struct Extras {
    discount_on_each_line: Money,
    shipping: Money,
    coins: Money,
}

/// A paid order out of a stock of 10 for each seller. It is placed by hand, so that its shares can be any.
fn given_paid(lines: &[(&str, u64)], extras: Extras) -> (Market, Order) {
    let (market, mut cart) = (given_stock(10), cart(BUYER, lines).cart);
    cart.shipping.insert(id(lines[0].0), extras.shipping);
    market.credit(Money(1) + extras.coins);
    let mut price = finished(crate::pricing::quote(&mut market.saga(None), &cart, None)).unwrap();
    for line in &mut price.lines {
        line.discount = extras.discount_on_each_line;
        line.total -= line.discount;
        price.discount += line.discount;
    }
    price.total -= price.discount;
    price.coins = extras.coins.min(price.total);
    price.amount_due = price.total - price.coins;

    let order_id = market.unused_order_id();
    for seller_id in price.sellers().into_iter().cloned() {
        let own = cart.lines.iter().filter(|line| line.seller_id == seller_id);
        let lines = own.map(|line| Units { product_id: id(KETTLE), quantity: line.quantity }).collect();
        market.ask(HoldStock { order_id, seller_id, lines }).unwrap();
    }
    let (buyer_id, ttl) = (cart.buyer_id, MINUTE);
    let place = PlaceOrder {
        order_id,
        buyer_id,
        price,
        ttl,
        reference: None,
        flash_item_id: None,
        cart: None,
        key: None,
    };
    let order = market.ask(place).unwrap().into_inner();
    if order.status == OrderStatus::AwaitingPayment {
        market.pay(&order);
    }
    (market, order)
}

fn units(line: usize, quantity: u64) -> Wanted {
    Wanted { lines: vec![LineUnits { line, quantity }], ..Wanted::default() }
}

fn amount(amount: Money) -> Wanted {
    Wanted { amount: Some(amount), ..Wanted::default() }
}

#[test]
fn units_go_back_at_their_frozen_shares_earliest_first() {
    let (market, order) =
        given_paid(&[(SELLER, 3)], Extras { discount_on_each_line: yuan(20), ..Extras::default() });
    let refunded = [(); 3].map(|()| market.refund(&order, units(0, 1)).unwrap().amount);
    assert_eq!(refunded, [3_333, 3_333, 3_334].map(Money));
    assert_eq!(refusal(market.refund(&order, units(0, 1))), "refund_exceeds_paid");
    assert_eq!(market.reread(&order).status, OrderStatus::Refunded);
}

#[test]
fn an_unpaid_order_has_nothing_to_refund() {
    let market = given_stock(1);
    assert_eq!(refusal(market.refund(&market.order(1), Wanted::default())), "refund_exceeds_paid");
}

#[test]
fn a_pending_refund_counts_against_what_was_paid() {
    let (market, order) = given_paid(&[(SELLER, 2)], Extras::default());
    market.provider().refunding = None;
    market.refund(&order, amount(yuan(45))).unwrap();
    assert_eq!(
        refusal(market.writing_nothing(|| market.refund(&order, amount(yuan(45))))),
        "refund_exceeds_paid"
    );
}

#[test]
fn refunded_units_go_back_to_stock_unless_told_otherwise() {
    let (market, order) = given_paid(&[(SELLER, 3)], Extras::default());
    market.refund(&order, units(0, 1)).unwrap();
    market.refund(&order, Wanted { restock: Some(false), ..units(0, 2) }).unwrap();
    assert_eq!(market.stock(), available_reserved_sold(8, 0, 2));
}

#[test]
fn a_seller_refunds_only_its_own_part() {
    let (market, order) = given_paid(&[(SELLER, 2), (OTHER_SELLER, 1)], Extras::default());
    let as_other =
        |wanted| market.ask_as(Scope::Seller(id(OTHER_SELLER)), Refund { order_id: order.id, wanted });
    assert_eq!(refusal(as_other(units(0, 1))), "invalid_request");
    assert_eq!(refusal(as_other(Wanted { seller_id: Some(id(SELLER)), ..Wanted::default() })), "forbidden");
    assert_eq!(refusal(as_other(amount(yuan(41)))), "refund_exceeds_paid");
    assert_eq!(as_other(Wanted::default()).unwrap().amount, yuan(40));
    assert_eq!(market.reread(&order).status, OrderStatus::Paid);
}

#[test]
fn an_amount_on_an_order_with_several_sellers_names_one() {
    let (market, order) = given_paid(&[(SELLER, 1), (OTHER_SELLER, 1)], Extras::default());
    assert_eq!(refusal(market.refund(&order, amount(yuan(5)))), "invalid_request");
    market.refund(&order, Wanted { seller_id: Some(id(SELLER)), ..amount(yuan(5)) }).unwrap();
}

#[test]
fn a_refund_is_sent_under_one_id_until_the_provider_answers_and_then_no_more() {
    let (market, order) = given_paid(&[(SELLER, 1)], Extras::default());
    let success = market.provider().refunding.take();
    let refund = market.refund(&order, Wanted::default()).unwrap();
    market.wait(SECOND);
    market.provider().refunding = success;
    market.restart_after(SECOND);
    market.wait(MINUTE);

    let sent: Vec<_> = market.provider().refund_calls.iter().map(|call| call.refund_id).collect();
    assert_eq!(sent, [refund.id; 3]);
    assert_eq!(market.reread(&order).refunds[0].provider_refund_id.as_deref(), Some("back-1"));
}

#[test]
fn a_refund_that_the_provider_refuses_stays_owed_and_restocks_once() {
    let (market, order) = given_paid(&[(SELLER, 1)], Extras::default());
    let success = market.provider().refunding.replace(RefundResult::Refused { reason: "frozen".into() });
    let refund_id = market.refund(&order, units(0, 1)).unwrap().id;
    assert_eq!(market.reread(&order).refunds[0].status, RefundStatus::Failed);
    assert_eq!(refusal(market.refund(&order, units(0, 1))), "refund_exceeds_paid");

    market.ask(RecordRefundResult { order_id: order.id, refund_id, result: success.unwrap() }).unwrap();
    let statuses = [ExceptionStatus::Open, ExceptionStatus::Resolved];
    assert_eq!(market.exceptions(), statuses.map(|status| (ExceptionKind::RefundFailed, status)));
    assert_eq!(market.stock(), available_reserved_sold(10, 0, 0));
}

fn any_seller() -> impl Strategy<Value = &'static str> {
    prop_oneof![Just(SELLER), Just(OTHER_SELLER)]
}

prop_compose! {
    fn any_extras()(discount in 0..=4_000i64, shipping in 0..900i64, coins in prop::option::of(0..9_000i64)) -> Extras {
        Extras { discount_on_each_line: Money(discount), shipping: Money(shipping), coins: Money(coins.unwrap_or(0)) }
    }
}

prop_compose! {
    fn any_wish()(
        lines in prop::collection::vec((0..3usize, 1..=2u64), 0..=2),
        shipping in prop::option::weighted(0.3, prop::option::of(1..500i64)),
        amount in prop::option::weighted(0.4, 1..5_000i64),
        seller in prop::option::of(any_seller()),
    ) -> Wanted {
        Wanted {
            lines: lines.into_iter().map(|(line, quantity)| LineUnits { line, quantity }).collect(),
            shipping: shipping.map(|part| part.map(Money).map_or(Shipping::AllThatIsLeft, Shipping::Amount)),
            amount: amount.map(Money),
            seller_id: seller.map(id),
            restock: None,
        }
    }
}

proptest! {
    #[test]
    fn any_sequence_of_partial_refunds_returns_exactly_what_was_paid(
        lines in prop::collection::vec((any_seller(), 1..=3u64), 1..=3),
        extras in any_extras(),
        wishes in prop::collection::vec(any_wish(), 0..12),
    ) {
        let (market, order) = given_paid(&lines, extras);
        let then_the_rest = wishes.into_iter().chain([Wanted::default()]);
        let refunds: Vec<_> = then_the_rest.filter_map(|wanted| market.refund(&order, wanted).ok()).collect();

        let price = &order.terms.price;
        let cash: Money = market.provider().refund_calls.iter().map(|call| call.cash).sum();
        let coins: Money = refunds.iter().map(|refund| refund.coins).sum();
        prop_assert_eq!((cash, coins), (price.amount_due, price.coins));
        prop_assert!(refunds.iter().all(|refund| refund.cash.min(refund.coins) >= Money::ZERO));
        prop_assert_eq!(market.reread(&order).status, OrderStatus::Refunded);
        for seller in [SELLER, OTHER_SELLER] {
            prop_assert_eq!(market.stock_of(seller), available_reserved_sold(10, 0, 0));
        }
    }
}
