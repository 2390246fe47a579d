use tillroll_events::DiscountChange::{Created, Edited};
use tillroll_events::*;

use super::assert_fault;
use super::offers::{after, assert_no_fault, other_discount, store_wide};
use crate::fixtures::edits::{self, application, platform_discount, targeting};
use crate::fixtures::offers::*;
use crate::fixtures::{Step, edit, id};

fn corrupted(step: &str, old: &str, new: &str) -> Vec<Step> {
    edit(edits::sample_log(), step, old, new)
}

fn edited(discount: Discount) -> Event {
    changed(Edited, &Discount { version: Version(2), ..discount })
}

fn not_plain(plain: Discount) -> [Discount; 3] {
    let for_some = Targeting { segments: targeting().segments.clone(), ..Targeting::default() };
    let on_some = Targeting { segments: Segments::new(), ..Targeting::clone(&targeting()) };
    [
        Discount { layer: Layer(2), ..plain.clone() },
        Discount { targeting: for_some.into(), ..plain.clone() },
        Discount { targeting: on_some.into(), ..plain },
    ]
}

#[test]
fn a_correct_log_of_edits_has_no_fault() {
    edits::sample_log().iter().for_each(|step| assert_no_fault(edits::until(step.name)));
}

#[test]
fn a_store_discount_may_overlap_until_an_edit_makes_it_plain() {
    for discount in not_plain(store_discount()) {
        let created = other_discount(discount, 20, 115, &["mug"]);
        assert_no_fault(after("adopt", &created));
        let plain = edited(Discount { id: id(9), ..store_discount() });
        assert_fault("both have acme/mug", after("adopt", &[&created[..], &[plain]].concat()));
    }
    assert_no_fault(after("adopt", &[changed(Created, &platform_discount())]));
}

#[test]
fn a_venues_discount_may_overlap_until_an_edit_makes_it_plain() {
    let plain = Discount { id: id(7), ..venue_discount() };
    for discount in not_plain(plain.clone()) {
        let created = changed(Created, &discount);
        assert_no_fault(after("adopt", std::slice::from_ref(&created)));
        assert_fault("both have venue_", after("adopt", &[created, edited(plain.clone())]));

        let store = other_discount(store_wide(), 110, 120, &[]);
        let told = [&store[..], &[proposed(&discount), adopted_by_seller(&discount)]].concat();
        assert_no_fault(after("add product", &told));
        let told_again = [&told[..], &[proposed(&plain), adopted_by_seller(&plain)]].concat();
        assert_fault("both have acme/mug", after("add product", &told_again));
    }
}

#[test]
fn the_overlap_rule_follows_an_edit_of_a_window_or_a_range() {
    let edit_of = |list, discount: Discount, from| {
        let other = other_discount(store_discount(), from, 70, list);
        after("create discount", &[&other[..], &[edited(discount)]].concat())
    };
    assert_no_fault(edit_of(&["mug"], store_discount(), 60));
    assert_fault(
        "both have acme/mug",
        edit_of(&["mug"], Discount { window: window(10, 61), ..store_discount() }, 60),
    );
    assert_no_fault(edit_of(&["pin"], store_discount(), 20));
    assert_fault("both have acme/pin", edit_of(&["pin"], store_wide(), 20));
}

#[test]
fn a_limit_can_be_lowered_to_what_is_used_and_no_further() {
    let with_budget = |budget| {
        let limits = Limits { budget: Some(Money(budget)), ..store_discount().limits };
        after("hold coupon", &[edited(Discount { limits, ..store_discount() })])
    };
    assert_no_fault(with_budget(100));
    assert_fault("lowers its budget below the 100", with_budget(99));
    let with = |total, per_buyer| {
        let limits = Limits { budget: None, total: Some(total), per_buyer: Some(per_buyer) };
        after("hold coupon", &[coupon_changed(CouponChange::Edited, Coupon { limits, ..coupon() })])
    };
    assert_no_fault(with(2, 2));
    assert_fault("lowers its total below the 2", with(1, 2));
    assert_fault("lowers its limit per buyer below the 2", with(2, 1));
}

