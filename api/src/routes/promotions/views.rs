//! Promotions as callers see them, under the names that their requests use.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::Status;
use tillroll_commands::offers::coupons::CouponInUse;
use tillroll_commands::offers::discounts::{DiscountInUse, ProductName};
use tillroll_events::{
    CodeBatch, CodeBatchId, CouponCode, CouponId, Digest, Discount, DiscountId, Money, ProductId, ProductSet,
    Reduction, RunState, SellerId, Tier, Timestamp, Venue, VenueId, VenueKind, Window,
};
use tillroll_infra::now;
use tillroll_projections::offer_fields::{
    CouponFields, CouponLimitFields, DiscountFields, DiscountLimitFields,
};

use super::warnings::Warnings;
use crate::access::Roles;
use crate::app::Call;
use crate::http::Percentage;

/// Names each product as `seller:product`, or just `product` if it belongs to the promotion's own seller.
fn product_names(products: &ProductSet, own: Option<&SellerId>) -> Vec<String> {
    let name = |(seller_id, product_id): (&SellerId, &ProductId)| ProductName {
        seller_id: (Some(seller_id) != own).then(|| seller_id.clone()),
        product_id: product_id.clone(),
    };
    products.iter().map(name).map(|name| name.to_string()).collect()
}

/// Exactly one of `amount_off` and `percent_off` is null.
#[derive(Serialize, JsonSchema)]
struct ReductionView {
    amount_off: Option<Money>,
    percent_off: Option<Percentage>,
}

impl From<Reduction> for ReductionView {
    fn from(reduction: Reduction) -> Self {
        match reduction {
            Reduction::Amount(amount) => Self { amount_off: Some(amount), percent_off: None },
            Reduction::Percent(percent) => Self { amount_off: None, percent_off: Some(Percentage(percent)) },
        }
    }
}

