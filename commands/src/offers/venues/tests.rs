use std::ops::Range;

use tillroll_events::{Bits, Coverage, DiscountEvent, ProposalKey, Route, RunState};

use super::*;
use crate::core::time::COMMIT_TIMEOUT;
use crate::offers::coupons::{GetCoupon, NewCoupon};
use crate::offers::coverage::Propose;
use crate::offers::discounts::{GetDiscount, GetDiscountProducts};
use crate::testing::*;

impl Market {
    fn coverages(&self) -> Vec<Coverage> {
        let coverage = |event| match event {
            Event::Discount(DiscountEvent::Covered(coverage)) => Some(*coverage),
            _ => None,
        };
        self.events().into_iter().filter_map(coverage).collect()
    }

    /// What the run caches hold for the one discount there is, a second after that minute.
    fn cached_at(&self, number: u32) -> ProductSet {
        self.wait_until(minute(number) + SECOND);
        self.coverages().iter().fold(ProductSet::default(), |mut cached, coverage| {
            cached.add_all(&coverage.joined);
            cached.remove_all(&coverage.left);
            cached.filtered(|_, _| coverage.discount.is_running())
        })
    }

    fn kettle_costs(&self, times: [u32; 4]) -> [i64; 4] {
        times.map(|at| self.cost_at(ACME_KETTLE, minute(at)).0 / 100)
    }
}

#[test]
fn a_product_is_in_the_discount_during_its_slot_and_until_it_is_withdrawn() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[BOLT_KETTLE]);
    market.create(discount("30-5").at(&venue)).unwrap();
    market.enrol(&venue, &[ACME_KETTLE], Some(70..80)).unwrap();
    assert_eq!(market.kettle_costs([69, 70, 79, 80]), [40, 35, 35, 40]);
    assert_eq!(market.cached_at(69), set_of(&[BOLT_KETTLE]));
    assert_eq!(market.cached_at(70), set_of(&[ACME_KETTLE, BOLT_KETTLE]));
    assert_eq!(market.cached_at(80), set_of(&[BOLT_KETTLE]));

    market
        .send(WithdrawProduct { venue_id: venue.id, seller_id: id(OTHER_SELLER), product_id: id(KETTLE) })
        .unwrap();
    assert_eq!(market.cost_at(BOLT_KETTLE, market.now()), yuan(40));
    assert_eq!(market.cached_at(81), set_of(&[]));
}

#[test]
fn an_enrolment_is_refused_if_its_slot_overlaps_or_leaves_the_venue() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[]);
    market.create(discount("30-5").at(&venue)).unwrap();
    market.create(discount("30-6").during(30..90)).unwrap();
    let refused = |product, slot| refusal(market.writing_nothing(|| market.enrol(&venue, &[product], slot)));
    assert_eq!(refused(ACME_KETTLE, None), "discount_overlap");
    assert_eq!(refused(ACME_KETTLE, Some(89..100)), "discount_overlap");
    assert_eq!(refused(ACME_KETTLE, Some(90..121)), "invalid_request");
    assert_eq!(refused("acme:urn", None), "invalid_request");
    market.enrol(&venue, &[ACME_KETTLE], Some(90..100)).unwrap();
}

#[test]
fn a_move_takes_discounts_slots_and_timers_along() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[]);
    let discount_id = market.create(discount("30-5").at(&venue).during(65..100)).unwrap().id;
    market.enrol(&venue, &[ACME_KETTLE], Some(70..80)).unwrap();
    market.move_venue(&venue, 160..220).unwrap();
    assert_eq!(market.kettle_costs([70, 169, 170, 180]), [40, 40, 35, 40]);
    market.writing_nothing(|| market.wait_until(minute(164)));
    market.wait(MINUTE);
    let moved = market.query(GetDiscount { discount_id }).unwrap().discount;
    assert_eq!((moved.window, moved.started), (minutes(165..200), true));
}

fn dated_coupon(venue: &Venue, valid: Range<u32>) -> NewCoupon {
    let (starts_at, ends_at) = (Some(minute(valid.start)), Some(minute(valid.end)));
    NewCoupon { venue_id: Some(venue.id), starts_at, ends_at, ..coupon(yuan(5), None) }
}

