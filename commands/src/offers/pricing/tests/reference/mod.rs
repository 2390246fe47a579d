//! The engine beside a naive pricer, on random shops. `PROPTEST_CASES` sets how many shops each test tries.

mod engine;
mod pricer;
mod shop;
mod strategies;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{TestRunner, contextualize_config};
use tillroll_events::{Booking, BookingKind, Money, OfferCosts, OfferRefusal, Price, ProductKind, Share};

use self::engine::{Engine, key_of, parsed, product_of, seller_id, typed};
use self::pricer::{Bill, Shares};
use self::shop::*;
use self::strategies::{cart, segments, shop, shop_of_many_coupons, shuffle, shuffled};
use crate::offers::pricing::{Shopper, listings};
use crate::orders::refunds::RefundRequest;
use crate::testing::{BUYER, finished, id, units};

/// Up to this many usable coupons, the engine promises the lowest total.
const EXHAUSTIVE_COUPONS: usize = 12;

type Cases = BTreeSet<&'static str>;

/// Runs the check on random inputs. It fails too if no input reached one of the `expected` cases.
#[track_caller]
fn check_reaching<S: Strategy>(
    inputs: u32,
    strategy: S,
    expected: &[&str],
    check: impl Fn(S::Value) -> Cases,
) {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(inputs) };
    let reached = RefCell::new(BTreeMap::<&str, u32>::new());
    let outcome = TestRunner::new(contextualize_config(config)).run(&strategy, |input| {
        check(input).into_iter().for_each(|case| *reached.borrow_mut().entry(case).or_default() += 1);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let reached = reached.into_inner();
    println!("{reached:#?}");
    let missed = Vec::from_iter(expected.iter().filter(|case| !reached.contains_key(**case)));
    assert!(missed.is_empty(), "no input reached {missed:?}");
}

fn those_that_hold<const N: usize>(cases: [(&'static str, bool); N]) -> Cases {
    cases.into_iter().filter_map(|(case, holds)| holds.then_some(case)).collect()
}

fn assert_adds_up(shop: &Shop, price: &Price) {
    for line in &price.lines {
        let (product, quantity) = (&shop.products[product_of(line)], line.quantity as i64);
        assert_eq!(line.unit_price.0, product.price);
        assert_eq!(line.discount, line.shares.iter().map(|share| share.amount).sum());
        assert_eq!(line.total.0, product.price * quantity - line.discount.0);
        assert!(line.total.0 >= product.floor * quantity, "a unit is below its floor: {line:?}");
        let is_sound = |share: &Share| (Money::ZERO..=share.amount).contains(&share.platform_funded);
        assert!(line.shares.iter().all(is_sound), "a subsidy exceeds its share: {line:?}");
    }
    for offer in &price.applied {
        let own =
            || price.lines.iter().flat_map(|line| &line.shares).filter(|share| share.offer_id == offer.id);
        assert_eq!(offer.amount, own().map(|share| share.amount).sum());
        assert_eq!(offer.platform_funded, own().map(|share| share.platform_funded).sum());
    }
    assert_eq!(price.discount, price.applied.iter().map(|offer| offer.amount).sum());
    assert_eq!(price.discount, price.lines.iter().map(|line| line.discount).sum());
    assert_eq!(price.total, price.lines.iter().map(|line| line.total).sum::<Money>() + price.shipping);
    assert_eq!(price.total, price.subtotal - price.discount + price.shipping);
    assert_eq!(price.amount_due, price.total - price.coins);
}

/// Several sets of coupons can give the lowest total, so the shares are compared for the set that the engine chose.
fn assert_agrees(engine: &Engine, cart: &Cart, price: &Price) -> Cases {
    assert_adds_up(&engine.shop, price);
    let before_coupons = Bill::before_coupons(&engine.shop, cart);
    let (shares, bills) = (engine.shares(price), before_coupons.with_each_set_of_coupons());
    let coupon =
        |(offer, _): &(Offer, usize)| if let Offer::Coupon(index) = offer { Some(*index) } else { None };
    let chosen = BTreeSet::from_iter(shares.keys().filter_map(coupon));
    let bill = bills.get(&chosen).unwrap_or(&before_coupons);
    assert_eq!(shares, bill.shares, "the engine's shares are on the left");
    assert_eq!((price.total.0, price.coins.0), (bill.total(), cart.coins.min(bill.total())));
    for seller in 0..SELLERS.len() {
        assert_eq!(price.shipping_of(&seller_id(seller)).0, bill.shipping_of(seller));
    }
    let outranked = price.not_applied.iter().filter(|refused| refused.reason == OfferRefusal::Outranked);
    let outranked = outranked.map(|refused| engine.offers[&refused.id.unwrap()]);
    assert_eq!(
        BTreeSet::from_iter(outranked.filter(|offer| matches!(offer, Offer::Discount(_)))),
        bill.outranked
    );

    let usable = before_coupons.usable_coupons().len();
    let mut cases = assert_chose_well(&engine.shop, usable, &chosen, &bills);
    cases.extend(&bill.cases);
    cases.extend(bill.shares.keys().flat_map(|(offer, _)| kinds_of(&engine.shop, *offer)));
    let discounts_on =
        |product| shares.keys().filter(move |key| matches!(key.0, Offer::Discount(_)) && key.1 == product);
    cases.extend(those_that_hold([
        ("an outranked discount", !bill.outranked.is_empty()),
        (
            "three layers on one product",
            (0..CATALOGUE.len()).any(|product| discounts_on(product).count() >= 3),
        ),
        ("free shipping lost to reductions", bill.shipping() > bill.shipping_at_sale_prices()),
        ("a reduced top-up", shares.keys().any(|(_, product)| kind_of(*product) == ProductKind::Coins)),
        ("a split line", cart.quantities().len() < cart.lines.len()),
        ("a claimed coupon that was not named", !chosen.is_disjoint(&cart.unnamed)),
        (
            "another audience",
            price.not_applied.iter().any(|refused| refused.reason == OfferRefusal::NotInAudience),
        ),
    ]));
    cases
}

fn assert_chose_well(
    shop: &Shop,
    usable: usize,
    chosen: &BTreeSet<usize>,
    bills: &BTreeMap<BTreeSet<usize>, Bill>,
) -> Cases {
    let (total, is_exhaustive) = (bills[chosen].total(), usable <= EXHAUSTIVE_COUPONS);
    let mut cases = those_that_hold([
        ("exactly 12 usable coupons", usable == EXHAUSTIVE_COUPONS),
        ("over 12 usable coupons", !is_exhaustive),
        ("three coupons together", chosen.len() >= 3),
    ]);
    for (other, bill) in bills.iter().filter(|(other, _)| is_exhaustive || other.len() <= 1) {
        assert!(
            total <= bill.total(),
            "coupons {chosen:?} give {total}, but {other:?} give {}",
            bill.total()
        );
        let (spent, spared) = (Vec::from_iter(chosen - other), Vec::from_iter(other - chosen));
        // Two coupons are equally good if they take the same amount off in the same step, for the same total.
        let worth = |bill: &Bill, coupon: usize| {
            let is_last = shop.coupons[coupon].reach.owner == Owner::Platform;
            (is_last, bill.amount_of(Offer::Coupon(coupon)), bill.shipping(), bill.total())
        };
        if let (true, [spent], [spared]) = (is_exhaustive, &spent[..], &spared[..])
            && worth(&bills[chosen], *spent) == worth(bill, *spared)
        {
            let is_first = shop.coupons[*spent].ends_at <= shop.coupons[*spared].ends_at;
            assert!(is_first, "coupon {spared} is as good as {spent}, and ends first");
            cases.insert("two equally good coupons");
        }
        if bill.total() - bill.shipping() < total - bills[chosen].shipping() {
            cases.insert("a coupon spared to keep free shipping");
        }
    }
    cases
}

fn kinds_of(shop: &Shop, offer: Offer) -> Cases {
    let (kind, reach) = match offer {
        Offer::PriceList(index) => ("price list", &shop.price_lists[index].reach),
        Offer::Discount(index) => {
            (typed(&shop.discounts[index].rule).0.as_str(), &shop.discounts[index].reach)
        }
        Offer::Coupon(index) => ("coupon", &shop.coupons[index].reach),
    };
    let owner = match (offer, reach.owner) {
        (Offer::Coupon(_), Owner::Seller(_)) => "a seller's coupon",
        (Offer::Coupon(_), Owner::Venue(_)) => "a venue's coupon",
        (Offer::Coupon(_), Owner::Platform) => "the platform's coupon",
        (_, Owner::Seller(_)) => "a store range",
        (_, Owner::Venue(_)) => "a venue range",
        (_, Owner::Platform) => "the platform range",
    };
    those_that_hold([
        (kind, true),
        (owner, true),
        ("a list of products", !reach.listed.is_empty()),
        ("a match", reach.matching != Matching::default()),
        ("a segment", !reach.segments.is_empty()),
    ])
}

#[test]
fn a_quote_equals_the_reference_and_adds_up_within_the_floors() {
    let expected = [
        "price list",
        "spend_save",
        "every_spend_save",
        "spend_percent",
        "quantity_percent",
        "buy_get",
        "nth_percent",
        "quantity_price",
        "a store range",
        "a venue range",
        "the platform range",
        "a seller's coupon",
        "a venue's coupon",
        "the platform's coupon",
        "a list of products",
        "a match",
        "a segment",
        "another audience",
        "rival price lists",
        "a sale price stopped by a floor",
        "an outranked discount",
        "a discount on the lines that a rival left",
        "three layers on one product",
        "a budget that is too small",
        "a multi-buy with units left over",
        "a multi-buy of units that cost fractions of a cent",
        "a seller's discount past the cap",
        "an amount shared by sale prices",
        "a floor's excess moved",
        "a reduction withheld by floors",
        "a shared subsidy worked out again",
        "a threshold that only item prices reach",
        "free shipping lost to reductions",
        "a reduced top-up",
        "a split line",
    ];
    check_reaching(256, (shop(), vec(cart(), 1..=8)), &expected, |(shop, carts)| {
        let engine = Engine::open(&shop);
        carts.iter().flat_map(|cart| assert_agrees(&engine, cart, &engine.quote(cart))).collect()
    });
}

#[test]
fn the_best_coupons_are_those_of_brute_force_up_to_twelve_and_then_beat_any_single_one() {
    let expected = [
        "exactly 12 usable coupons",
        "over 12 usable coupons",
        "three coupons together",
        "two equally good coupons",
        "a claimed coupon that was not named",
        "a coupon spared to keep free shipping",
    ];
    check_reaching(64, (shop_of_many_coupons(), vec(cart(), 1..=8)), &expected, |(mut shop, carts)| {
        // The first cart only just earns free shipping, so a coupon may cost more than it saves.
        let left = Bill::before_coupons(&shop, &carts[0]).left;
        for (seller, rule) in shop.shipping.iter_mut().enumerate().filter(|(_, rule)| rule.is_some()) {
            let goods =
                left.iter().filter(|(product, _)| seller_of(**product) == seller).map(|(_, cost)| cost);
            *rule = Some(Shipping { fee: 2_500, free_over: Some(goods.sum::<i64>().max(1)) });
        }
        let engine = Engine::open(&shop);
        let carts = carts.into_iter().map(|cart| Cart { best_coupons: true, ..cart });
        carts.flat_map(|cart| assert_agrees(&engine, &cart, &engine.quote(&cart))).collect()
    });
}

#[test]
fn neither_the_order_of_lines_and_coupons_nor_splitting_a_line_moves_a_cent() {
    let expected = ["a multi-buy with units left over", "a floor's excess moved", "over 12 usable coupons"];
    let shop = prop_oneof![3 => shop(), 1 => shop_of_many_coupons()];
    check_reaching(96, (shop, vec(cart(), 1..=3), shuffle()), &expected, |(shop, carts, keys)| {
        let (engine, mut cases) = (Engine::open(&shop), Cases::new());
        for cart in carts {
            let price = engine.quote(&cart);
            let single_units =
                cart.lines.iter().flat_map(|&(product, units)| vec![(product, 1); units as usize]);
            for lines in [cart.lines.clone(), cart.quantities().into_iter().collect(), single_units.collect()]
            {
                let mut checkout = engine.checkout(&Cart { lines: shuffled(lines, &keys), ..cart.clone() });
                checkout.cart.coupons = shuffled(checkout.cart.coupons, &keys);
                let other = engine.market.quote(&checkout, None);
                assert_adds_up(&engine.shop, &other);
                assert_eq!((other.total, engine.shares(&other)), (price.total, engine.shares(&price)));
            }
            cases.extend(assert_agrees(&engine, &cart, &price));
        }
        cases
    });
}

#[test]
fn a_listing_shows_the_quote_for_one_unit_with_the_best_coupons() {
    let expected = ["price list", "the platform range", "a segment", "a claimed coupon that was not named"];
    check_reaching(64, (shop(), segments()), &expected, |(shop, segments)| {
        let (engine, mut cases) = (Engine::open(&shop), Cases::new());
        let products = Vec::from_iter((0..CATALOGUE.len()).map(key_of));
        let shopper = Shopper { buyer_id: Some(id(BUYER)), segments: parsed(&segments) };
        let found = finished(listings(&mut engine.market.saga(None), &products, shopper)).unwrap().found;
        assert_eq!(found.len(), products.len());
        for (product, listing) in found.into_iter().enumerate() {
            let (lines, unnamed) = (vec![(product, 1)], (0..engine.shop.coupons.len()).collect());
            let cart =
                Cart { lines, segments: segments.clone(), unnamed, best_coupons: true, ..Cart::default() };
            let (listed, quoted) = (listing.quote.unwrap(), engine.quote(&cart));
            assert_eq!((listed.total, &listed.lines), (quoted.total, &quoted.lines));
            cases.extend(assert_agrees(&engine, &cart, &quoted));
        }
        cases
    });
}

/// What the seller and the platform each bear, of discounts and of coupons.
fn costs_of(shares: &Shares) -> [i64; 4] {
    let mut costs = [0; 4];
    for ((offer, _), (amount, subsidy)) in shares {
        let kind = usize::from(matches!(offer, Offer::Coupon(_)));
        costs[kind] += amount - subsidy;
        costs[2 + kind] += subsidy;
    }
    costs
}

/// The sums of the bookings' costs, as in [`costs_of`], and then of their cash, coins and shipping.
fn booked<'a>(bookings: impl Iterator<Item = &'a Booking>) -> [i64; 7] {
    bookings.fold([0; 7], |sums, &Booking { cash, coins, shipping, offers, .. }| {
        let OfferCosts { seller_discounts, seller_coupons, platform_discounts, platform_coupons } = offers;
        let amounts =
            [seller_discounts, seller_coupons, platform_discounts, platform_coupons, cash, coins, shipping];
        assert!(amounts.iter().all(|amount| amount.0 >= 0), "{amounts:?}");
        std::array::from_fn(|index| sums[index] + amounts[index].0)
    })
}

#[test]
fn an_order_costs_its_quote_and_refunding_it_unit_by_unit_reverses_everything() {
    let expected = [
        "price list",
        "a floor's excess moved",
        "a venue's coupon",
        "a split line",
        "a counted discount",
        "coins",
    ];
    check_reaching(96, (shop(), cart(), shuffle()), &expected, |(shop, mut cart, keys)| {
        let engine = Engine::open(&shop);
        // An order that names another audience's coupon is refused.
        let coupons = engine.shop.coupons.iter().enumerate();
        let barred = Vec::from_iter(coupons.filter(|(_, coupon)| !coupon.reach.admits(&cart)));
        cart.unnamed.extend(barred.into_iter().map(|(index, _)| index));
        let (market, price) = (&engine.market, engine.quote(&cart));
        let mut cases = assert_agrees(&engine, &cart, &price);
        if cart.coins > 0 {
            market.credit(Money(cart.coins));
        }
        let order = market.paid(engine.checkout(&cart));
        assert_eq!(*order.terms.price, price);
        let counted = Vec::from_iter(price.applied.iter().filter(|offer| offer.counted));
        for offer in &counted {
            let tally = market.tally_of(offer.id);
            assert_eq!((tally.in_use, tally.spent), (1, offer.amount), "{}", offer.name);
        }

        let every_unit =
            price.lines.iter().enumerate().flat_map(|(index, line)| vec![index; line.quantity as usize]);
        let mut left = Vec::from_iter(price.lines.iter().map(|line| (line.quantity, line.total)));
        for line in shuffled(every_unit, &keys) {
            // Units that cost nothing go back with the last cent, before their turn.
            if left[line].0 > 0 {
                let refund = market.refund(&order, units(line, 1)).unwrap();
                assert_eq!(refund.amount, refund.lines.iter().map(|refunded| refunded.amount).sum());
                for refunded in &refund.lines {
                    left[refunded.line].0 -= refunded.quantity;
                    left[refunded.line].1 -= refunded.amount;
                }
            }
        }
        assert_eq!(left, vec![(0, Money::ZERO); left.len()]);
        if !price.shipping.is_zero() {
            assert_eq!(market.refund(&order, RefundRequest::default()).unwrap().amount, price.shipping);
        }

        let bookings = market.bookings();
        let of_kind = |kind| bookings.iter().filter(move |booking| booking.kind == kind);
        let paid = booked(of_kind(BookingKind::Payment));
        assert_eq!(paid[..4], costs_of(&engine.shares(&price)));
        assert_eq!(paid[4..], [price.amount_due.0, price.coins.0, price.shipping.0]);
        for payee in BTreeSet::from_iter(bookings.iter().map(|booking| &booking.seller_id)) {
            let own = |kind| booked(of_kind(kind).filter(|booking| booking.seller_id == *payee));
            assert_eq!(own(BookingKind::Refund), own(BookingKind::Payment), "{payee:?}");
        }
        for offer in &counted {
            let tally = market.tally_of(offer.id);
            assert_eq!((tally.in_use, tally.spent), (0, Money::ZERO), "{}", offer.name);
        }
        assert_eq!(market.coins(), Money(cart.coins));
        assert_eq!(engine.quote(&cart), price, "the budgets and coupons have come back");
        cases.extend(those_that_hold([
            ("a counted discount", counted.iter().any(|offer| offer.layer.is_some())),
            ("coins", !price.coins.is_zero()),
        ]));
        cases
    });
}
