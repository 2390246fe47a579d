//! Products. A row says how its product is to be, and its stock counts only if the product is new.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::catalogue::PutProduct;
use tillroll_events::{ProductId, SellerId};

use super::{Column, Effect, Form, Kind, PRODUCT_ID, Pass, SELLER_ID, Verdict};
use crate::http::{Amount, Count, Name};

#[derive(Deserialize)]
pub struct ProductRow {
    seller_id: SellerId,
    product_id: ProductId,
    name: Name,
    price: Amount,
    stock: Option<Count<0>>,
}

impl Kind for ProductRow {
    const COLUMNS: &[Column] = &[
        SELLER_ID,
        PRODUCT_ID,
        Column::new("name", &["商品名称", "名称", "商品名", "产品名称", "品名", "product name"], Form::Text),
        Column::new("price", &["价格", "单价", "售价", "商品价格", "unit price"], Form::Money),
        Column::new(
            "stock",
            &["库存", "初始库存", "库存数量", "数量", "initial stock", "quantity", "qty", "inventory"],
            Form::Count,
        )
        .optional(),
    ];
    const SUBJECT: &[&str] = &["product_id", "seller_id"];
    const WHY_UNCHANGED: Option<&str> =
        Some("A product that already exists keeps its stock. To change that, import a stock file.");

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        join_all(rows.iter().map(|row| row.put(pass))).await
    }
}

impl ProductRow {
    /// What the sheet has no column for stays as it is.
    async fn put(&self, pass: &Pass<'_>) -> Verdict {
        let (seller_id, product_id) = (self.seller_id.clone(), self.product_id.clone());
        let put = PutProduct {
            initial_stock: self.stock.unwrap_or_default().0,
            ..PutProduct::priced(seller_id, product_id, self.name.clone().into(), self.price.money())
        };
        Ok(Effect::of(pass.saga(async |saga| saga.send(put).await).await?.is_changed))
    }
}