#[test]
fn a_move_takes_dated_coupons_and_their_timers_along() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    let ids = [
        NewCoupon { code: Some(id("part")), ..dated_coupon(&venue, 70..80) },
        dated_coupon(&venue, 60..120),
        NewCoupon { starts_at: None, ends_at: None, ..dated_coupon(&venue, 0..0) },
    ]
    .map(|new| market.issue(new).unwrap().id);
    let read = |coupon_id| market.query(GetCoupon { coupon_id }).unwrap().coupon;
    let undated = read(ids[2]).window;
    let windows_after = |to| market.move_venue(&venue, to).map(|_| ids.map(|id| read(id).window));

    assert_eq!(windows_after(160..175), Ok([minutes(170..175), minutes(160..175), undated]));
    assert_eq!(refusal(windows_after(160..170)), "invalid_request");
    assert_eq!(windows_after(160..220), Ok([minutes(170..180), minutes(160..220), undated]));
    market.wait_until(minute(170));
    assert_eq!(market.order_with(BUYER, &["part"]).unwrap().terms.price.total, yuan(35));
    assert_eq!(windows_after(160..300), Ok([minutes(170..180), minutes(160..300), undated]));
    market.wait_until(minute(220));
    assert_eq!(ids.map(|id| read(id).state), [RunState::Ended, RunState::Active, RunState::Active]);
}

#[test]
fn a_coupon_outside_its_venues_window_is_refused() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    for valid in [10..50, 59..120, 60..121, 120..130] {
        assert_eq!(refusal(market.issue(dated_coupon(&venue, valid))), "invalid_request");
    }
}

#[test]
fn a_scheduled_venue_is_not_started_by_a_start_in_the_past() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    market.create(discount("30-5").at(&venue)).unwrap();
    market.wait_until(minute(30));
    assert_eq!(refusal(market.writing_nothing(|| market.move_venue(&venue, 29..120))), "invalid_request");
    assert_eq!(market.kettle_costs([30, 59, 60, 119]), [40, 40, 35, 35]);
}

#[test]
fn once_a_venue_has_started_only_its_end_moves() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    market.create(discount("30-5").at(&venue)).unwrap();
    market.wait_until(minute(60));
    assert_eq!(market.move_venue(&venue, 90..150).unwrap().window, minutes(60..150));
    assert_eq!(market.kettle_costs([60, 120, 149, 150]), [35, 35, 35, 40]);
}

#[test]
fn nothing_moves_if_any_seller_would_get_an_overlap() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE, BOLT_KETTLE]);
    market.create(discount("30-5").at(&venue)).unwrap();
    market.create(discount("30-6").of(OTHER_SELLER).during(200..300)).unwrap();
    assert_eq!(refusal(market.move_venue(&venue, 180..240)), "discount_overlap");
    assert_eq!(market.query(GetVenue { venue_id: venue.id }), Ok(venue));
    assert_eq!(market.kettle_costs([60, 119, 180, 239]), [35, 35, 40, 40]);
    // The seller that had agreed is free again at once.
    market.create(discount("30-7").during(180..240)).unwrap();
}

#[test]
fn the_run_caches_follow_slots_that_move_under_a_discount_that_does_not() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[]);
    market.enrol(&venue, &[ACME_KETTLE], Some(70..80)).unwrap();
    market.run(discount("30-5").at(&venue));
    market.wait(MINUTE);
    market.move_venue(&venue, 20..120).unwrap();
    assert_eq!(market.cached_at(30), set_of(&[ACME_KETTLE]));
}

#[test]
fn the_run_caches_hear_the_end_of_a_discount_that_covered_nobody() {
    let market = given_shelves();
    market.run(discount("30-5").at(&market.venue(60..120, &[])));
    market.wait_until(minute(120));
    let running: Vec<_> = market.coverages().iter().map(|coverage| coverage.discount.is_running()).collect();
    assert_eq!(running, [true, false]);
}

