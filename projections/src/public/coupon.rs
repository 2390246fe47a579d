//! Public events about a coupon, never with a code. Their subject is its id.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    BuyerId, Coupon, CouponChange, CouponEvent, CouponId, Money, OrderId, ProductSet, Reduction, RunState,
    SellerId, Timestamp, UsageChange, UsageEvent, VenueId,
};

use super::{Data, News, in_pieces};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CouponData {
    coupon_id: CouponId,
    name: String,
    amount_off: Option<Money>,
    percent_off: Option<f64>,
    max_off: Option<Money>,
    threshold: Money,
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
    /// Unless it is 0, the coupon is only for the products that follow its creation.
    product_count: usize,
    platform_funded_percent: f64,
    starts_at: Timestamp,
    ends_at: Option<Timestamp>,
    total: Option<u64>,
    limit_per_buyer: Option<u64>,
    state: RunState,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct CouponListData {
    coupon_id: CouponId,
    /// By seller. A long list comes in several events.
    products: ProductSet,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct UseData {
    coupon_id: CouponId,
    buyer_id: BuyerId,
    /// Absent for a claim.
    order_id: Option<OrderId>,
    /// What it takes off that order. A part refund reduces it.
    amount: Option<Money>,
    /// The coupon's count afterwards of those claimed, or taken by an order without a claim.
    issued: u64,
    /// The coupon's count afterwards of those held or spent by orders.
    in_use: u64,
}

pub(super) fn news(event: &CouponEvent) -> Vec<News> {
    let CouponEvent::Changed { change, coupon } = event else { return Vec::new() };
    let kind = match change {
        CouponChange::Created => Data::CouponCreated,
        CouponChange::Paused => Data::CouponPaused,
        CouponChange::Resumed => Data::CouponResumed,
        CouponChange::Raised => Data::CouponLimitsRaised,
        CouponChange::Moved => Data::CouponMoved,
        CouponChange::Ended => Data::CouponEnded,
    };
    let mut data = vec![kind(describe(coupon))];
    if *change == CouponChange::Created {
        let lists =
            in_pieces(&coupon.products).map(|products| CouponListData { coupon_id: coupon.id, products });
        data.extend(lists.map(Data::CouponProductsAdded));
    }
    data.into_iter().map(|data| News::about(coupon.id, data)).collect()
}

pub(super) fn use_news(event: &UsageEvent) -> Option<News> {
    let coupon_id = event.offer_id.coupon()?;
    let kind = match event.change {
        UsageChange::Claimed => Data::CouponClaimed,
        UsageChange::Held => Data::CouponHeld,
        UsageChange::Confirmed => Data::CouponSpent,
        UsageChange::Released => Data::CouponReleased,
        UsageChange::Reduced => Data::CouponReduced,
        UsageChange::Returned => Data::CouponReturned,
    };
    let (order_id, amount) = event.order.as_ref().map(|taken| (taken.order_id, taken.amount)).unzip();
    let (buyer_id, issued, in_use) = (event.buyer_id.clone(), event.tally.issued, event.tally.in_use);
    let data = kind(UseData { coupon_id, buyer_id, order_id, amount, issued, in_use });
    Some(News { order_id, ..News::about(coupon_id, data) })
}

fn describe(coupon: &Coupon) -> CouponData {
    let (amount_off, percent_off) = match coupon.reduction {
        Reduction::Amount(amount) => (Some(amount), None),
        Reduction::Percent(percent) => (None, Some(percent.as_f64())),
    };
    CouponData {
        coupon_id: coupon.id,
        name: coupon.name.clone(),
        amount_off,
        percent_off,
        max_off: coupon.max_off,
        threshold: coupon.threshold,
        seller_id: coupon.seller_id.clone(),
        venue_id: coupon.venue_id,
        product_count: coupon.products.len(),
        platform_funded_percent: coupon.platform_funded.as_f64(),
        starts_at: coupon.window.starts_at,
        ends_at: Some(coupon.window.ends_at).filter(|end| *end < Timestamp::MAX),
        total: coupon.limits.total,
        limit_per_buyer: coupon.limits.per_buyer,
        state: coupon.state,
    }
}
