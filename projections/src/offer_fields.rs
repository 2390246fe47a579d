//! The fields that an offer's API view and its public events have in common. Both flatten these structs into their
//! JSON, so a field added here appears in both. The stored types in `events` stay separate, and can change alone.
//!
//! The structs have no doc comments, because one would become the description of each schema that flattens it.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{Coupon, Discount, DiscountRange, DiscountType, Limits, Money, SellerId, VenueId};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DiscountFields {
    name: String,
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
    range: DiscountRange,
    #[serde(rename = "type")]
    kind: DiscountType,
    rule: String,
}

impl From<&Discount> for DiscountFields {
    fn from(discount: &Discount) -> Self {
        Self {
            name: discount.name.clone(),
            seller_id: discount.seller_id.clone(),
            venue_id: discount.venue_id,
            range: discount.range,
            kind: discount.kind,
            rule: discount.rule.clone(),
        }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DiscountLimitFields {
    budget: Option<Money>,
    max_uses: Option<u64>,
    max_uses_per_buyer: Option<u64>,
}

impl From<Limits> for DiscountLimitFields {
    fn from(Limits { budget, total, per_buyer }: Limits) -> Self {
        Self { budget, max_uses: total, max_uses_per_buyer: per_buyer }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CouponFields {
    max_off: Option<Money>,
    threshold: Money,
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
}

impl From<&Coupon> for CouponFields {
    fn from(coupon: &Coupon) -> Self {
        Self {
            max_off: coupon.max_off,
            threshold: coupon.threshold,
            seller_id: coupon.seller_id.clone(),
            venue_id: coupon.venue_id,
        }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CouponLimitFields {
    total: Option<u64>,
    limit_per_buyer: Option<u64>,
}

impl From<Limits> for CouponLimitFields {
    fn from(limits: Limits) -> Self {
        Self { total: limits.total, limit_per_buyer: limits.per_buyer }
    }
}
