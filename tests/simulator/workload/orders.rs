//! Carts and their orders.

use tillroll_commands::Found;
use tillroll_commands::offers::pricing::{Cart, CartLine};
use tillroll_commands::orders::{self, CancelOrder, Checkout, GetOrder, OrderPreview};
use tillroll_events::{
    Event, FirstReply, Money, OfferId, OfferRefusal, Order, OrderChange, OrderEvent, Price,
};

use super::coupons::UsableCoupon;
use super::{Attempt, Counters, IN_USE, INTANGIBLES, Outcome, PRODUCTS, PUBLISHERS, Reader, SELLERS};

operations! {
    34 => check_out,
    8 => buy_an_intangible,
    5 => check_out_an_earlier_cart,
    5 => cancel_order,
}

async fn check_out(attempt: &Attempt) -> Outcome {
    let line = |_| CartLine {
        seller_id: attempt.seller(),
        product_id: attempt.product(),
        quantity: attempt.quantity(),
    };
    let mut lines: Vec<_> = (0..attempt.rng.in_range(1..=3)).map(line).collect();
    if attempt.rng.one_in(5) {
        lines.push(intangible(attempt, attempt.rng.pick(&INTANGIBLES).0));
    }
    let shipping = [(lines[0].seller_id.clone(), Money(attempt.rng.pick(&[0, 700, 700])))].into();
    let usable = attempt.pick_known::<UsableCoupon>().ok().filter(|_| attempt.rng.one_in(2));
    let (coupon, holder) = usable.map(|usable| (usable.typed, usable.holder)).unzip();
    let second =
        attempt.pick_known::<UsableCoupon>().ok().filter(|_| coupon.is_some() && attempt.rng.one_in(4));
    let coupons = coupon.into_iter().chain(second.map(|usable| usable.typed)).collect();
    let buyer_id = holder.flatten().unwrap_or_else(|| attempt.buyer());
    let coins = Money(attempt.rng.pick(&[0, 0, 0, 150, 401]));
    let (segments, best_coupons) = (attempt.segments(), attempt.rng.one_in(4));
    place(attempt, Cart { buyer_id: Some(buyer_id), lines, coupons, shipping, coins, segments, best_coupons })
        .await
}

fn intangible(attempt: &Attempt, name: &str) -> CartLine {
    let seller_id = attempt.rng.pick(&PUBLISHERS).parse().unwrap();
    CartLine { seller_id, product_id: name.parse().unwrap(), quantity: 1 }
}

async fn buy_an_intangible(attempt: &Attempt) -> Outcome {
    buy_one(attempt, attempt.rng.pick(&["ebook", "top-up", "top-up"])).await
}

pub async fn buy_one(attempt: &Attempt, name: &str) -> Outcome {
    let (buyer_id, lines) = (attempt.buyer(), vec![intangible(attempt, name)]);
    let coins = Money(attempt.rng.pick(&[0, 0, 1_000]));
    place(attempt, Cart { buyer_id: Some(buyer_id), lines, coins, ..Cart::default() }).await
}

async fn check_out_an_earlier_cart(attempt: &Attempt) -> Outcome {
    place(attempt, attempt.pick_known()?).await
}

