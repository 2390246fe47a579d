//! Coupons, each written by the partition that owns it.

use tillroll_events::{
    Coupon, CouponChange, CouponEvent, CouponId, Limits, Money, Percent, Reduction, RunState, SellerId,
    Tally, ThresholdOn, Timestamp, VenueId, Version, Window,
};

use super::targeting;
use crate::sql::{Json, Rows, table};

table! {
    /// Coupons without their codes, which are secret.
    coupons {
        key {
            id: CouponId,
        }
        columns {
            name: String,
            amount_off: Option<Money>,
            percent_off_bps: Option<Percent>,
            max_off: Option<Money>,
            threshold: Money,
            seller_id: Option<SellerId>,
            venue_id: Option<VenueId>,
            products: Json,
            platform_funded_bps: Percent,
            starts_at: Timestamp,
            ends_at: Option<Timestamp>,
            state: RunState,
            total: Option<u64>,
            limit_per_buyer: Option<u64>,
            issued: u64,
            in_use: u64,
            spent: Money,
            threshold_on: ThresholdOn,
            r#match: Option<Json>,
            segments: Json,
            advertised: Option<bool>,
            /// The coupon's part of its venue's window, as the log stores it.
            slot: Option<Json>,
            version: Version,
            ended_at: Option<Timestamp>,
        }
        indexes {
            (seller_id, id),
            (venue_id, id),
        }
    }
}

/// The columns that only claims and uses write.
const TALLY: &[usize] = &[
    coupons::ColumnIndex::issued as usize,
    coupons::ColumnIndex::in_use as usize,
    coupons::ColumnIndex::spent as usize,
];

pub(super) fn project(rows: &mut Rows, event: &CouponEvent) {
    match event {
        CouponEvent::Changed { change: CouponChange::Created, coupon } => rows.put(row_of(coupon)),
        CouponEvent::Changed { coupon, .. } => rows.patch_all_but(TALLY, row_of(coupon)),
        CouponEvent::Batch { .. } | CouponEvent::CodesFiled { .. } => {}
    }
}

fn row_of(coupon: &Coupon) -> coupons::Row {
    let (amount_off, percent_off_bps) = match coupon.reduction {
        Reduction::Amount(amount) => (Some(amount), None),
        Reduction::Percent(percent) => (None, Some(percent)),
    };
    let (r#match, segments) = targeting::to_columns(&coupon.targeting);
    coupons::Row {
        id: coupon.id,
        name: coupon.name.clone(),
        amount_off,
        percent_off_bps,
        max_off: coupon.max_off,
        threshold: coupon.threshold,
        seller_id: coupon.seller_id.clone(),
        venue_id: coupon.venue_id,
        products: Json::of(&coupon.products),
        platform_funded_bps: coupon.platform_funded,
        starts_at: coupon.window.starts_at,
        ends_at: Some(coupon.window.ends_at).filter(|end| *end < Timestamp::MAX),
        state: coupon.state,
        total: coupon.limits.total,
        limit_per_buyer: coupon.limits.per_buyer,
        issued: 0,
        in_use: 0,
        spent: Money::ZERO,
        threshold_on: coupon.threshold_on,
        r#match,
        segments,
        advertised: coupon.advertised,
        slot: coupon.slot.as_ref().map(Json::of),
        version: coupon.version,
        ended_at: coupon.ended_at,
    }
}

pub(super) fn set_tally(rows: &mut Rows, coupon_id: CouponId, Tally { issued, in_use, spent }: Tally) {
    let cells = [coupons::issued(issued), coupons::in_use(in_use), coupons::spent(spent)];
    rows.patch(coupons::key(coupon_id), cells);
}

impl coupons::Row {
    pub(crate) fn into_record(self) -> Option<(Coupon, Tally)> {
        let coupon = Coupon {
            id: self.id,
            name: self.name,
            reduction: self
                .amount_off
                .map(Reduction::Amount)
                .or(self.percent_off_bps.map(Reduction::Percent))?,
            max_off: self.max_off,
            threshold: self.threshold,
            seller_id: self.seller_id,
            venue_id: self.venue_id,
            products: self.products.parse()?,
            platform_funded: self.platform_funded_bps,
            window: Window { starts_at: self.starts_at, ends_at: self.ends_at.unwrap_or(Timestamp::MAX) },
            slot: self.slot.map_or(Some(None), |json| json.parse())?,
            code: None,
            limits: Limits { budget: None, total: self.total, per_buyer: self.limit_per_buyer },
            state: self.state,
            threshold_on: self.threshold_on,
            targeting: targeting::from_columns(self.r#match, &self.segments)?,
            advertised: self.advertised,
            version: self.version,
            ended_at: self.ended_at,
        };
        Some((coupon, Tally { issued: self.issued, in_use: self.in_use, spent: self.spent }))
    }
}
