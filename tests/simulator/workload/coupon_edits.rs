//! Edits of coupons, scheduled or running, held or not.

use tillroll_commands::offers::LimitsEdit;
use tillroll_commands::offers::coupons::{self, CouponEdit};
use tillroll_commands::{Patch, Refusal};
use tillroll_events::{
    Coupon, CouponChange, CouponEvent, CouponId, Event, Money, Reduction, ThresholdOn, Timestamp,
};

use super::coupons::UsableCoupon;
use super::{Attempt, Counters, IN_USE, Outcome, SCHEDULED};

operations! {
    1 => raise_a_coupons_limits,
    4 => change_the_limits_of_a_used_coupon,
    2 => change_a_coupons_terms,
    8 => change_what_a_coupon_covers,
    3 => change_a_coupons_code,
}

async fn send(attempt: &Attempt, coupon_id: CouponId, edit: CouponEdit) -> Outcome {
    let edited = coupons::edit(&mut attempt.saga(), coupon_id, edit).await?;
    Ok(attempt.answered_with(&edited, &edited.coupon))
}

async fn raise_a_coupons_limits(attempt: &Attempt) -> Outcome {
    let coupon: Coupon = attempt.pick_to_change()?;
    send(attempt, coupon.id, CouponEdit { limits: attempt.raised(coupon.limits), ..CouponEdit::default() })
        .await
}

async fn change_the_limits_of_a_used_coupon(attempt: &Attempt) -> Outcome {
    let (coupon_id, limits) = (attempt.pick_from(Some(IN_USE))?, attempt.limits_edit());
    let edit = CouponEdit { limits: LimitsEdit { budget: Patch::Keep, ..limits }, ..CouponEdit::default() };
    attempt
        .counting_low_limits("limit: of a coupon, refused as too low", send(attempt, coupon_id, edit).await)
}

async fn change_a_coupons_terms(attempt: &Attempt) -> Outcome {
    let (coupon, rng) = (attempt.pick_to_change::<Coupon>()?, &attempt.rng);
    let edit = CouponEdit {
        reduction: Some(Reduction::Amount(Money(100 * attempt.quantity() as i64))),
        threshold: Some(Money(rng.pick(&[0, 0, 900]))),
        threshold_on: Some(rng.pick(ThresholdOn::ALL)),
        advertised: Some(rng.one_in(2)),
        ..CouponEdit::default()
    };
    let edited = send(attempt, coupon.id, edit).await;
    let is_held = |refusal: &Refusal| refusal.to_string().contains("held by buyers");
    attempt.count("coupon: kept from getting worse for its holders", edited.as_ref().is_err_and(is_held));
    edited
}

async fn change_what_a_coupon_covers(attempt: &Attempt) -> Outcome {
    let (coupon, mut edit) =
        (attempt.pick_to_change_from::<Coupon>(attempt.maybe(SCHEDULED))?, CouponEdit::default());
    let seller_id = coupon.seller_id.as_ref();
    let window = if coupon.window.ends_at < Timestamp::MAX {
        attempt.shifted(coupon.window)
    } else {
        attempt.window(2)
    };
    match attempt.rng.in_range(1..=7) {
        1 => (edit.starts_at, edit.ends_at) = (Some(window.starts_at), Patch::Set(window.ends_at)),
        2 => edit.ends_at = attempt.patch(window.ends_at),
        3 => edit.targeting = attempt.retargeting(seller_id),
        _ => edit.products = Some(attempt.product_names(seller_id)),
    }
    attempt.counting_overlaps("overlap: an edit of a venue's coupon", send(attempt, coupon.id, edit).await)
}

async fn change_a_coupons_code(attempt: &Attempt) -> Outcome {
    let (coupon, code) = (attempt.pick_to_change_from::<Coupon>(attempt.maybe(SCHEDULED))?, attempt.code());
    attempt.remember(UsableCoupon { typed: code.to_string(), holder: None });
    let code = if attempt.rng.one_in(5) { Patch::Clear } else { Patch::Set(code) };
    send(attempt, coupon.id, CouponEdit { code, ..CouponEdit::default() }).await
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Coupon(CouponEvent::Changed { change, coupon }) = event else { return };
    counters.count("coupon: limits raised", *change == CouponChange::Raised);
    counters.count("coupon: edited in a venue", *change == CouponChange::Edited && coupon.venue_id.is_some());
}