#[test]
fn ending_a_venue_ends_its_offers_and_frees_its_products() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[ACME_KETTLE]);
    let discount_id = market.run(discount("30-5").at(&venue)).id;
    let coupon_id = market.issue(NewCoupon { venue_id: Some(venue.id), ..coupon(yuan(1), None) }).unwrap().id;
    market.send(EndVenue { venue_id: venue.id }).unwrap();
    assert_eq!(market.query(GetDiscount { discount_id }).unwrap().discount.state, RunState::Ended);
    assert_eq!(market.query(GetCoupon { coupon_id }).unwrap().coupon.state, RunState::Ended);
    assert_eq!(market.cached_at(1), set_of(&[]));
    assert_eq!(refusal(market.enrol(&venue, &[ACME_TEAPOT], None)), "wrong_state");
    market.create(discount("30-6")).unwrap();
}

#[test]
fn a_proposal_whose_saga_died_blocks_others_until_its_seller_asks() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[]);
    market.create(discount("30-5").at(&venue)).unwrap();
    let change =
        Change::Enrol { products: set_of(&[ACME_KETTLE]), starts_at: None, ends_at: None, granting: None };
    let plan = market
        .query(PlanVenueChange { venue_id: venue.id, change, key: None, if_version: None, dry_run: false })
        .unwrap();
    let proposal: Propose = plan.proposals[0].clone();
    market.send(proposal.clone()).unwrap();
    assert_eq!(market.cost_at(ACME_KETTLE, minute(60)), yuan(40));
    assert_eq!(refusal(market.create(discount("30-6"))), "discount_overlap");

    market.wait(COMMIT_TIMEOUT);
    market.create(discount("30-6")).unwrap();
    let (version, events, outcome) = (plan.version, plan.events, plan.outcome);
    let late = CommitVenueChange { venue_id: venue.id, version, events, keys: vec![proposal.key], outcome };
    assert_eq!(refusal(market.send(late)), "attempt_abandoned");
}

/// As a deposed owner may be, which was cut off before the venue was created.
#[test]
fn an_owner_that_is_asked_about_a_venue_that_it_lacks_gives_no_decision() {
    let market = given_shelves();
    let bits = Bits::new(market.now(), Route(1), 1);
    let key = ProposalKey { id: bits.into(), venue_id: bits.into(), seller_id: id(SELLER), version: 1 };
    assert_eq!(
        refusal(market.writing_nothing(|| market.send(RejectProposals { keys: vec![key] }))),
        "not_found"
    );
}

#[test]
fn a_venues_products_come_a_page_at_a_time_and_a_seller_sees_its_own() {
    let market = given_shelves();
    let venue_id = market.venue(60..120, &PRODUCTS).id;
    let page = |scope, after| {
        let page = market
            .query_as(scope, GetVenueProducts { venue_id, from: ProductsFrom { after, limit: 3 } })
            .unwrap();
        let name = |product: &TimedProduct| format!("{}:{}", product.seller_id, product.product_id);
        (page.products.iter().map(name).collect::<Vec<_>>().join(" "), page.has_more)
    };
    assert_eq!(page(Scope::Everyone, None), (PRODUCTS[..3].join(" "), true));
    assert_eq!(page(Scope::Everyone, Some((id(OTHER_SELLER), id(KETTLE)))), (BOLT_TEAPOT.into(), false));
    assert_eq!(page(Scope::Seller(id(SELLER)), None), (PRODUCTS[..2].join(" "), false));
}

#[test]
fn no_page_shows_a_product_that_ends_before_it_starts() {
    let market = given_shelves();
    let venue = market.venue(60..120, &[BOLT_KETTLE]);
    market.enrol(&venue, &[ACME_KETTLE], Some(100..110)).unwrap();
    let discount_id = market.create(discount("30-5").at(&venue).during(60..70)).unwrap().id;
    let from = |limit| ProductsFrom { after: None, limit };
    let times = |page: ProductPage| Vec::from_iter(page.products.iter().map(|product| product.window));

    let covered = market.query(GetDiscountProducts { discount_id, from: from(1) }).unwrap();
    assert_eq!((covered.has_more, times(covered)), (false, vec![minutes(60..70)]));
    market.move_venue(&venue, 60..90).unwrap();
    let enrolled = market.query(GetVenueProducts { venue_id: venue.id, from: from(2) }).unwrap();
    assert_eq!(times(enrolled), [minutes(90..90), minutes(60..90)]);
}