#[test]
fn a_hold_meets_the_limits_of_its_moment_and_an_edit_resets_no_count() {
    let hold_after = |total| {
        let lowered = Coupon { limits: Limits { total: Some(total), ..coupon().limits }, ..coupon() };
        let mut steps = after("hold discount", &[coupon_changed(CouponChange::Edited, lowered)]);
        steps.extend(until("hold coupon").pop());
        steps
    };
    assert_no_fault(hold_after(2));
    assert_fault("over its total", hold_after(1));
    assert_fault(
        "states Tally { issued: 1",
        edit(hold_after(2), "hold coupon", r#""issued":2"#, r#""issued":1"#),
    );
    let unlimited = |counted_since| {
        after(
            "hold discount",
            &[edited(Discount { limits: Limits::default(), counted_since, ..store_discount() })],
        )
    };
    assert_no_fault(unlimited(Some(window(0, 1).starts_at)));
    assert_fault("stops counting its uses", unlimited(None));
}

#[test]
fn sellers_bear_nothing_of_the_platform_range() {
    let half =
        corrupted("create platform discount", r#""platform_funded":10000"#, r#""platform_funded":5000"#);
    assert_fault("is not wholly platform-funded", half);
    let with_gifts = Discount { tiers: store_discount().tiers, ..platform_discount() };
    assert_fault("has gifts", after("add product", &[changed(Created, &with_gifts)]));
    let in_its_place = Discount { id: store_discount().id, ..platform_discount() };
    let mut steps = until("place");
    steps[1].events.insert(0, changed(Created, &in_its_place));
    assert_fault("has sellers bear some of disc_", steps);
}

#[test]
fn an_edit_of_a_flash_item_moves_stock_either_way() {
    assert_fault("come to [3, 0, 7, 0]", corrupted("raise item", r#""available":3"#, r#""available":5"#));
    assert_fault("come to [6, 0, 4, 0]", corrupted("lower item", r#""available":6"#, r#""available":3"#));
    assert_fault("come to [4, 0, 0]", corrupted("lower item", r#""left":4"#, r#""left":7"#));
}

#[test]
fn a_version_never_goes_back() {
    for (step, old) in [("edit rule", 4), ("end prices", 3), ("lower item", 3)] {
        assert_fault(
            "goes back from version",
            corrupted(step, &format!(r#""version":{old}"#), r#""version":1"#),
        );
    }
    for (first, later) in [
        ("create coupon", "edit coupon"),
        ("create venue", "edit venue"),
        ("create sale", "edit sale"),
        ("add product", "classify"),
    ] {
        let mut steps = edits::until(later);
        steps.extend(edits::until(first).pop());
        assert_fault("goes back from version 2 to 1", steps);
    }
}

#[test]
fn an_application_is_decided_once_and_as_it_was_submitted() {
    use ApplicationStatus::*;
    let going = |statuses: &[ApplicationStatus]| {
        let events = statuses.iter().map(|status| Event::Application(Box::new(application(*status))));
        after("add product", &Vec::from_iter(events))
    };
    assert_no_fault(going(&[Pending, Superseded]));
    assert_fault("is decided twice", going(&[Pending, Rejected, Approved]));
    assert_fault("is submitted twice", going(&[Pending, Rejected, Pending]));
    assert_fault("was never submitted", going(&[Approved]));
    assert_fault("for something else", corrupted("approve", "mug", "cup"));
}

#[test]
fn only_a_coupon_is_booked_as_one() {
    let steps = edit(
        sample_log(),
        "pay",
        r#""seller_discounts":100,"seller_coupons":60"#,
        r#""seller_discounts":0,"seller_coupons":160"#,
    );
    assert_fault("of 160 in SellersCoupons", steps);
}

#[test]
fn a_discount_that_has_not_started_may_lose_its_limits_and_go_uncounted() {
    let limited = Discount { layer: Layer(2), ..store_discount() };
    let created = other_discount(limited.clone(), 20, 115, &["mug"]);
    let unlimited = |started| {
        let discount = Discount { id: id(9), limits: Limits::default(), started, ..limited.clone() };
        after("adopt", &[&created[..], &[edited(discount)]].concat())
    };
    assert_no_fault(unlimited(false));
    assert_fault("stops counting its uses", unlimited(true));
}
