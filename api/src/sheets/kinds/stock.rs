//! Stock. Each row has an idempotency key that follows from what it says, and not from its file, place or sender.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::catalogue::{AdjustStock, Adjustment, ImportStockRow};
use tillroll_events::{ProductId, RequestKey, SellerId};

use super::{Column, Effect, Form, Kind, PRODUCT_ID, Pass, SELLER_ID, Verdict};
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

impl Kind for StockRow {
    const COLUMNS: &[Column] = &[
        SELLER_ID,
        PRODUCT_ID,
        Column::new("add", &["增加数量", "增加", "入库数量"], Form::Count).optional(),
        Column::new("set_available", &["可售库存", "可用库存", "available"], Form::Count).optional(),
        Column::new("reference", &["单号", "批次号"], Form::Reference).optional(),
    ];
    const SUBJECT: &[&str] = &["product_id", "seller_id"];
    const WHY_UNCHANGED: Option<&str> = Some(
        "Rows that were imported under the same reference, or without one in the last 24 hours, are passed over. To \
         apply one again, give it a new reference.",
    );

    async fn run(rows: &[&Self], pass: &Pass<'_>) -> Vec<Verdict> {
        join_all(rows.iter().map(|row| row.adjust(pass))).await
    }
}

impl StockRow {
    async fn adjust(&self, pass: &Pass<'_>) -> Verdict {
        let adjustment = Adjustment::either(self.add, self.set_available.map(|units| units.0))?;
        let change = match adjustment {
            Adjustment::Add(units) => format!("add {units}"),
            Adjustment::SetAvailable(units) => format!("set {units}"),
        };
        // Under a reference, another amount is a mistake. Without one, it is another change.
        let name =
            self.reference.clone().map_or(change.clone(), |text| format!("as {}", gist(&String::from(text))));
        let key = RequestKey {
            key: digest(&[b"stock row", self.product_id.as_str().as_bytes(), name.as_bytes()]),
            request: digest(&[change.as_bytes()]),
        };
        let (seller_id, product_id) = (self.seller_id.clone(), self.product_id.clone());
        let adjust = AdjustStock { seller_id, product_id, adjustment };
        let row = ImportStockRow { adjust, key, has_reference: self.reference.is_some() };
        let is_new = pass.saga(async |saga| saga.send(row).await).await.map_err(for_reference)?;
        Ok(if is_new { Effect::Change } else { Effect::Nothing })
    }
}

/// What saving a sheet again leaves of a reference: its words in any case, and its numbers without leading zeros.
fn gist(reference: &str) -> String {
    let words = reference.split(|character: char| !character.is_alphanumeric());
    Vec::from_iter(words.map(|word| word.trim_start_matches('0').to_lowercase())).join(" ")
}

fn for_reference(refusal: Refusal) -> Refusal {
    let reason =
        "another amount was imported for this product under it; put the difference under a new reference";
    if refusal == Refusal::IdempotencyKeyReused { Refusal::invalid("reference", reason) } else { refusal }
}
