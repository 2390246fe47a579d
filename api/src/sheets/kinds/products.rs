//! The file of products. A row sets its product's name, price and classification, and sets the stock only if the product
//! is new.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::Patch;
use tillroll_commands::catalogue::{Classify, PutProduct};
use tillroll_events::{Category, Label, ProductId, SellerId};

use super::{Column, ColumnType, ImportPass, ImportRow, PRODUCT_ID, RowChange, RowResult, SELLER_ID};
use crate::http::{Amount, Count, Labels, Name};

/// A file can have a million rows, so the values that it often lacks are boxed.
#[derive(Deserialize)]
pub struct ProductRow {
    seller_id: SellerId,
    product_id: ProductId,
    name: Name,
    price: Amount,
    stock: Option<Count<0>>,
    category: Option<Box<Category>>,
    brand: Option<Box<Label>>,
    tags: Option<Box<Labels>>,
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
        Column::new("category", &["类目", "商品类目", "分类", "商品分类"], ColumnType::Label).descriptive(),
        Column::new("brand", &["品牌", "商品品牌"], ColumnType::Label).descriptive(),
        Column::new("tags", &["标签", "商品标签", "tag"], ColumnType::Labels).descriptive(),
    ];
    const KEY_COLUMNS: &[&str] = &["product_id", "seller_id"];
    const UNCHANGED_NOTE: Option<&str> =
        Some("A product that already exists keeps its stock. To change that, import a stock file.");
    const APPROVAL_NOTE: &str = "Their category, brand and tags are only applications until then. The rest of each product does not wait.";

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        join_all(rows.iter().map(|row| row.put(pass))).await
    }
}

impl ProductRow {
    /// Product fields that the file has no value for stay as they are.
    async fn put(&self, pass: &ImportPass<'_>) -> RowResult {
        let (seller_id, product_id) = (self.seller_id.clone(), self.product_id.clone());
        let put = PutProduct {
            initial_stock: self.stock.unwrap_or_default().0,
            classify: Classify {
                category: self.category.as_deref().cloned().map_or(Patch::Keep, Patch::Set),
                brand: self.brand.as_deref().cloned().map_or(Patch::Keep, Patch::Set),
                tags: self.tags.as_deref().cloned().map(Labels::into_set),
            },
            ..PutProduct::priced(seller_id, product_id, self.name.clone().into(), self.price.money())
        };
        let saved = pass.saga(async |saga| saga.send(put).await).await?;
        Ok(if saved.application.is_some() {
            RowChange::AwaitingApproval
        } else {
            RowChange::changed_if(saved.is_changed)
        })
    }
}
