use proptest::prelude::*;
use tillroll_events::{Currency, DiscountType, Limits, Money, Percent, TierReduction};

use super::*;
use crate::catalogue::PutProduct;
use crate::core::receipts::md5;
use crate::testing::*;
use crate::{Found, LifecycleAction};

fn read(typed: &str, kind: DiscountType) -> Result<Vec<(u64, TierReduction)>, Refusal> {
    let tiers = rule::tiers(&rule::normalised(typed), kind, Currency::CNY)?;
    Ok(tiers.into_iter().map(|tier| (tier.threshold, tier.reduction)).collect())
}

#[test]
fn a_rule_is_read_as_operators_type_it() {
    let tiers =
        vec![(20_000, TierReduction::Amount(Money(1_050))), (30_000, TierReduction::Amount(yuan(20)))];
    for typed in ["200-10.5,300-20", " 300 - 20 ， 200 － 10.50 ,", "２００—１０。５、３００–２０.000"]
    {
        assert_eq!(read(typed, DiscountType::SpendSave), Ok(tiers.clone()), "{typed}");
    }
    assert_eq!(
        read("3-12.5", DiscountType::QuantityPercent),
        Ok(vec![(3, TierReduction::Percent(Percent(1_250)))])
    );
}

#[test]
fn a_rule_that_means_nothing_is_refused() {
    use DiscountType::*;
    let wrong =
        ["", "200", "200-", "-10", "200--10", "200-10-5", "200-10 300-20", "2e2-1", "+200-10", "200-1.005"];
    let senseless = ["200-10,200-20", "200-10,200.0-20", "100-100", "0-0", "99999999999999999999-1"];
    let for_the_type =
        [("100-10,200-30", EverySpendSave), ("100-100", SpendPercent), ("2.5-10", QuantityPercent)];
    for (typed, kind) in
        wrong.into_iter().chain(senseless).map(|typed| (typed, SpendSave)).chain(for_the_type)
    {
        assert_eq!(refusal(read(typed, kind)), "invalid_rule", "{typed}");
    }
}

proptest! {
    #[test]
    fn any_tiers_survive_being_typed(
        tiers in prop::collection::btree_map(1..10_000_000i64, any::<prop::sample::Index>(), 1..6),
        dash in prop::sample::select(&["-", " - ", "－", "—"][..]),
        comma in prop::sample::select(&[",", ", ", "，", "、"][..]),
    ) {
        let tiers: Vec<_> = tiers.iter().map(|(spend, off)| (*spend, off.index(*spend as usize) as i64)).collect();
        let major = |minor| Currency::CNY.major_units(Money(minor));
        let typed: Vec<_> = tiers.iter().rev().map(|(spend, off)| [major(*spend), major(*off)].join(dash)).collect();
        let meant = tiers.iter().map(|(spend, off)| (*spend as u64, TierReduction::Amount(Money(*off)))).collect();
        prop_assert_eq!(read(&typed.join(comma), DiscountType::SpendSave), Ok(meant));
    }

    #[test]
    fn a_rules_amounts_are_read_exactly_in_any_currency_up_to_the_limit(
        threshold in prop_oneof![1..100_000i64, Money::LIMIT.0 - 2..Money::LIMIT.0 + 3],
        code in prop::sample::select(&["CNY", "JPY", "KWD"][..]),
    ) {
        let (currency, off) = (code.parse::<Currency>().unwrap(), Money(threshold / 3));
        let typed = format!("{}-{}", currency.major_units(Money(threshold)), currency.major_units(off));
        let tier = rule::tier(&typed, DiscountType::SpendSave, currency).ok();
        let meant = (threshold <= Money::LIMIT.0).then_some((threshold as u64, TierReduction::Amount(off)));
        prop_assert_eq!(tier.map(|tier| (tier.threshold, tier.reduction)), meant);
    }

    #[test]
    fn no_rule_of_any_type_takes_off_the_whole_price(
        typed in "[0-9]{1,3}(\\.[0-9]{0,3})?-[0-9]{1,3}(\\.[0-9]{0,3})?|\\PC{0,30}",
        kind in prop::sample::select(DiscountType::ALL),
    ) {
        for (threshold, reduction) in read(&typed, kind).unwrap_or_default() {
            prop_assert!(match reduction {
                TierReduction::Amount(off) => (0..threshold as i64).contains(&off.0),
                TierReduction::Percent(off) => off < Percent::WHOLE || kind.repeats() && threshold > 1,
                TierReduction::FreeUnits(free) => free < threshold,
                TierReduction::GroupPrice(price) => price > Money::ZERO,
            }, "{reduction:?}");
        }
    }

    #[test]
    fn any_text_is_read_or_refused(typed in "[0-9０-９.,，\\- e满]{0,24}") {
        match read(&typed, DiscountType::SpendSave) {
            Ok(tiers) => prop_assert!(tiers.is_sorted_by(|one, next| one.0 < next.0) && tiers[0].0 > 0),
            Err(refusal) => prop_assert_eq!(refusal.code(), "invalid_rule"),
        }
    }
}

