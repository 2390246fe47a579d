//! Single-use codes that were made elsewhere. One that its coupon has already stays as it is, spent or not.

use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::offers::coupons;
use tillroll_events::{CouponCode, CouponId};

use super::{Column, Effect, Form, Kind, Pass, Verdict, in_groups};

#[derive(Deserialize)]
pub struct CodeRow {
    coupon_id: CouponId,
    code: CouponCode,
}

impl Kind for CodeRow {
    const COLUMNS: &[Column] = &[
        Column::new("coupon_id", &["优惠券编号", "优惠券ID"], Form::Id),
        Column::new("code", &["券码", "兑换码", "优惠码", "coupon code"], Form::Code),
    ];
    const SUBJECT: &[&str] = &["code"];

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        in_groups(rows, |row| row.coupon_id, async |coupon_id, rows| add_all(coupon_id, rows, pass).await)
            .await
    }
}

async fn add_all(coupon_id: CouponId, rows: &[&CodeRow], pass: &Pass<'_>) -> Result<Vec<Verdict>, Refusal> {
    let codes = rows.iter().map(|row| row.code.clone()).collect();
    let imported = pass.saga(async |saga| coupons::import_codes(saga, coupon_id, codes).await).await?;
    let verdict = |row: &&CodeRow| match imported.taken.contains(&row.code) {
        true => Err(Refusal::invalid("code", "another coupon or batch has this code, or has had it")),
        false => Ok(Effect::of(imported.new.contains(&row.code))),
    };
    Ok(rows.iter().map(verdict).collect())
}
