//! The overlap table, cell by cell.

mod model;

use tillroll_events::{Event, OfferId, Venue, VenuePartEvent};

use crate::offers::coupons::NewCoupon;
use crate::offers::discounts::{self, NewDiscount};
use crate::testing::*;
use crate::{Conflict, LifecycleAction, Refusal};

/// An offer, by what it covers. Each one of a venue gets a venue of its own.
#[derive(Debug, Clone, Copy)]
enum Offer {
    SellerCoverage(&'static str),
    StoreProducts(&'static str),
    Venue(&'static str),
    VenueProducts(&'static str),
    VenueCoupon(&'static str),
}
use Offer::{SellerCoverage, StoreProducts, VenueCoupon, VenueProducts};

impl Market {
    fn offer(&self, offer: Offer, start: u32) -> Result<OfferId, Refusal> {
        let (own, during) = (discount("30-5"), start..start + 60);
        let venue = |product| self.venue(during.clone(), &[product]);
        let new = match offer {
            SellerCoverage(seller) => own.of(seller).during(during),
            StoreProducts(product) => {
                own.of(line(product, 1).seller_id.as_str()).listing(&[product]).during(during)
            }
            Offer::Venue(product) => own.at(&venue(product)),
            VenueProducts(product) => own.at(&venue(product)).listing(&[product]),
            VenueCoupon(product) => {
                let new = NewCoupon { venue_id: Some(venue(product).id), ..coupon(yuan(5), None) };
                return Ok(self.issue(new)?.id.into());
            }
        };
        Ok(self.create(new)?.id.into())
    }
}

#[track_caller]
fn conflicts<T: std::fmt::Debug>(outcome: Result<T, Refusal>) -> Vec<Conflict> {
    match outcome {
        Err(Refusal::DiscountOverlap { conflicts }) => conflicts,
        other => panic!("{other:?} is not an overlap"),
    }
}

fn blockers<T: std::fmt::Debug>(outcome: Result<T, Refusal>) -> Vec<OfferId> {
    conflicts(outcome).iter().map(|conflict| conflict.id).collect()
}

fn in_both_orders(one: Offer, other: Offer, check: impl Fn(Market, OfferId, Offer)) {
    for (first, second) in [(one, other), (other, one)] {
        let market = given_shelves();
        let first = market.offer(first, 60).unwrap();
        check(market, first, second);
    }
}

fn live_together(one: Offer, other: Offer) {
    in_both_orders(one, other, |market, _, second| _ = market.offer(second, 60).unwrap());
}

/// They clash if they share a minute, and not if one starts as the other ends.
fn clash(one: Offer, other: Offer) {
    in_both_orders(one, other, |market, first, second| {
        assert_eq!(blockers(market.offer(second, 119)), [first], "{second:?}");
        assert_eq!(blockers(market.offer(second, 1)), [first], "{second:?}");
        market.offer(second, 120).unwrap();
    });
}

macro_rules! cells {
    ($($name:ident: $one:expr, clashes with $clashing:expr, but not with $apart:expr;)+) => {$(
        #[test]
        fn $name() {
            clash($one, $clashing);
            live_together($one, $apart);
        }
    )+};
}

cells! {
    store_and_store: SellerCoverage(SELLER), clashes with SellerCoverage(SELLER), but not with SellerCoverage(OTHER_SELLER);
    store_and_store_products: SellerCoverage(SELLER),
        clashes with StoreProducts(ACME_KETTLE), but not with StoreProducts(BOLT_KETTLE);
    store_and_venue: SellerCoverage(SELLER),
        clashes with Offer::Venue(ACME_KETTLE), but not with Offer::Venue(BOLT_KETTLE);
    store_and_venue_products: SellerCoverage(SELLER),
        clashes with VenueProducts(ACME_KETTLE), but not with VenueProducts(BOLT_KETTLE);
    store_products_and_store_products: StoreProducts(ACME_KETTLE),
        clashes with StoreProducts(ACME_KETTLE), but not with StoreProducts(ACME_TEAPOT);
    store_products_and_venue: StoreProducts(ACME_KETTLE),
        clashes with Offer::Venue(ACME_KETTLE), but not with Offer::Venue(ACME_TEAPOT);
    store_products_and_venue_products: StoreProducts(ACME_KETTLE),
        clashes with VenueProducts(ACME_KETTLE), but not with VenueProducts(ACME_TEAPOT);
    venue_and_venue: Offer::Venue(ACME_KETTLE),
        clashes with Offer::Venue(ACME_KETTLE), but not with Offer::Venue(ACME_TEAPOT);
    venue_and_venue_products: Offer::Venue(ACME_KETTLE),
        clashes with VenueProducts(ACME_KETTLE), but not with VenueProducts(ACME_TEAPOT);
    venue_products_and_venue_products: VenueProducts(ACME_KETTLE),
        clashes with VenueProducts(ACME_KETTLE), but not with VenueProducts(BOLT_KETTLE);
    store_and_a_venues_coupon: SellerCoverage(SELLER),
        clashes with VenueCoupon(ACME_KETTLE), but not with VenueCoupon(BOLT_KETTLE);
    store_products_and_a_venues_coupon: StoreProducts(ACME_KETTLE),
        clashes with VenueCoupon(ACME_KETTLE), but not with VenueCoupon(ACME_TEAPOT);
}

#[test]
fn a_venues_coupon_goes_with_any_venues_discounts_and_coupons() {
    for other in [Offer::Venue(ACME_KETTLE), VenueProducts(ACME_KETTLE), VenueCoupon(ACME_KETTLE)] {
        live_together(VenueCoupon(ACME_KETTLE), other);
    }
}

#[test]
fn within_one_venue_only_lists_that_share_nothing_go_together() {
    let new = |venue: &Venue, list: Option<&str>, rule| -> NewDiscount {
        list.into_iter().fold(discount(rule).at(venue), |new, product| new.listing(&[product]))
    };
    let (kettle, teapot) = (Some(ACME_KETTLE), Some(ACME_TEAPOT));
    for (first, second, may) in [
        (None, None, false),
        (None, kettle, false),
        (kettle, None, false),
        (kettle, kettle, false),
        (kettle, teapot, true),
    ] {
        let market = given_shelves();
        let venue = market.venue(60..120, &[]);
        let first = market.create(new(&venue, first, "30-5")).unwrap();
        match market.create(new(&venue, second, "30-6")) {
            outcome if may => _ = outcome.unwrap(),
            outcome => assert_eq!(blockers(outcome), [first.id.into()]),
        }
    }
}

#[test]
fn a_refusal_names_every_blocking_discount_and_product_and_blocks_nothing_itself() {
    let market = given_shelves();
    let acme = market.create(discount("30-5").listing(&[ACME_KETTLE, ACME_TEAPOT])).unwrap();
    let bolt = market.create(discount("30-5").of(OTHER_SELLER)).unwrap();
    let venue = market.venue(60..120, &[ACME_KETTLE, ACME_TEAPOT, BOLT_TEAPOT]);
    let named = conflicts(market.writing_nothing(|| market.create(discount("30-6").at(&venue))));
    let conflict = |offer_id: OfferId, seller, products: &[&str]| Conflict {
        id: offer_id,
        seller_id: Some(id(seller)),
        product_ids: products.iter().map(|product| id(product)).collect(),
    };
    assert_eq!(named.len(), 2);
    assert!(named.contains(&conflict(acme.id.into(), SELLER, &["kettle", "teapot"])));
    assert!(named.contains(&conflict(bolt.id.into(), OTHER_SELLER, &["teapot"])));
}

#[test]
fn a_paused_discount_blocks_and_an_ended_one_does_not() {
    let market = given_shelves();
    let first = market.create(discount("30-5")).unwrap();
    market.action(&first, LifecycleAction::Pause);
    assert_eq!(blockers(market.create(discount("30-6"))), [first.id.into()]);
    market.action(&first, LifecycleAction::End);
    market.create(discount("30-6")).unwrap();
}

#[test]
fn a_dry_run_makes_every_check_and_saves_nothing() {
    let market = given_shelves();
    let (venue, first) = (market.venue(60..120, &[ACME_KETTLE]), discount("30-5"));
    let dry = |new| {
        let mut saga = market.saga(None);
        saga.make_dry_run();
        market.writing_nothing(|| finished(discounts::create(&mut saga, new)))
    };
    let rivals = [discount("30-6"), discount("30-6").at(&venue)];
    rivals.iter().for_each(|new| _ = dry(new.clone()).unwrap());
    let first = market.create(first).unwrap();
    rivals.into_iter().for_each(|new| assert_eq!(blockers(dry(new)), [first.id.into()]));
}

#[test]
fn a_seller_blocks_both_the_old_and_the_new_time_until_it_hears_the_commit_decision() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    let moving = market.create(discount("30-5").at(&venue)).unwrap();
    market.with_messages_held(|| {
        market.move_venue(&venue, 180..240).unwrap();
        market.restart_after(MINUTE);
        for during in [60..120, 180..240] {
            assert_eq!(blockers(market.create(discount("30-6").during(during))), [moving.id.into()]);
        }
    });
    market.create(discount("30-6")).unwrap();
    assert_eq!(market.cost_at(ACME_KETTLE, minute(180)), yuan(35));
    let is_rejection =
        |event: &Event| matches!(event, Event::VenuePart(VenuePartEvent::Decided { adopted: false, .. }));
    assert!(!market.events().iter().any(is_rejection), "asking late undid a change that was made");
}
