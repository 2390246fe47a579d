//! Discounts. A row is the body of `POST /v1/discounts`, where the same request finds the discount that it made.

use futures_util::future::join_all;
use tillroll_commands::Found;
use tillroll_commands::offers::discounts;
use tillroll_events::SellerId;

use super::{Column, ENDS_AT, Effect, Form, Kind, Pass, SELLER_ID, STARTS_AT, VENUE_ID, Verdict};
use crate::bodies::NewDiscount;

const RANGES: Form = Form::Word(&[
    ("store", "全店商品"),
    ("store_products", "店铺指定商品"),
    ("venue", "全会场商品"),
    ("venue_products", "会场指定商品"),
]);
const TYPES: Form = Form::Word(&[
    ("spend_save", "满减"),
    ("every_spend_save", "每满减"),
    ("spend_percent", "满额折扣"),
    ("quantity_percent", "满件折扣"),
]);

impl Kind for NewDiscount {
    const COLUMNS: &[Column] = &[
        SELLER_ID.optional(),
        Column::new("name", &["活动名称", "名称"], Form::Text),
        STARTS_AT,
        ENDS_AT,
        Column::new("range", &["范围", "活动范围"], RANGES),
        Column::new("type", &["类型", "活动类型"], TYPES),
        Column::new("rule", &["规则", "优惠规则"], Form::Text),
        Column::new("product_ids", &["商品编号", "商品ID", "products"], Form::Ids).optional(),
        VENUE_ID.optional(),
        Column::new("gifts", &["赠品"], Form::Gifts).optional(),
        Column::new("budget", &["预算"], Form::Money).optional(),
        Column::new("max_uses", &["总次数"], Form::Count).optional(),
        Column::new("max_uses_per_buyer", &["每人次数"], Form::Count).optional(),
        Column::new("platform_funded_percent", &["平台承担比例"], Form::Percent).optional(),
    ];
    const SUBJECT: &[&str] = &["name", "seller_id", "venue_id", "starts_at", "ends_at", "product_ids"];
    /// Of two rows that overlap, the earlier wins.
    const AT_ONCE: usize = 1;

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        join_all(rows.iter().map(|row| create(row, pass))).await
    }

    fn unchecked_seller(&self) -> Option<&SellerId> {
        self.seller_id.as_ref()
    }
}

async fn create(row: &NewDiscount, pass: &Pass<'_>) -> Verdict {
    let wanted = row.clone().into_wanted(pass.call)?;
    let found = pass.saga(async |saga| discounts::create(saga, wanted).await).await?;
    Ok(Effect::of(matches!(found, Found::New(_))))
}
