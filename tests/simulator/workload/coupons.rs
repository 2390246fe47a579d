//! Coupons: claimed, typed and single-use.

use tillroll_commands::offers::coupons::{
    self, ClaimCoupon, GetCodes, GetCoupon, MakeCodes, NewCoupon, RaiseCoupon, SetCodeBatchState,
    SetCouponState,
};
use tillroll_commands::offers::venues;
use tillroll_events::{
    BuyerId, CodeBatch, Coupon, CouponChange, CouponEvent, Event, Money, Percent, Reduction, Route,
    UsageChange, UsageEvent, Venue,
};

use super::{Attempt, Outcome, Reader, Tally};

acts! {
    5 => create_coupon,
    3 => claim_coupon,
    2 => make_codes,
    2 => import_codes,
    1 => steer_coupon,
    1 => steer_code_batch,
    1 => raise_coupon,
}

/// What a cart can name, and whose it is if it was claimed.
#[derive(Clone, serde::Serialize)]
pub struct Voucher {
    pub typed: String,
    pub holder: Option<BuyerId>,
}

async fn create_coupon(attempt: &Attempt) -> Outcome {
    let dice = &attempt.dice;
    let venue = attempt.recall::<Venue>().ok().filter(|_| dice.one_in(2));
    let seller_id = match &venue {
        Some(venue) => venue.seller_id.clone(),
        None => dice.one_in(4).then(|| attempt.seller()),
    };
    let (starts_at, ends_at) = match &venue {
        Some(venue) => attempt.part_of(venue.window),
        None => (None, dice.one_in(3).then(|| attempt.window(4).ends_at)),
    };
    let new = NewCoupon {
        name: "Welcome".into(),
        reduction: Reduction::Amount(Money(100 * attempt.quantity() as i64)),
        max_off: None,
        threshold: Money::ZERO,
        venue_id: venue.map(|venue| venue.id),
        products: if dice.one_in(4) { attempt.product_names(seller_id.as_ref()) } else { Vec::new() },
        platform_funded: (seller_id.is_none() && dice.one_in(2)).then_some(Percent(4_000)),
        seller_id,
        starts_at,
        ends_at,
        code: (!dice.one_in(3)).then(|| format!("save{}", dice.within(1..=20)).parse().unwrap()),
        total: dice.pick(&[None, Some(1), Some(3)]),
        limit_per_buyer: dice.pick(&[None, Some(1)]),
    };
    let created = coupons::create(&mut attempt.saga(), Route(dice.any() as u16), new).await;
    let created = attempt.minding_overlap("overlap: a venue's coupon", created)?;
    attempt.share(created.coupon.clone());
    if let Some(code) = &created.coupon.code {
        attempt.share(Voucher { typed: code.to_string(), holder: None });
    }
    Ok(match created.coupon.venue_id {
        Some(_) => attempt.publish(venues::Outcome::Coupon(Box::new(created))),
        None => attempt.publish(created),
    })
}

async fn claim_coupon(attempt: &Attempt) -> Outcome {
    let (coupon_id, buyer_id) = (attempt.recall::<Coupon>()?.id, attempt.buyer());
    let receipt = attempt.send(ClaimCoupon { coupon_id, buyer_id: buyer_id.clone() }).await?;
    attempt.share(Voucher { typed: coupon_id.to_string(), holder: Some(buyer_id) });
    Ok(receipt)
}

async fn make_codes(attempt: &Attempt) -> Outcome {
    let (mut saga, coupon_id) = (attempt.saga(), attempt.recall::<Coupon>()?.id);
    let batch = saga.send(MakeCodes::NewBatch { coupon_id, count: attempt.quantity() }).await?;
    if let Ok((_, codes)) = saga.query(GetCodes { batch_id: batch.id, skip: 0, limit: 1 }).await {
        attempt.share(Voucher { typed: codes[0].to_string(), holder: None });
    }
    Ok(attempt.publish(batch))
}

/// The codes are few, and among them are those that coupons are created with.
async fn import_codes(attempt: &Attempt) -> Outcome {
    let coupon_id = attempt.recall::<Coupon>()?.id;
    let codes = [(); 2].map(|()| format!("save{}", attempt.dice.within(15..=30)).parse().unwrap());
    let imported = coupons::import_codes(&mut attempt.saga(), coupon_id, codes.into()).await?;
    for code in &imported.new {
        attempt.share(Voucher { typed: code.to_string(), holder: None });
    }
    Ok(attempt.publish(imported.new))
}

async fn steer_coupon(attempt: &Attempt) -> Outcome {
    let action = attempt.action();
    attempt.send(SetCouponState { coupon_id: attempt.recall::<Coupon>()?.id, action }).await
}

async fn steer_code_batch(attempt: &Attempt) -> Outcome {
    let action = attempt.action();
    attempt.send(SetCodeBatchState { batch_id: attempt.recall::<CodeBatch>()?.id, action }).await
}

async fn raise_coupon(attempt: &Attempt) -> Outcome {
    let (coupon, more): (Coupon, _) = (attempt.recall()?, attempt.quantity());
    let [total, limit_per_buyer] =
        [coupon.limits.total, coupon.limits.per_buyer].map(|limit| limit.map(|limit| limit + more));
    attempt.send(RaiseCoupon { coupon_id: coupon.id, total, limit_per_buyer }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Coupon(CouponEvent::Changed { change: CouponChange::Created, coupon }) = event {
        reader.query(GetCoupon { coupon_id: coupon.id }).await;
    }
}

pub fn note(tally: &Tally, event: &Event) {
    let is_moved = matches!(event, Event::Coupon(CouponEvent::Changed { change: CouponChange::Moved, .. }));
    tally.note("coupon: moved with its venue", is_moved);
    let Event::Usage(UsageEvent { change, offer_id, order: Some(taken), .. }) = event else { return };
    tally.note("use: of a limited discount", offer_id.discount().is_some());
    tally.note("use: of a claimed coupon", taken.claimed);
    tally.note("use: of a single-use code", taken.single_use_code.is_some());
    tally.note("use: confirmed", *change == UsageChange::Confirmed);
    tally.note("use: released", *change == UsageChange::Released);
    tally.note("use: returned by a refund", *change == UsageChange::Returned);
}