#[test]
fn the_checks_come_in_their_order_and_a_refusal_writes_nothing() {
    let market = given_shelves();
    market.create(discount("30-5")).unwrap();
    let refused = |new: &NewDiscount| market.writing_nothing(|| market.create(new.clone())).unwrap_err();
    let is_about =
        |refusal: Refusal, name| matches!(refusal, Refusal::InvalidRequest { field, .. } if field == name);

    let mut new = discount("100-71,100-5").during(0..0).listing(&["urn"]).giving("50-1", &["urn"]);
    assert!(is_about(refused(&new), "starts_at"));
    new = new.during(60..60);
    assert!(is_about(refused(&new), "ends_at"));
    new = new.during(60..120);
    assert!(is_about(refused(&new), "product_ids"));
    new = new.listing(&["kettle"]);
    assert_eq!(refused(&new).code(), "invalid_rule");
    new.rule = "100-71".into();
    assert_eq!(
        refused(&new),
        Refusal::DiscountTooDeep { rule: "100-71".into(), largest_allowed: "70.00".into() }
    );
    new.rule = "100-70".into();
    assert_eq!(refused(&new).code(), "invalid_gift");
    new.gifts.clear();
    assert_eq!(refused(&new).code(), "discount_overlap");
    market.create(new.during(120..180)).unwrap();
}

#[test]
fn only_a_store_range_is_held_to_seventy_percent() {
    let market = given_shelves();
    let percent = |rule| NewDiscount { kind: DiscountType::SpendPercent, ..discount(rule) };
    assert_eq!(refusal(market.create(percent("10-70.01"))), "discount_too_deep");
    market.create(percent("10-70")).unwrap();
    market.create(discount("100-99").at(&market.venue(60..120, &[]))).unwrap();
}

#[test]
fn gifts_are_checked_in_a_store_and_in_a_venue() {
    let market = given_shelves();
    market.send(PutProduct { listed: Some(false), ..product("acme:urn", yuan(1), 1) }).unwrap();
    for new in [discount("30-5"), discount("30-5").at(&market.venue(120..180, &[]))] {
        let giving = |rule, products: &[&str]| new.clone().giving(rule, products);
        for wrong in [
            giving("30-6", &[ACME_TEAPOT]),
            giving("30-5", &[ACME_TEAPOT]).giving("30.0-5", &[ACME_KETTLE]),
            giving("30-5", &[ACME_TEAPOT, ACME_TEAPOT]),
            giving("30-5", &["acme:nothing"]),
            giving("30-5", &["acme:urn"]),
        ] {
            assert_eq!(refusal(market.writing_nothing(|| market.create(wrong))), "invalid_gift");
        }
        let nothing_off = NewDiscount { rule: "30-0".into(), ..new };
        assert_eq!(refusal(market.create(nothing_off.clone())), "invalid_rule");
        market.create(nothing_off.giving("30-0", &[ACME_TEAPOT])).unwrap();
    }
}

#[test]
fn a_gift_cannot_be_delisted_until_the_last_discount_that_gives_it_has_ended() {
    let market = given_shelves();
    let giving = discount("30-5").giving("30-5", &[ACME_TEAPOT]);
    market.create(giving.clone()).unwrap();
    let last = market.create(giving.at(&market.venue(120..180, &[BOLT_KETTLE]))).unwrap();
    let delist = || market.send(PutProduct { listed: Some(false), ..product(ACME_TEAPOT, yuan(40), 0) });
    assert!(matches!(delist(), Err(Refusal::ProductIsGift { discount_ids }) if discount_ids.len() == 2));
    market.wait_until(minute(179));
    assert_eq!(delist(), Err(Refusal::ProductIsGift { discount_ids: vec![last.id] }));
    market.wait(MINUTE);
    delist().unwrap();
}

#[test]
fn the_unique_key_is_the_md5_of_its_documented_text() {
    let market = given_shelves();
    let key_of = |new| market.create(new).unwrap().unique_key;
    let listed = discount("30-5, 60-9").listing(&["teapot", "kettle"]);
    assert_eq!(
        key_of(listed.giving("60-9", &["teapot", "kettle"]).giving("30-5", &["teapot"])),
        md5(&[b"na:Autumnsid:acmest:1920589200000et:1920592800000r:store_productst:spend_saveru:30-5,60-9\
            ssid:hg:truegl:30-5=teapot;60-9=kettle,teapotpl:kettle,teapot"])
    );
    let venue = market.venue(60..120, &[]);
    let text = format!(
        "na:Autumnsid:st:1920589200000et:1920592800000r:venuet:spend_saveru:30-5ssid:{}hg:falsegl:pl:",
        venue.id
    );
    assert_eq!(key_of(discount("30-5").at(&venue)), md5(&[text.as_bytes()]));
}