/// What a buyer may know of a discount.
#[derive(Serialize, JsonSchema)]
pub struct DiscountTerms {
    #[serde(flatten)]
    fields: DiscountFields,
    /// Lowest threshold first.
    tiers: Vec<TierView>,
    gifts: Vec<GiftView>,
    #[serde(flatten)]
    window: Window,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Tier")]
struct TierView {
    rule: String,
    /// In minor currency units, or a quantity for `quantity_percent`.
    threshold: u64,
    #[serde(flatten)]
    reduction: ReductionView,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Gift")]
struct GiftView {
    rule: String,
    product_ids: Vec<String>,
}

impl From<Discount> for DiscountTerms {
    fn from(discount: Discount) -> Self {
        let fields = DiscountFields::from(&discount);
        let Discount { seller_id, tiers, window, .. } = discount;
        let gift = |tier: &Tier| GiftView {
            rule: tier.rule.clone(),
            product_ids: product_names(&tier.gifts, seller_id.as_ref()),
        };
        let gifts = tiers.iter().filter(|tier| !tier.gifts.is_empty()).map(gift).collect();
        let tier = |Tier { rule, threshold, reduction, .. }| TierView {
            rule,
            threshold,
            reduction: reduction.into(),
        };
        let tiers = tiers.into_iter().map(tier).collect();
        Self { fields, tiers, gifts, window }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Discount")]
pub struct DiscountView {
    /// Null in a dry run that would create the discount.
    id: Option<DiscountId>,
    status: Status,
    #[serde(flatten)]
    terms: DiscountTerms,
    unique_key: Digest,
    platform_funded_percent: Percentage,
    #[serde(flatten)]
    limits: DiscountLimitFields,
    /// How many orders use the discount, unpaid ones included. Null if it has no limit, because uses are then not
    /// counted.
    uses: Option<u64>,
    /// What the discount took off those orders.
    spent: Option<Money>,
    #[serde(flatten)]
    warnings: Warnings,
}

impl From<DiscountInUse> for DiscountView {
    fn from(discount: DiscountInUse) -> Self {
        Self::at(now(), discount)
    }
}

impl DiscountView {
    pub fn at(instant: Timestamp, DiscountInUse { discount, tally }: DiscountInUse) -> Self {
        let limits = discount.limits;
        let is_counted = limits != Default::default();
        Self {
            id: Some(discount.id),
            status: Status::at(instant, discount.state, discount.window),
            unique_key: discount.unique_key,
            platform_funded_percent: Percentage(discount.platform_funded),
            limits: limits.into(),
            uses: is_counted.then_some(tally.issued),
            spent: is_counted.then_some(tally.spent),
            terms: discount.into(),
            warnings: Warnings::default(),
        }
    }

    pub(super) fn unsaved(discount: DiscountInUse, warnings: Warnings) -> Self {
        Self { id: None, warnings, ..discount.into() }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Venue")]
pub struct VenueView {
    /// Null in a dry run that would create the venue.
    pub(super) id: Option<VenueId>,
    name: String,
    status: Status,
    kind: VenueKind,
    seller_id: Option<SellerId>,
    #[serde(flatten)]
    window: Window,
    #[serde(flatten)]
    pub(super) warnings: Warnings,
}

impl From<Venue> for VenueView {
    fn from(venue: Venue) -> Self {
        let kind = venue.kind();
        let Venue { id, name, seller_id, window, ended } = venue;
        let state = if ended { RunState::Ended } else { RunState::Active };
        let (status, warnings) = (Status::at(now(), state, window), Warnings::default());
        Self { id: Some(id), name, status, kind, seller_id, window, warnings }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Coupon")]
pub struct CouponView {
    /// Null in a dry run that would create the coupon.
    pub(super) id: Option<CouponId>,
    name: String,
    status: Status,
    #[serde(flatten)]
    reduction: ReductionView,
    #[serde(flatten)]
    fields: CouponFields,
    /// The coupon is restricted to these products, unless the list is empty.
    product_ids: Vec<String>,
    platform_funded_percent: Percentage,
    starts_at: Timestamp,
    /// Null if the coupon never ends.
    ends_at: Option<Timestamp>,
    /// Shown only to callers who manage the coupon, and never in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<CouponCode>,
    #[serde(flatten)]
    limits: CouponLimitFields,
    /// How many have been claimed, or taken by an order with a code. `total` limits this.
    issued: u64,
    /// How many orders use the coupon, unpaid ones included.
    uses: u64,
    /// What the coupon took off those orders.
    spent: Money,
    #[serde(flatten)]
    pub(super) warnings: Warnings,
}

impl CouponView {
    pub fn new<const ROLES: Roles>(CouponInUse { coupon, tally }: CouponInUse, viewer: &Call<ROLES>) -> Self {
        Self {
            id: Some(coupon.id),
            fields: CouponFields::from(&coupon),
            name: coupon.name,
            status: Status::at(now(), coupon.state, coupon.window),
            reduction: coupon.reduction.into(),
            product_ids: product_names(&coupon.products, coupon.seller_id.as_ref()),
            code: coupon.code.filter(|_| viewer.manages(coupon.seller_id.as_ref())),
            platform_funded_percent: Percentage(coupon.platform_funded),
            starts_at: coupon.window.starts_at,
            ends_at: Some(coupon.window.ends_at).filter(|ends_at| *ends_at < Timestamp::MAX),
            limits: coupon.limits.into(),
            issued: tally.issued,
            uses: tally.in_use,
            spent: tally.spent,
            warnings: Warnings::default(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CodeBatch")]
pub struct BatchView {
    id: CodeBatchId,
    coupon_id: CouponId,
    /// The batch's own status. A code works only while its coupon is running too.
    status: Status,
    /// How many codes the batch has.
    total: u64,
}

impl From<CodeBatch> for BatchView {
    fn from(CodeBatch { id, coupon_id, total, state }: CodeBatch) -> Self {
        Self { id, coupon_id, status: Status::at(now(), state, Window::ALWAYS), total }
    }
}
