//! The file of stock adjustments, which [`import_stock`] applies one row at a time.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::catalogue::{AdjustStock, Adjustment, import_stock};
use tillroll_events::{ProductId, SellerId};

use super::{Column, ColumnType, ImportPass, ImportRow, PRODUCT_ID, RowChange, RowResult, SELLER_ID};
use crate::digest::digest;
use crate::http::{Count, Reference};

#[derive(Deserialize)]
pub struct StockRow {
    seller_id: SellerId,
    product_id: ProductId,
    add: Option<i64>,
    set_available: Option<Count<0>>,
    reference: Option<Reference>,
}

impl ImportRow for StockRow {
    const COLUMNS: &[Column] = &[
        SELLER_ID,
        PRODUCT_ID,
        Column::new("add", &["增加数量", "增加", "入库数量"], ColumnType::Count).optional(),
        Column::new("set_available", &["可售库存", "可用库存", "available"], ColumnType::Count).optional(),
        Column::new("reference", &["单号", "批次号"], ColumnType::Reference).optional(),
    ];
    const KEY_COLUMNS: &[&str] = &["product_id", "seller_id"];
    const UNCHANGED_NOTE: Option<&str> = Some(
        "Rows that were imported under the same reference, or without one in the last 24 hours, are passed over. To \
         apply one again, give it a new reference.",
    );

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        join_all(rows.iter().map(|row| row.adjust(pass))).await
    }
}

impl StockRow {
    async fn adjust(&self, pass: &ImportPass<'_>) -> RowResult {
        let adjustment = Adjustment::either(self.add, self.set_available.map(|units| units.0))?;
        let (seller_id, product_id) = (self.seller_id.clone(), self.product_id.clone());
        let adjust = AdjustStock { seller_id, product_id, adjustment };
        let reference = self.reference.clone().map(String::from);
        pass.saga(async |saga| import_stock(saga, adjust, reference.as_deref(), digest).await)
            .await
            .map(RowChange::changed_if)
    }
}