async fn place(attempt: &Attempt, cart: Cart) -> Outcome {
    attempt.remember(cart.clone());
    let names_no_coupon = cart.coupons.is_empty();
    let has_fee = cart.shipping.values().any(|fee| !fee.is_zero());
    let reuse_open_order = !attempt.rng.one_in(5);
    let mut checkout = Checkout { cart, expected_total: None, reuse_open_order, reference: None };
    let quote = if attempt.rng.one_in(4) { quote(attempt, &checkout).await } else { None };
    checkout.expected_total = quote.as_ref().map(|quote| quote.price.total);
    let found = orders::checkout(&mut attempt.saga(), checkout).await?;
    if let Some(quote) = quote.filter(|quote| quote.open_order_id == Some(found.inner().id)) {
        assert_eq!(quote.price, *found.inner().terms.price, "a quote is its open order's price");
    }
    let receipt = match &found {
        Found::New(order) => FirstReply::Placed(order.id),
        Found::Existing(order) => FirstReply::Reused(order.id),
    };
    attempt.count("order: reused", matches!(found, Found::Existing(_)));
    attempt.count("order: shipped free by a rule", has_fee && found.inner().terms.price.shipping.is_zero());
    for offer in &found.inner().terms.price.applied {
        attempt.count(
            "order: with a coupon that was chosen for it",
            names_no_coupon && offer.id.coupon().is_some(),
        );
        match offer.id {
            OfferId::Discount(discount_id) => attempt.remember_in(IN_USE, discount_id),
            OfferId::Coupon(coupon_id) => attempt.remember_in(IN_USE, coupon_id),
            OfferId::PriceList(_) => {}
        }
    }
    attempt.remember(found.into_inner());
    Ok(receipt)
}

async fn quote(attempt: &Attempt, checkout: &Checkout) -> Option<OrderPreview> {
    let quote = orders::preview(&mut attempt.saga(), checkout, None).await.ok()?;
    attempt.count("quote: of an open order", quote.open_order_id.is_some());
    attempt.count("quote: foresaw a refusal", !quote.refusals.is_empty());
    Some(quote)
}

pub fn a_cart_for_each_seller(buyer: &str) -> [Checkout; SELLERS.len()] {
    SELLERS.map(|seller| {
        let (seller_id, product_id) = (seller.parse().unwrap(), PRODUCTS[0].parse().unwrap());
        let (buyer_id, lines) = (
            format!("{buyer}-{seller}").parse().unwrap(),
            vec![CartLine { seller_id, product_id, quantity: 1 }],
        );
        let cart = Cart { buyer_id: Some(buyer_id), lines, ..Cart::default() };
        Checkout { cart, expected_total: None, reuse_open_order: false, reference: None }
    })
}

async fn cancel_order(attempt: &Attempt) -> Outcome {
    attempt.send(CancelOrder { order_id: attempt.pick_known::<Order>()?.id }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Order(OrderEvent { order_id, change: OrderChange::Placed(_), .. }) = event {
        reader.query(GetOrder { order_id: *order_id }).await;
    }
}

pub fn count_event(counters: &Counters, event: &Event) {
    counters.count("order: aborted", matches!(event, Event::OrderAborted(_)));
    let Event::Order(OrderEvent { change, .. }) = event else { return };
    let has_gift =
        matches!(change, OrderChange::Placed(terms) if terms.price.lines.iter().any(|line| line.gift));
    counters.count("order: with a gift", has_gift);
    let is_floored = matches!(change, OrderChange::Placed(terms) if terms.price.applied.iter().any(|offer| !offer.withheld.is_zero()));
    counters.count("order: an offer was cut short by a floor", is_floored);
    if let OrderChange::Placed(terms) = change {
        count_price(counters, &terms.price);
    }
    counters.count("order: paid", matches!(change, OrderChange::Paid { .. }));
    counters.count("order: cancelled", *change == OrderChange::Cancelled);
    counters.count("order: expired", *change == OrderChange::Expired);
}

fn count_price(counters: &Counters, price: &Price) {
    for line in &price.lines {
        counters.count("order: at a sale price", line.sale_price() < line.unit_price);
        let discounts = line.shares.iter().filter_map(|share| share.offer_id.discount());
        counters.count("order: a line in two layers", discounts.count() > 1);
    }
    counters
        .count("order: with a multi-buy", price.applied.iter().any(|offer| !offer.grouped_units.is_empty()));
    for offer in &price.not_applied {
        counters.count("order: an offer was outranked", offer.reason == OfferRefusal::Outranked);
        counters.count("order: an offer was for other segments", offer.reason == OfferRefusal::NotInAudience);
    }
    for shipping in &price.shipping_by_seller {
        counters.count("order: short of free shipping", shipping.short_by > Some(Money::ZERO));
    }
}
