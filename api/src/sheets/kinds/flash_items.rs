//! The file of flash items, which [`flash::import_items`] applies one sale at a time.

use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_commands::flash::{self, NewItem};
use tillroll_events::FlashSaleId;

use super::{Column, Effect, Form, FromFields, Kind, PRODUCT_ID, Pass, SELLER_ID, Verdict, in_groups};
use crate::bodies::NewFlashItem;
use crate::http::named_fields;

/// The path and the body of `POST /v1/flash-sales/{sale_id}/items`.
pub struct FlashItemRow {
    sale_id: FlashSaleId,
    new: NewItem,
}

// Serde would lose the name of a flattened field that is wrong, and with it the cell to blame.
impl FromFields for FlashItemRow {
    fn from_fields(mut fields: Map<String, Value>) -> Result<Self, Refusal> {
        let sale_id = named_fields(fields.remove("sale_id").unwrap_or_default(), "sale_id")?;
        Ok(Self { sale_id, new: NewFlashItem::from_fields(fields)?.into() })
    }
}

impl Kind for FlashItemRow {
    const COLUMNS: &[Column] = &[
        Column::new("sale_id", &["场次编号", "场次ID", "flash sale id"], Form::Id),
        SELLER_ID,
        PRODUCT_ID,
        Column::new("price", &["秒杀价", "价格", "flash price"], Form::Money),
        Column::new("quantity", &["数量", "秒杀数量", "qty"], Form::Count),
        Column::new("limit_per_buyer", &["每人限购", "限购", "limit"], Form::Count),
        Column::new("shipping", &["运费"], Form::Money).optional(),
    ];
    const SUBJECT: &[&str] = &["product_id", "seller_id", "sale_id"];

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        in_groups(rows, |row| row.sale_id, async |sale_id, rows| add_all(sale_id, rows, pass).await).await
    }
}

async fn add_all(
    sale_id: FlashSaleId,
    rows: &[&FlashItemRow],
    pass: &Pass<'_>,
) -> Result<Vec<Verdict>, Refusal> {
    let items = Vec::from_iter(rows.iter().map(|row| &row.new));
    let new_saga = || pass.call.saga();
    let outcomes = pass.saga(async |saga| flash::import_items(saga, new_saga, sale_id, &items).await).await?;
    Ok(outcomes.into_iter().map(|is_added| is_added.map(Effect::of)).collect())
}
