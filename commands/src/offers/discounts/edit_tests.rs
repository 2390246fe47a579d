use tillroll_events::{Layer, Limits, Money, Version};

use super::*;
use crate::catalogue::PutProduct;
use crate::offers::LimitsEdit;
use crate::offers::targeting::NewTargeting;
use crate::testing::*;
use crate::{LifecycleAction, Patch};

fn rule(rule: &str) -> DiscountEdit {
    DiscountEdit { rule: Some(rule.into()), ..DiscountEdit::default() }
}

fn times(from: u32, until: u32) -> DiscountEdit {
    DiscountEdit { starts_at: Some(minute(from)), ends_at: Some(minute(until)), ..DiscountEdit::default() }
}

fn list(products: &[&str]) -> DiscountEdit {
    DiscountEdit { products: Some(names(products)), ..DiscountEdit::default() }
}

fn limits(limits: LimitsEdit) -> DiscountEdit {
    DiscountEdit { limits, ..DiscountEdit::default() }
}

/// What each of the [`PRODUCTS`] has off at that minute.
fn offs_at(market: &Market, at: u32) -> [i64; 4] {
    PRODUCTS.map(|product| (yuan(40) - market.cost_at(product, minute(at))).0 / 100)
}

fn pays(market: &Market, buyer: &str) -> Money {
    market.order_with(buyer, &[]).unwrap().terms.price.total
}

#[test]
fn a_typo_is_corrected_with_the_checks_of_creation_and_the_keys_stay() {
    let market = given_shelves();
    let typed = market.create(discount("30-2")).unwrap();
    assert_eq!(refusal(market.edit(&typed, rule("30-29"))), "discount_too_deep");
    assert_eq!(refusal(market.edit(&typed, rule("30"))), "invalid_rule");
    assert_eq!(refusal(market.edit(&typed, times(90, 80))), "invalid_request");
    assert_eq!(refusal(market.edit(&typed, list(&[KETTLE]))), "invalid_request");
    let to_platform = DiscountEdit { range: Some(DiscountRange::Platform), ..DiscountEdit::default() };
    assert_eq!(refusal(market.edit(&typed, to_platform)), "invalid_request");

    let mended =
        market.edit(&typed, DiscountEdit { rule: Some("３０ - 20".into()), ..times(10, 20) }).unwrap();
    assert_eq!((mended.id, mended.unique_key, mended.version), (typed.id, typed.unique_key, Version(2)));
    assert_eq!([offs_at(&market, 15), offs_at(&market, 70)], [[20, 20, 0, 0], [0; 4]]);
    assert_eq!(market.writing_nothing(|| market.edit(&typed, rule("30-20"))), Ok(mended));
    market.wait_until(minute(20));
    assert_eq!(refusal(market.edit(&typed, rule("30-3"))), "wrong_state");
}

#[test]
fn an_edit_keeps_to_the_overlap_rule_and_frees_what_it_gives_up() {
    let market = given_shelves();
    let early = market.create(discount("30-1").listing(&[KETTLE]).during(10..20)).unwrap();
    let late = market.create(discount("30-2").listing(&[KETTLE]).during(30..40)).unwrap();
    assert_eq!(refusal(market.edit(&early, times(10, 31))), "discount_overlap");
    market.edit(&early, times(50, 60)).unwrap();
    assert_eq!([15, 35, 55].map(|at| offs_at(&market, at)[0]), [0, 2, 1]);
    assert_eq!(
        refusal(market.create(discount("30-3").listing(&[KETTLE]).during(55..56))),
        "discount_overlap"
    );

    market.edit(&early, DiscountEdit { products: Some(names(&["teapot"])), ..times(30, 40) }).unwrap();
    assert_eq!(offs_at(&market, 35), [2, 1, 0, 0]);
    let whole_store = DiscountEdit { range: Some(DiscountRange::Store), ..DiscountEdit::default() };
    assert_eq!(refusal(market.edit(&early, whole_store.clone())), "discount_overlap");
    market.edit(&late, DiscountEdit { layer: Some(Layer(2)), ..DiscountEdit::default() }).unwrap();
    market.edit(&early, whole_store).unwrap();
    assert_eq!(offs_at(&market, 35), [3, 1, 0, 0]);
    assert_eq!(
        refusal(market.edit(&late, DiscountEdit { layer: Some(Layer::FIRST), ..DiscountEdit::default() })),
        "discount_overlap"
    );
}

#[test]
fn a_venues_discount_is_edited_at_every_seller_or_at_none() {
    let market = given_shelves();
    let venue = market.venue(0..120, &[]);
    let across =
        discount("30-5").at(&venue).listing(&[ACME_KETTLE, BOLT_KETTLE]).giving("30-5", &[BOLT_TEAPOT]);
    let across = market.create(across.during(10..20)).unwrap();
    market.create(discount("30-1").of(OTHER_SELLER).listing(&[KETTLE]).during(30..40)).unwrap();
    assert_eq!(refusal(market.edit(&across, times(30, 40))), "discount_overlap");
    assert_eq!(offs_at(&market, 15), [5, 0, 5, 0]);

    market.edit(&across, DiscountEdit { products: Some(names(&[ACME_TEAPOT])), ..times(30, 40) }).unwrap();
    assert_eq!([offs_at(&market, 15), offs_at(&market, 35)], [[0; 4], [0, 5, 1, 0]]);
    let delist = || market.send(PutProduct { listed: Some(false), ..product(BOLT_TEAPOT, yuan(40), 0) });
    assert_eq!(refusal(delist()), "product_is_gift");
    assert_eq!(refusal(market.edit(&across, rule("30-6"))), "invalid_gift");
    market.edit(&across, DiscountEdit { gifts: Some(Vec::new()), ..rule("30-6") }).unwrap();
    delist().unwrap();

    market.move_venue(&venue, 0..35).unwrap();
    assert_eq!(
        market.query(GetDiscount { discount_id: across.id }).unwrap().discount.window,
        minutes(30..35)
    );
}

