//! The file of sale prices. Rows with the same seller, name, times and segments make one price list.

use serde::{Deserialize, Deserializer};
use tillroll_commands::Refusal;
use tillroll_commands::offers::price_lists::{ImportPrices, NewPriceList};
use tillroll_commands::offers::targeting::NewTargeting;
use tillroll_events::{Label, ProductId, SellerId, Timestamp, Window};

use super::{
    Column, ColumnType, ENDS_AT, ImportPass, ImportRow, PRODUCT_ID, RowChange, RowResult, SEGMENTS,
    SELLER_ID, STARTS_AT, run_grouped,
};
use crate::http::{Amount, Labels, Name};

#[derive(Deserialize)]
pub struct PriceRow {
    seller_id: SellerId,
    #[serde(deserialize_with = "name")]
    name: String,
    starts_at: Timestamp,
    ends_at: Timestamp,
    #[serde(default)]
    segments: Labels,
    product_id: ProductId,
    price: Amount,
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Name::deserialize(deserializer).map(String::from)
}

impl ImportRow for PriceRow {
    const COLUMNS: &[Column] = &[
        SELLER_ID,
        Column::new("name", &["价格表名称", "活动名称", "名称", "price list", "list name"], ColumnType::Text),
        STARTS_AT,
        ENDS_AT,
        SEGMENTS,
        PRODUCT_ID,
        Column::new("price", &["活动价", "促销价", "价格", "sale price"], ColumnType::Money),
    ];
    const KEY_COLUMNS: &[&str] = &["product_id", "seller_id", "name", "starts_at", "ends_at", "segments"];

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        run_grouped(rows, Self::list_key, async |_, rows| set_all(rows, pass).await).await
    }
}

impl PriceRow {
    fn list_key(&self) -> (&SellerId, &str, Timestamp, Timestamp, &[Label]) {
        (&self.seller_id, &self.name, self.starts_at, self.ends_at, &self.segments.0)
    }

    fn list(&self) -> NewPriceList {
        NewPriceList {
            seller_id: self.seller_id.clone(),
            name: self.name.clone(),
            window: Window { starts_at: self.starts_at, ends_at: self.ends_at },
            targeting: NewTargeting {
                segments: Some(self.segments.clone().into_set()),
                ..NewTargeting::default()
            },
        }
    }
}

/// `rows` are one or more rows of one list.
async fn set_all(rows: &[&PriceRow], pass: &ImportPass<'_>) -> Result<Vec<RowResult>, Refusal> {
    let prices = rows.iter().map(|row| (row.product_id.clone(), row.price.money())).collect();
    let import = ImportPrices { list: rows[0].list(), prices };
    let outcomes = pass.saga(async |saga| saga.send(import).await).await?;
    Ok(outcomes.into_iter().map(|is_new| is_new.map(RowChange::changed_if)).collect())
}