#[test]
fn a_venue_takes_no_more_than_it_can_move_and_end_with() {
    let market = Market::empty();
    let products: Vec<_> = (0..1_000).map(|number| format!("{SELLER}:{number:064}")).collect();
    let products: Vec<_> = products.iter().map(String::as_str).collect();
    products.iter().for_each(|name| _ = market.send(product(name, yuan(40), 1)).unwrap());
    let venue = market.venue(60..120, &products);
    let new = NewCoupon { venue_id: Some(venue.id), products: names(&products), ..coupon(yuan(1), None) };
    let issued: Vec<_> = (0..13).map_while(|_| market.issue(new.clone()).ok()).collect();
    assert_eq!((issued.len(), refusal(market.issue(new))), (11, "limit_exceeded"));

    market.move_venue(&venue, 60..90).unwrap();
    market.wait_until(minute(90));
    assert!(market.query(GetVenue { venue_id: venue.id }).unwrap().ended);
}

#[test]
fn sellers_with_short_ids_leave_a_full_venue_room_for_its_offers() {
    let market = Market::empty();
    let products: Vec<_> = (0..2_000).map(|number| format!("s{number}:mug")).collect();
    let products: Vec<_> = products.iter().map(String::as_str).collect();
    products.iter().for_each(|name| _ = market.send(product(name, yuan(40), 1)).unwrap());
    let venue = market.venue(60..120, &products);

    // As large as 200 ordinary offers together.
    let name = "x".repeat(120_000);
    market.issue(NewCoupon { venue_id: Some(venue.id), name, ..coupon(yuan(1), None) }).unwrap();
    market.move_venue(&venue, 60..90).unwrap();
    market.wait_until(minute(90));
    assert!(market.query(GetVenue { venue_id: venue.id }).unwrap().ended);
}

#[test]
fn a_list_and_the_sellers_that_it_concerns_are_refused_by_a_limit_that_names_itself() {
    let market = Market::empty();
    let venue = market.venue(60..120, &[]);
    let spread_over = |sellers: usize, count: usize| {
        Vec::from_iter((0..count).map(|number| format!("{:064}:{number:064}", number % sellers)))
    };
    let (wide, long) = (spread_over(2_000, 2_000), spread_over(2_000, 10_000));
    let [wide, long] = [&wide, &long].map(|all| Vec::from_iter(all.iter().map(String::as_str)));

    let refusals = [
        market.enrol(&venue, &wide, None).unwrap_err(),
        market.create(discount("30-5").at(&venue).listing(&wide)).unwrap_err(),
        market
            .issue(NewCoupon { venue_id: Some(venue.id), products: names(&wide), ..coupon(yuan(1), None) })
            .unwrap_err(),
        market.issue(NewCoupon { products: names(&long), ..coupon(yuan(1), None) }).unwrap_err(),
    ];
    for refused in refusals {
        assert!(refused.to_string().contains("750,000 bytes"), "{refused}");
    }

    wide[..1_500].iter().for_each(|name| _ = market.send(product(name, yuan(40), 1)).unwrap());
    market.enrol(&venue, &wide[..1_500], None).unwrap();
    market.move_venue(&venue, 60..90).unwrap();
}

#[test]
fn an_order_between_a_plan_and_its_commit_keeps_a_limit_from_falling_below_its_use() {
    let market = given_shelves();
    let venue_id = market.venue(0..120, &[ACME_KETTLE]).id;
    let mut limited = discount("30-5").at(&market.query(GetVenue { venue_id }).unwrap());
    limited.limits.total = Some(5);
    let discount_id = market.create(limited).unwrap().id;
    market.order_with(BUYER, &[]).unwrap();
    let edit = crate::offers::discounts::DiscountEdit { limits: total_of(1), ..Default::default() };
    let change = Change::EditDiscount(discount_id, Box::new(edit));
    let plan = market
        .query(PlanVenueChange { venue_id, change, key: None, if_version: None, dry_run: false })
        .unwrap();
    market.order_with(OTHER_BUYER, &[]).unwrap();
    let (version, events, outcome) = (plan.version, plan.events, plan.outcome);
    let commit = CommitVenueChange { venue_id, version, events, keys: Vec::new(), outcome };
    assert_eq!(refusal(market.send(commit)), "invalid_request");
}