#[test]
fn a_running_discount_changes_only_its_name_end_rule_and_limits_and_orders_keep_their_prices() {
    let market = given_shelves();
    let running = market.run(discount("30-5").listing(&[KETTLE]));
    let order = market.order_with(BUYER, &[]).unwrap();
    let members = NewTargeting { matching: Patch::Keep, segments: Some([id("gold")].into()) };
    for frozen in [
        times(5, 120),
        list(&["teapot"]),
        DiscountEdit { priority: Some(1), ..DiscountEdit::default() },
        DiscountEdit { targeting: members, ..DiscountEdit::default() },
    ] {
        assert_eq!(refusal(market.edit(&running, frozen)), "wrong_state");
    }
    let (name, ends_at, products) = (Some("Longer".into()), Some(minute(500)), Some(names(&[KETTLE])));
    market.edit(&running, DiscountEdit { name, ends_at, products, ..rule("30-7") }).unwrap();
    market.wait_until(minute(5));
    assert_eq!((offs_at(&market, 400)[0], market.reread(&order).terms.price.total), (7, yuan(35)));

    market.action(&running, LifecycleAction::End);
    assert_eq!(
        market.query(GetDiscount { discount_id: running.id }).unwrap().discount.ended_at,
        Some(minute(5))
    );
}

#[test]
fn a_limit_is_added_for_later_orders_lowered_to_what_is_used_and_lifted_without_a_reset() {
    let market = given_shelves();
    let running = market.run(discount("30-5"));
    let uncounted = market.order_with(BUYER, &[]).unwrap();
    market.wait(MINUTE);
    let per_buyer = |limit| limits(LimitsEdit { per_buyer: limit, ..LimitsEdit::default() });
    assert_eq!(market.edit(&running, per_buyer(Patch::Set(2))).unwrap().counted_since, Some(minute(1)));
    market.cancel(&uncounted).unwrap();
    assert_eq!([BUYER; 3].map(|buyer| pays(&market, buyer)), [35, 35, 40].map(yuan));

    let budget = |major| limits(LimitsEdit { budget: Patch::Set(yuan(major)), ..LimitsEdit::default() });
    for too_low in [per_buyer(Patch::Set(1)), limits(total_of(1)), budget(9)] {
        assert_eq!(refusal(market.edit(&running, too_low)), "invalid_request");
    }
    assert_eq!(market.edit(&running, per_buyer(Patch::Clear)).unwrap().limits, Limits::default());
    assert_eq!(pays(&market, BUYER), yuan(35));
    assert_eq!(refusal(market.edit(&running, per_buyer(Patch::Set(2)))), "invalid_request");
    market.edit(&running, budget(15)).unwrap();
    assert_eq!(pays(&market, OTHER_BUYER), yuan(40));
}

#[test]
fn a_write_under_a_stale_version_is_refused() {
    let market = given_shelves();
    let venue = market.venue(0..120, &[]);
    for new in [
        discount("30-5").listing(&[KETTLE]),
        discount("30-5").at(&venue).listing(&[BOLT_KETTLE]).during(9..20),
    ] {
        let created = market.create(new).unwrap();
        let edit_at = |version| {
            let mut saga = market.saga(None);
            saga.expect_version(Some(Version(version)));
            finished(edit(&mut saga, created.id, rule("30-6"))).map(|edited| edited.discount.version)
        };
        market.add_products(&created, &[ACME_TEAPOT]).unwrap();
        assert_eq!(edit_at(1), Err(Refusal::VersionMismatch { version: Version(2) }));
        assert_eq!(edit_at(2), Ok(Version(3)));
    }
}

#[test]
fn a_retry_gets_its_first_answer_after_edits() {
    let market = given_shelves();
    let create_once =
        || finished(create(&mut market.saga(Some(key("once", "body"))), discount("30-5"))).unwrap();
    let first = create_once();
    market.edit(&first.inner().discount, rule("30-6")).unwrap();
    market.edit(&first.inner().discount, times(5, 9)).unwrap();
    market.action(&first.inner().discount, LifecycleAction::End);
    market.restart_after(MINUTE);
    assert_eq!(create_once(), first);
}

#[test]
fn a_platform_discount_that_is_extended_or_matched_anew_is_found_by_every_seller() {
    let market = given_shelves();
    market.send(categorise(BOLT_TEAPOT, "tea")).unwrap();
    let everywhere = market.create(discount("30-5").everywhere().targeted(in_category("toys"))).unwrap();
    market.edit(&everywhere, DiscountEdit { targeting: in_category("tea"), ..times(60, 300) }).unwrap();
    assert_eq!([59, 299, 300].map(|at| offs_at(&market, at)), [[0; 4], [0, 0, 0, 5], [0; 4]]);
}
