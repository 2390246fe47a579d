//! A short, correct log for tests to read, cut and spoil.
//!
//! Ann buys two flash units, pays, and is refunded. Bob holds one, the item closes, his order expires,
//! and his late payment goes back. A third id is barred, and its release overtakes its hold.

use std::sync::Arc;

use tillroll_events::log::{Entry, Position};
use tillroll_events::*;

pub const PARTITIONS: u16 = 2;
pub const CODE: &str = "open-sesame";
const SELLER: Partition = 0;
const BUYERS: Partition = 1;
const UNIT_PRICE: i64 = 700;

#[derive(Clone)]
pub struct Step {
    pub name: &'static str,
    pub partition: Partition,
    pub events: Vec<Event>,
}

/// One entry for each step, citing the one before it.
pub fn entries(steps: &[Step]) -> Vec<(Position, Entry)> {
    let (mut seqs, mut previous) = ([0; PARTITIONS as usize], None);
    let entry = |Step { name, partition, events }| {
        seqs[usize::from(partition)] += 1;
        let position = Position { partition, seq: seqs[usize::from(partition)] };
        let causes = Vec::from_iter(previous.replace(position));
        let (seq, at, actor, command) = (position.seq, at(0), Actor::Admin, Into::into(name));
        (position, Entry { epoch: 1, writer: 1, seq, at, actor, command, causes, events })
    };
    steps.iter().cloned().map(entry).collect()
}

pub fn story() -> Vec<Step> {
    use OrderChange::{Expired, Paid, RefundSucceeded, Refunded};
    use StockEvent::{Confirmed, Released, Returned};
    let step = |name, partition, events: &[Event]| Step { name, partition, events: events.to_vec() };
    let seller = || Holder::Seller(name("acme"));
    let release = |order| Event::from(Message::ReleaseHold { order_id: id(order), holder: seller() });
    let received = |number| Event::from(MailEvent::Received { from: BUYERS, number });
    let confirm = Message::ConfirmHold { order_id: id(1), holder: seller() };
    let lines = vec![Units { product_id: name("mug"), quantity: 2 }];
    let restock = Message::Restock { order_id: id(1), seller_id: name("acme"), lines };
    let tombstone = StockEvent::Tombstoned { hold_id: id::<OrderId>(3).into(), seller_id: name("acme") };
    let succeeded = |order| Box::new(Refund { status: RefundStatus::Succeeded, ..refund(order) });
    let ack = MailEvent::Acknowledged { by: SELLER, number: 3 };
    vec![
        step("add product", SELLER, &[product()]),
        step("add item", SELLER, &[item(ItemChange::Added, [5, 0, 5, 0], [5, 0, 0])]),
        step("list item", SELLER, &[item(ItemChange::Listed, [5, 0, 5, 0], [5, 0, 0])]),
        step("hold 1", SELLER, &[moved(reserved, 1, [5, 2, 3, 0], [3, 2, 0])]),
        step("place 1", BUYERS, &placed(1)),
        step("pay 1", BUYERS, &[payment(1, PaymentOutcome::Accepted), change(1, Paid), confirm.into()]),
        step("confirm 1", SELLER, &[received(1), moved(Confirmed, 1, [5, 0, 3, 2], [3, 0, 2])]),
        step("refund 1", BUYERS, &[refund_accepted(1), change(1, Refunded), restock.into()]),
        step("restock 1", SELLER, &[received(2), moved(Returned, 1, [7, 0, 3, 0], [3, 0, 2])]),
        step("return cash 1", BUYERS, &[change(1, RefundSucceeded(succeeded(1)))]),
        step("hold 2", SELLER, &[moved(reserved, 2, [7, 1, 2, 0], [2, 1, 2])]),
        step("place 2", BUYERS, &placed(2)),
        step("close item", SELLER, &[item(ItemChange::Closed, [9, 1, 0, 0], [0, 1, 2])]),
        step("expire 2", BUYERS, &[change(2, Expired), release(2)]),
        step("release 2", SELLER, &[received(3), moved(Released, 2, [10, 0, 0, 0], [0, 0, 2])]),
        step("pay 2 late", BUYERS, &[payment(2, PaymentOutcome::Surplus), refund_accepted(2), ack.into()]),
        step("return cash 2", BUYERS, &[change(2, RefundSucceeded(succeeded(2)))]),
        step("bar 3", BUYERS, &[Event::OrderBarred(id(3)), release(3)]),
        step("tombstone 3", SELLER, &[received(4), tombstone.into()]),
    ]
}

/// The story up to and including this step.
pub fn until(name: &str) -> Vec<Step> {
    let mut steps = story();
    steps.truncate(steps.iter().position(|step| step.name == name).unwrap() + 1);
    steps
}

/// Replaces text in the stored form of one step's events.
pub fn edit(mut steps: Vec<Step>, name: &str, old: &str, new: &str) -> Vec<Step> {
    let step = steps.iter_mut().find(|step| step.name == name).unwrap();
    let stored = serde_json::to_string(&step.events).unwrap();
    assert!(stored.contains(old), "{old} is not in {stored}");
    step.events = serde_json::from_str(&stored.replace(old, new)).unwrap();
    steps
}

pub fn id<T: From<Bits>>(number: u8) -> T {
    Bits::new(at(number.into()), Route(0), 0).into()
}

pub fn name<T: std::str::FromStr<Err = InvalidText>>(text: &str) -> T {
    text.parse().unwrap()
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_ms(1_900_000_000_000 + 1_000 * seconds)
}

