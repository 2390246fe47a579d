//! The file of products. A row sets its product's name and price, and sets the stock only if the product is new.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::catalogue::PutProduct;
use tillroll_events::{ProductId, SellerId};

use super::{Column, ColumnType, ImportPass, ImportRow, PRODUCT_ID, RowChange, RowResult, SELLER_ID};
use crate::http::{Amount, Count, Name};

#[derive(Deserialize)]
pub struct ProductRow {
    seller_id: SellerId,
    product_id: ProductId,
    name: Name,
    price: Amount,
    stock: Option<Count<0>>,
}

impl ImportRow for ProductRow {
    const COLUMNS: &[Column] = &[
        SELLER_ID,
        PRODUCT_ID,
        Column::new(
            "name",
            &["商品名称", "名称", "商品名", "产品名称", "品名", "product name"],
            ColumnType::Text,
        ),
        Column::new("price", &["价格", "单价", "售价", "商品价格", "unit price"], ColumnType::Money),
        Column::new(
            "stock",
            &["库存", "初始库存", "库存数量", "数量", "initial stock", "quantity", "qty", "inventory"],
            ColumnType::Count,
        )
        .optional(),
    ];
    const KEY_COLUMNS: &[&str] = &["product_id", "seller_id"];
    const UNCHANGED_NOTE: Option<&str> =
        Some("A product that already exists keeps its stock. To change that, import a stock file.");

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        join_all(rows.iter().map(|row| row.put(pass))).await
    }
}

impl ProductRow {
    /// Product fields that the file has no column for stay as they are.
    async fn put(&self, pass: &ImportPass<'_>) -> RowResult {
        let (seller_id, product_id) = (self.seller_id.clone(), self.product_id.clone());
        let put = PutProduct {
            initial_stock: self.stock.unwrap_or_default().0,
            ..PutProduct::priced(seller_id, product_id, self.name.clone().into(), self.price.money())
        };
        Ok(RowChange::changed_if(pass.saga(async |saga| saga.send(put).await).await?.is_changed))
    }
}
