//! What can be imported. Each kind has its columns, its commands, and its own reason why a row can be sent twice.

mod coupon_codes;
mod discounts;
mod flash_items;
mod products;
mod stock;
mod venue_products;

use std::collections::BTreeMap;

use axum::body::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_events::{SellerId, words};

use self::coupon_codes::CodeRow;
pub(super) use self::flash_items::FlashItemRow;
pub(super) use self::products::ProductRow;
use self::stock::StockRow;
use self::venue_products::VenueProductRow;
use super::column::{Column, Form};
use super::import::{Import, Pass};
use super::report::ImportReport;
use crate::bodies::NewDiscount;
use crate::http::named_fields;

pub(super) const SELLER_ID: Column = Column::new(
    "seller_id",
    &["商家编号", "商家ID", "商家", "卖家ID", "卖家编号", "卖家", "店铺ID", "seller"],
    Form::Id,
);
const PRODUCT_ID: Column = Column::new(
    "product_id",
    &["商品编号", "商品ID", "商品编码", "产品ID", "产品编号", "货号", "sku"],
    Form::Id,
);
const VENUE_ID: Column = Column::new("venue_id", &["会场编号", "会场ID"], Form::Id);
const STARTS_AT: Column =
    Column::new("starts_at", &["开始时间", "start", "start time"], Form::Time).optional();
const ENDS_AT: Column = Column::new("ends_at", &["结束时间", "end", "end time"], Form::Time).optional();

/// What a row does.
#[derive(Clone, Copy)]
pub(super) enum Effect {
    Change,
    Nothing,
}

impl Effect {
    fn of(is_change: bool) -> Self {
        if is_change { Self::Change } else { Self::Nothing }
    }
}

pub(super) type Verdict = Result<Effect, Refusal>;

/// Made of the fields that a row's cells give. A refusal names the field.
pub(super) trait FromFields: Sized {
    fn from_fields(fields: Map<String, Value>) -> Result<Self, Refusal>;
}

impl<T: DeserializeOwned> FromFields for T {
    fn from_fields(fields: Map<String, Value>) -> Result<Self, Refusal> {
        named_fields(Value::Object(fields), "")
    }
}

/// A row of one kind of file.
pub(super) trait Kind: FromFields {
    const COLUMNS: &[Column];
    /// The columns in which no two rows may agree. The first is blamed.
    const SUBJECT: &[&str];
    /// How many rows go to the owners together. They fill a group of the log, and delay a purchase by little.
    const AT_ONCE: usize = 512;
    /// For a kind whose rows can be passed over although the shop is not as they say.
    const WHY_UNCHANGED: Option<&str> = None;

    /// A verdict for each row, in their order.
    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict>;

    /// The seller that the row names, if the row is accepted although that seller has no products.
    fn unchecked_seller(&self) -> Option<&SellerId> {
        None
    }
}

macro_rules! kinds {
    ($($variant:ident = $word:literal => $row:ty,)+) => {
        words! {
            pub enum ImportKind {
                $($variant = $word,)+
            }
        }

        impl ImportKind {
            pub(super) fn columns(self) -> &'static [Column] {
                match self {
                    $(Self::$variant => <$row>::COLUMNS,)+
                }
            }

            pub async fn import(self, import: &Import, file: Bytes) -> ImportReport {
                match self {
                    $(Self::$variant => import.run::<$row>(file).await,)+
                }
            }
        }
    };
}

kinds! {
    Products = "products" => ProductRow,
    Stock = "stock" => StockRow,
    Discounts = "discounts" => NewDiscount,
    FlashItems = "flash-items" => FlashItemRow,
    VenueProducts = "venue-products" => VenueProductRow,
    CouponCodes = "coupon-codes" => CodeRow,
}

/// Runs the rows that share a key together. A refusal of the whole group is each row's.
async fn in_groups<R, K: Ord + Copy>(
    rows: &[&R],
    key_of: impl Fn(&R) -> K,
    run: impl AsyncFn(K, &[&R]) -> Result<Vec<Verdict>, Refusal>,
) -> Vec<Verdict> {
    let mut groups = BTreeMap::<K, Vec<usize>>::new();
    rows.iter().enumerate().for_each(|(index, row)| groups.entry(key_of(row)).or_default().push(index));
    let mut verdicts = BTreeMap::new();
    for (key, indices) in groups {
        let group = Vec::from_iter(indices.iter().map(|index| rows[*index]));
        let answers = run(key, &group).await.unwrap_or_else(|refusal| vec![Err(refusal); group.len()]);
        verdicts.extend(indices.into_iter().zip(answers));
    }
    verdicts.into_values().collect()
}
