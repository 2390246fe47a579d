//! Coupons, each written by the partition that owns it.

use tillroll_events::{
    Coupon, CouponChange, CouponEvent, CouponId, Limits, Money, Percent, Reduction, RunState, SellerId,
    Tally, Timestamp, VenueId, Window,
};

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
        }
        indexes {
            (seller_id, id),
            (venue_id, id),
        }
    }
}

pub(super) fn project(rows: &mut Rows, event: &CouponEvent) {
    match event {
        CouponEvent::Changed { change: CouponChange::Created, coupon } => create(rows, coupon),
        CouponEvent::Changed { coupon, .. } => update(rows, coupon),
        CouponEvent::Batch { .. } | CouponEvent::CodesFiled { .. } => {}
    }
}

fn end_of(coupon: &Coupon) -> Option<Timestamp> {
    Some(coupon.window.ends_at).filter(|end| *end < Timestamp::MAX)
}

fn create(rows: &mut Rows, coupon: &Coupon) {
    let (amount_off, percent_off_bps) = match coupon.reduction {
        Reduction::Amount(amount) => (Some(amount), None),
        Reduction::Percent(percent) => (None, Some(percent)),
    };
    rows.put(coupons::Row {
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
        ends_at: end_of(coupon),
        state: coupon.state,
        total: coupon.limits.total,
        limit_per_buyer: coupon.limits.per_buyer,
        issued: 0,
        in_use: 0,
        spent: Money::ZERO,
    });
}

/// Patches the row, because writing a whole one would wipe the tally.
fn update(rows: &mut Rows, coupon: &Coupon) {
    let Limits { total, per_buyer, .. } = coupon.limits;
    let cells = [
        coupons::state(coupon.state),
        coupons::total(total),
        coupons::limit_per_buyer(per_buyer),
        coupons::starts_at(coupon.window.starts_at),
        coupons::ends_at(end_of(coupon)),
    ];
    rows.patch(coupons::key(coupon.id), cells);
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
            slot: None,
            code: None,
            limits: Limits { budget: None, total: self.total, per_buyer: self.limit_per_buyer },
            state: self.state,
        };
        Some((coupon, Tally { issued: self.issued, in_use: self.in_use, spent: self.spent }))
    }
}
