//! The file of single-use codes that were generated elsewhere. A code that its coupon already has is left as it is,
//! spent or not.

use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::offers::coupons;
use tillroll_events::{CouponCode, CouponId};

use super::{Column, ColumnType, ImportPass, ImportRow, RowChange, RowResult, run_grouped};

#[derive(Deserialize)]
pub struct CodeRow {
    coupon_id: CouponId,
    code: CouponCode,
}

impl ImportRow for CodeRow {
    const COLUMNS: &[Column] = &[
        Column::new("coupon_id", &["优惠券编号", "优惠券ID"], ColumnType::Id),
        Column::new("code", &["券码", "兑换码", "优惠码", "coupon code"], ColumnType::Code),
    ];
    const KEY_COLUMNS: &[&str] = &["code"];

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        run_grouped(rows, |row| row.coupon_id, async |coupon_id, rows| add_all(coupon_id, rows, pass).await)
            .await
    }
}

async fn add_all(
    coupon_id: CouponId,
    rows: &[&CodeRow],
    pass: &ImportPass<'_>,
) -> Result<Vec<RowResult>, Refusal> {
    let codes = rows.iter().map(|row| row.code.clone()).collect();
    let imported = pass.saga(async |saga| coupons::import_codes(saga, coupon_id, codes).await).await?;
    let result = |row: &&CodeRow| match imported.taken.contains(&row.code) {
        true => Err(Refusal::invalid("code", "another coupon or batch has this code, or has had it")),
        false => Ok(RowChange::changed_if(imported.new.contains(&row.code))),
    };
    Ok(rows.iter().map(result).collect())
}
