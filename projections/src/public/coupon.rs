//! Public events about a coupon. Their subject is its id, and they never include a code.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    BuyerId, Coupon, CouponChange, CouponEvent, CouponId, Money, OrderId, ProductSet, Reduction, RunState,
    Timestamp, UsageChange, UsageEvent, Version,
};

use super::{EventData, EventDraft, chunks_of};
use crate::offer_fields::{CouponFields, CouponLimitFields, TargetingFields};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CouponData {
    coupon_id: CouponId,
    name: String,
    amount_off: Option<Money>,
    percent_off: Option<f64>,
    #[serde(flatten)]
    fields: CouponFields,
    #[serde(flatten)]
    targeting: TargetingFields,
    /// Unless this is 0, the coupon is restricted to the products in the `products_added` events that follow its
    /// creation or its latest edit.
    product_count: usize,
    platform_funded_percent: f64,
    starts_at: Timestamp,
    ends_at: Option<Timestamp>,
    #[serde(flatten)]
    limits: CouponLimitFields,
    state: RunState,
    /// Set if the coupon was ended early.
    ended_at: Option<Timestamp>,
    /// The `version` that the API shows.
    record_version: Version,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CouponListData {
    coupon_id: CouponId,
    /// Product ids by seller. A long list is split across several events.
    products: ProductSet,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct UseData {
    coupon_id: CouponId,
    buyer_id: BuyerId,
    /// Null for a claim.
    order_id: Option<OrderId>,
    /// What the coupon takes off that order. A partial refund reduces this.
    amount: Option<Money>,
    /// How many have been claimed, or taken by an order without a claim, after this event.
    issued: u64,
    /// How many are held or spent by orders after this event.
    in_use: u64,
}

pub(super) fn drafts(event: &CouponEvent) -> Vec<EventDraft> {
    let CouponEvent::Changed { change, coupon } = event else { return Vec::new() };
    let kind = match change {
        CouponChange::Created => EventData::CouponCreated,
        CouponChange::Paused => EventData::CouponPaused,
        CouponChange::Resumed => EventData::CouponResumed,
        CouponChange::Raised => EventData::CouponLimitsRaised,
        CouponChange::Edited => EventData::CouponEdited,
        CouponChange::Moved => EventData::CouponMoved,
        CouponChange::Ended => EventData::CouponEnded,
    };
    let mut data = vec![kind(data_of(coupon))];
    if matches!(change, CouponChange::Created | CouponChange::Edited) {
        let lists =
            chunks_of(&coupon.products).map(|products| CouponListData { coupon_id: coupon.id, products });
        data.extend(lists.map(EventData::CouponProductsAdded));
    }
    data.into_iter().map(|data| EventDraft::new(coupon.id, data)).collect()
}

pub(super) fn usage_draft(event: &UsageEvent) -> Option<EventDraft> {
    let coupon_id = event.offer_id.coupon()?;
    let kind = match event.change {
        UsageChange::Claimed => EventData::CouponClaimed,
        UsageChange::Held => EventData::CouponHeld,
        UsageChange::Confirmed => EventData::CouponSpent,
        UsageChange::Released => EventData::CouponReleased,
        UsageChange::Reduced => EventData::CouponReduced,
        UsageChange::Returned => EventData::CouponReturned,
    };
    let (order_id, amount) = event.order.as_ref().map(|taken| (taken.order_id, taken.amount)).unzip();
    let (buyer_id, issued, in_use) = (event.buyer_id.clone(), event.tally.issued, event.tally.in_use);
    let data = kind(UseData { coupon_id, buyer_id, order_id, amount, issued, in_use });
    Some(EventDraft { order_id, ..EventDraft::new(coupon_id, data) })
}

fn data_of(coupon: &Coupon) -> CouponData {
    let (amount_off, percent_off) = match coupon.reduction {
        Reduction::Amount(amount) => (Some(amount), None),
        Reduction::Percent(percent) => (None, Some(percent.as_f64())),
    };
    CouponData {
        coupon_id: coupon.id,
        name: coupon.name.clone(),
        amount_off,
        percent_off,
        fields: coupon.into(),
        targeting: (&*coupon.targeting, coupon.seller_id.as_ref()).into(),
        product_count: coupon.products.len(),
        platform_funded_percent: coupon.platform_funded.as_f64(),
        starts_at: coupon.window.starts_at,
        ends_at: Some(coupon.window.ends_at).filter(|end| *end < Timestamp::MAX),
        limits: coupon.limits.into(),
        state: coupon.state,
        ended_at: coupon.ended_at,
        record_version: coupon.version,
    }
}