#[test]
fn the_same_request_gets_the_first_discount_until_that_has_ended() {
    let market = given_shelves();
    for new in [discount("30-5"), discount("30-5").at(&market.venue(120..180, &[]))] {
        let first = market.create(new.clone().listing(&[ACME_KETTLE, ACME_TEAPOT])).unwrap();
        let again = || market.create(new.clone().listing(&[ACME_TEAPOT, ACME_KETTLE])).unwrap();
        assert_eq!(market.writing_nothing(again), first);
        market.action(&first, LifecycleAction::End);
        assert_ne!(again().id, first.id);
    }
}

#[test]
fn another_request_with_the_same_key_is_no_duplicate() {
    let market = given_shelves();
    market.create(discount("30-5")).unwrap();
    let limited = NewDiscount { limits: Limits { total: Some(1), ..Limits::default() }, ..discount("30-5") };
    assert_eq!(refusal(market.create(limited)), "discount_overlap");
}

#[test]
fn prices_follow_the_clock_to_the_millisecond_and_a_pause_at_once() {
    let market = given_shelves();
    let discount = market.create(discount("30-5")).unwrap();
    let just_before = |time| time - Duration::from_millis(1);
    let times = [just_before(minute(60)), minute(60), just_before(minute(120)), minute(120)];
    assert_eq!(times.map(|at| market.cost_at(ACME_KETTLE, at)), [40, 35, 35, 40].map(yuan));

    market.wait_until(minute(60));
    let order = market.order(1);
    market.action(&discount, LifecycleAction::Pause);
    assert_eq!(market.cost_at(ACME_KETTLE, market.now()), yuan(40));
    assert_eq!(market.reread(&order).terms.price.total, yuan(35));
    market.action(&discount, LifecycleAction::Resume);
    assert_eq!(market.cost_at(ACME_KETTLE, market.now()), yuan(35));
}

#[test]
fn after_downtime_that_spans_a_discount_it_starts_and_then_ends() {
    use DiscountChange::*;
    for is_in_venue in [false, true] {
        let market = given_shelves();
        let venue = market.venue(60..120, &[ACME_KETTLE]);
        market.create(if is_in_venue { discount("30-5").at(&venue) } else { discount("30-5") }).unwrap();
        market.restart_after(180 * MINUTE);
        let change = |event| match event {
            Event::Discount(DiscountEvent::Changed { change, .. }) => Some(change),
            _ => None,
        };
        assert_eq!(
            market.events().into_iter().filter_map(change).collect::<Vec<_>>(),
            [Created, Started, Ended]
        );
        market.writing_nothing(|| market.restart_after(MINUTE));
    }
}

#[test]
fn an_early_start_is_checked_for_overlap_again() {
    let market = given_shelves();
    let venue = market.venue(120..180, &[ACME_KETTLE]);
    let sooner = market.create(discount("30-6").during(30..40)).unwrap();
    let [in_store, in_venue] =
        [discount("30-5"), discount("30-7").at(&venue)].map(|new| market.create(new).unwrap());
    assert_eq!(refusal(market.writing_nothing(|| market.start_early(&in_store))), "discount_overlap");
    market.action(&sooner, LifecycleAction::End);
    assert_eq!(market.start_early(&in_store).unwrap().window, minutes(0..120));
    assert_eq!(refusal(market.writing_nothing(|| market.start_early(&in_venue))), "discount_overlap");
    market.action(&in_store, LifecycleAction::End);
    market.start_early(&in_venue).unwrap();
    assert_eq!(market.cost_at(ACME_KETTLE, market.now()), yuan(33));
}

#[test]
fn adding_a_product_twice_changes_nothing_and_removing_it_frees_it() {
    let market = given_shelves();
    let [first, second] = ["30-5", "30-6"].map(|rule| market.create(discount(rule).listing(&[])).unwrap());
    assert_eq!(market.add_products(&first, &[ACME_KETTLE]), Ok(Found::New(())));
    market.writing_nothing(|| {
        assert_eq!(market.add_products(&first, &[ACME_KETTLE]), Ok(Found::Existing(())));
        assert_eq!(refusal(market.add_products(&second, &[ACME_KETTLE])), "discount_overlap");
        assert_eq!(refusal(market.add_products(&second, &[BOLT_KETTLE])), "invalid_request");
        assert_eq!(refusal(market.add_products(&second, &["acme:urn"])), "invalid_request");
    });
    market
        .send(RemoveProduct { discount_id: first.id, seller_id: id(SELLER), product_id: id(KETTLE) })
        .unwrap();
    market.add_products(&second, &[ACME_KETTLE]).unwrap();
    assert_eq!(market.cost_at(ACME_KETTLE, minute(60)), yuan(34));
}
