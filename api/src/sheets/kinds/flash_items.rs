//! Flash items. A row is in already if its sale has the product on the same terms, even as an item that has ended.

use futures_util::future::join_all;
use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_commands::flash::{
    AddFlashItem, GetFlashItem, GetFlashSale, GetSaleCapacity, NewItem, SaleCapacity, SaleLock,
};
use tillroll_events::{FlashItemId, FlashSaleId, SaleEntry};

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
    let entries = pass.call.saga().query(GetFlashSale { sale_id }).await?.entries;
    let are_in = join_all(rows.iter().map(|row| row.is_among(&entries, pass))).await;
    let are_in = are_in.into_iter().collect::<Result<Vec<_>, _>>()?;
    let add_the_rest = async {
        let (room, mut added) = (pass.call.saga().query(GetSaleCapacity { sale_id }).await?, 0);
        let adding = rows.iter().zip(are_in).map(|(row, is_in)| {
            let room = room.after(added);
            added += usize::from(!is_in);
            async move { if is_in { Ok(Effect::Nothing) } else { row.add(room, pass).await } }
        });
        Ok(join_all(adding).await)
    };
    if pass.dry_run {
        return add_the_rest.await;
    }
    let turn = SaleLock::take(&pass.call.saga(), sale_id).await?;
    let verdicts = add_the_rest.await;
    turn.end().await;
    verdicts
}

impl FlashItemRow {
    async fn is_among(&self, entries: &[SaleEntry], pass: &Pass<'_>) -> Result<bool, Refusal> {
        let NewItem { seller_id, product_id, .. } = &self.new;
        for entry in
            entries.iter().filter(|entry| entry.product_id == *product_id && entry.seller_id == *seller_id)
        {
            if self.has_the_terms_of(entry.item_id, pass).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn has_the_terms_of(&self, item_id: FlashItemId, pass: &Pass<'_>) -> Result<bool, Refusal> {
        let (item, new) = (pass.call.saga().query(GetFlashItem { item_id }).await?, &self.new);
        Ok((item.price, item.quantity, item.limit_per_buyer, item.shipping)
            == (new.price, new.quantity, new.limit_per_buyer, new.shipping))
    }

    async fn add(&self, room: SaleCapacity, pass: &Pass<'_>) -> Verdict {
        let add = AddFlashItem { room, new: self.new.clone() };
        let verdict = pass.saga(async |saga| saga.send(add).await).await;
        // A sale hears of an item a moment after its seller has it.
        if let Err(Refusal::AlreadyInSale { item_id }) = &verdict
            && let Ok(item_id) = item_id.parse()
            && self.has_the_terms_of(item_id, pass).await?
        {
            return Ok(Effect::Nothing);
        }
        verdict.map(|_| Effect::Change)
    }
}