fn buyer_and_units(order: u8) -> (BuyerId, u64) {
    if order == 1 { (name("ann"), 2) } else { (name("bob"), 1) }
}

fn cost(order: u8) -> Money {
    Money(UNIT_PRICE).times(buyer_and_units(order).1).unwrap()
}

fn stock([available, reserved, in_flash_sales, sold]: [u64; 4]) -> Stock {
    Stock { available, reserved, in_flash_sales, sold }
}

fn product() -> Event {
    Event::Stock(StockEvent::ProductAdded(Product {
        seller_id: name("acme"),
        product_id: name("mug"),
        name: "Mug".into(),
        price: Money(1_000),
        floor_price: None,
        kind: ProductKind::Physical,
        listed: true,
        stock: stock([10, 0, 0, 0]),
    }))
}

fn item(change: ItemChange, after: [u64; 4], [left, held, sold]: [u64; 3]) -> Event {
    let item = FlashItem {
        id: id(1),
        sale_id: id(1),
        seller_id: name("acme"),
        product_id: name("mug"),
        product_name: "Mug".into(),
        price: Money(UNIT_PRICE),
        shipping: Money::ZERO,
        quantity: 5,
        limit_per_buyer: 2,
        window: Window { starts_at: at(0), ends_at: at(60) },
        payment_window_seconds: None,
        code: name(CODE),
        state: if change == ItemChange::Closed { RunState::Ended } else { RunState::Active },
        sale_paused: false,
        listing_name: Some("sale_mug".into()),
        lists_at: at(0),
        listed: change == ItemChange::Listed,
        counts: FlashCounts { left, held, sold },
    };
    FlashEvent::Item { change, item: Box::new(item), stock: stock(after) }.into()
}

fn reserved(movement: Movement) -> StockEvent {
    StockEvent::Reserved { movement, deadline: at(900), request: None }
}

fn moved(
    kind: fn(Movement) -> StockEvent,
    order: u8,
    after: [u64; 4],
    [left, held, sold]: [u64; 3],
) -> Event {
    let (buyer_id, quantity) = buyer_and_units(order);
    let (counts, listed_code) = (FlashCounts { left, held, sold }, (left > 0).then(|| name(CODE)));
    Event::Stock(kind(Movement {
        hold_id: id::<OrderId>(order).into(),
        seller_id: name("acme"),
        lines: vec![MovedUnits { product_id: name("mug"), quantity, stock: stock(after) }],
        flash: Some(FlashMovement { item_id: id(1), buyer_id, counts, listed_code }),
    }))
}

fn change(order: u8, change: OrderChange) -> Event {
    OrderEvent { order_id: id(order), buyer_id: buyer_and_units(order).0, change }.into()
}

pub fn terms(order: u8) -> OrderTerms {
    let total = cost(order);
    let line = PricedLine {
        seller_id: name("acme"),
        product_id: name("mug"),
        quantity: buyer_and_units(order).1,
        unit_price: Money(UNIT_PRICE),
        discount: Money::ZERO,
        total,
        gift: false,
        shares: Vec::new(),
    };
    let price = Price {
        currency: Currency::CNY,
        subtotal: total,
        discount: Money::ZERO,
        shipping: Money::ZERO,
        total,
        coins: Money::ZERO,
        amount_due: total,
        lines: vec![line],
        shipping_by_seller: Vec::new(),
        applied: Vec::new(),
        not_applied: Vec::new(),
    };
    let (reference, flash_item_id) = (Some(format!("address-{order}")), Some(id(1)));
    OrderTerms { price, placed_at: at(0), expires_at: at(900), reference, flash_item_id, cart: None }
}

fn placed(order: u8) -> [Event; 2] {
    let reply = FirstReply::Placed(id(order));
    let receipt = Receipt { key: Digest([order; 16]), request: Digest([0; 16]), reply };
    [change(order, OrderChange::Placed(Arc::new(terms(order)))), receipt.into()]
}

fn payment(order: u8, outcome: PaymentOutcome) -> Event {
    let payment = Payment {
        provider: Provider::Sandbox,
        transaction_id: format!("trade-{order}"),
        amount: cost(order),
        currency: Currency::CNY,
        outcome,
        received_at: at(0),
    };
    change(order, OrderChange::PaymentReceived { payment, paid: cost(order) })
}

pub fn refund(order: u8) -> Refund {
    let amount = cost(order);
    let whole = Refund {
        id: id(order),
        reason: RefundReason::Requested,
        status: RefundStatus::Pending,
        amount,
        cash: amount,
        coins: Money::ZERO,
        currency: Currency::CNY,
        lines: vec![RefundedLine { line: 0, quantity: 2, amount, restocked: 2 }],
        sellers: vec![RefundedPart { seller_id: name("acme"), amount, shipping: Money::ZERO }],
        provider: Some(Provider::Sandbox),
        transaction_id: Some(format!("trade-{order}")),
        provider_refund_id: None,
        created_at: at(0),
    };
    match order {
        1 => whole,
        _ => {
            Refund { reason: RefundReason::UnwantedPayment, lines: Vec::new(), sellers: Vec::new(), ..whole }
        }
    }
}

fn refund_accepted(order: u8) -> Event {
    let (refund, amount) = (Box::new(refund(order)), cost(order));
    change(order, OrderChange::RefundAccepted { refund, paid: amount, refunded: amount })
}
