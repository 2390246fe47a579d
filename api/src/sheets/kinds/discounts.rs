//! The file of discounts. A row is the body of `POST /v1/discounts`, so a repeated row finds the discount that it
//! created.

use futures_util::future::join_all;
use tillroll_commands::Found;
use tillroll_commands::offers::discounts;
use tillroll_events::{DiscountRange, DiscountType, SellerId};

use super::{
    Column, ColumnType, ENDS_AT, ImportPass, ImportRow, RowChange, RowResult, SELLER_ID, STARTS_AT, VENUE_ID,
};
use crate::bodies::NewDiscount;

/// The column type for an enum. It does not compile unless every variant is listed, so none can be left unimportable.
macro_rules! word_column {
    ($type:ident { $($variant:ident = ($english:literal, $chinese:literal),)+ }) => {{
        const _: fn($type) = |value| match value {
            $($type::$variant)|+ => {}
        };
        ColumnType::Word(&[$(($english, $chinese)),+])
    }};
}

const RANGES: ColumnType = word_column!(DiscountRange {
    Store = ("store", "全店商品"),
    StoreProducts = ("store_products", "店铺指定商品"),
    Venue = ("venue", "全会场商品"),
    VenueProducts = ("venue_products", "会场指定商品"),
    Platform = ("platform", "全平台商品"),
});
const TYPES: ColumnType = word_column!(DiscountType {
    SpendSave = ("spend_save", "满减"),
    EverySpendSave = ("every_spend_save", "每满减"),
    SpendPercent = ("spend_percent", "满额折扣"),
    QuantityPercent = ("quantity_percent", "满件折扣"),
    BuyGet = ("buy_get", "买赠"),
    NthPercent = ("nth_percent", "第N件折扣"),
    QuantityPrice = ("quantity_price", "N件任选"),
});

impl ImportRow for NewDiscount {
    const COLUMNS: &[Column] = &[
        SELLER_ID.optional(),
        Column::new("name", &["活动名称", "名称"], ColumnType::Text),
        STARTS_AT,
        ENDS_AT,
        Column::new("range", &["范围", "活动范围"], RANGES),
        Column::new("type", &["类型", "活动类型"], TYPES),
        Column::new("rule", &["规则", "优惠规则"], ColumnType::Text),
        Column::new("product_ids", &["商品编号", "商品ID", "products"], ColumnType::Ids).optional(),
        VENUE_ID.optional(),
        Column::new("gifts", &["赠品"], ColumnType::Gifts).optional(),
        Column::new("budget", &["预算"], ColumnType::Money).optional(),
        Column::new("max_uses", &["总次数"], ColumnType::Count).optional(),
        Column::new("max_uses_per_buyer", &["每人次数"], ColumnType::Count).optional(),
        Column::new("platform_funded_percent", &["平台承担比例"], ColumnType::Percent).optional(),
    ];
    const KEY_COLUMNS: &[&str] = &["name", "seller_id", "venue_id", "starts_at", "ends_at", "product_ids"];
    /// Rows go one at a time, so that the earlier of two overlapping rows wins.
    const BATCH_SIZE: usize = 1;

    async fn run(rows: &[&Self], pass: &ImportPass<'_>) -> Vec<RowResult> {
        join_all(rows.iter().map(|row| create(row, pass))).await
    }

    fn unchecked_seller(&self) -> Option<&SellerId> {
        self.seller_id.as_ref()
    }
}

async fn create(row: &NewDiscount, pass: &ImportPass<'_>) -> RowResult {
    let new = row.clone().into_command_input(pass.call)?;
    let found = pass.saga(async |saga| discounts::create(saga, new).await).await?;
    Ok(RowChange::changed_if(matches!(found, Found::New(_))))
}
