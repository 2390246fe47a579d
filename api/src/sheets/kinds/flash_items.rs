//! Flash items. A row is in already if its sale has the product on the same terms, even as an item that has ended.

use futures_util::future::join_all;
use serde_json::{Map, Value};
use tillroll_commands::Refusal;
use tillroll_commands::flash::{AddFlashItem, GetFlashItem, GetFlashSale, NewItem, SaleWithItems};
use tillroll_events::{FlashItemId, FlashSale, FlashSaleId};

use super::{Column, Effect, Form, FromFields, Kind, PRODUCT_ID, Pass, SELLER_ID, Verdict, in_groups};
use crate::http::named_fields;
use crate::routes::NewFlashItem;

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
    let SaleWithItems { sale, entries } = pass.call.saga().ask(GetFlashSale { sale_id }).await?;
    let mut newcomers = 0;
    let adding = rows.iter().map(|row| {
        let NewItem { seller_id, product_id, .. } = &row.new;
        let own =
            entries.iter().filter(|entry| entry.product_id == *product_id && entry.seller_id == *seller_id);
        let earlier = Vec::from_iter(own.map(|entry| entry.item_id));
        let items_in_sale = entries.len() + newcomers;
        newcomers += usize::from(earlier.is_empty());
        row.add(&sale, items_in_sale, earlier, pass)
    });
    Ok(join_all(adding).await)
}

impl FlashItemRow {
    /// `earlier` are the items that the sale has had of this product.
    async fn add(
        &self,
        sale: &FlashSale,
        items_in_sale: usize,
        earlier: Vec<FlashItemId>,
        pass: &Pass<'_>,
    ) -> Verdict {
        let new = self.new.clone();
        let terms = (new.price, new.quantity, new.limit_per_buyer, new.shipping);
        let has_these_terms = async |item_id| {
            let item = pass.call.saga().ask(GetFlashItem { item_id }).await?;
            Ok::<_, Refusal>((item.price, item.quantity, item.limit_per_buyer, item.shipping) == terms)
        };
        for item_id in earlier {
            if has_these_terms(item_id).await? {
                return Ok(Effect::Nothing);
            }
        }
        let verdict = pass.decide(None, AddFlashItem { sale: sale.clone(), items_in_sale, new }).await;
        // A sale hears of an item a moment after its seller has it.
        if let Err(Refusal::AlreadyInSale { item_id }) = &verdict
            && let Ok(item_id) = item_id.parse()
            && has_these_terms(item_id).await?
        {
            return Ok(Effect::Nothing);
        }
        verdict.map(|_| Effect::Change)
    }
}
