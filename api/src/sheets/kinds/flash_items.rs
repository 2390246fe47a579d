//! Flash items. A row is in already if its sale has the product on the same terms, even as an item that has ended.

use futures_util::future::join_all;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::flash::{AddFlashItem, GetFlashItem, GetFlashSale, NewItem, SaleWithItems};
use tillroll_events::{FlashItemId, FlashSale, FlashSaleId, ProductId, SellerId};

use super::{Column, Effect, Form, Kind, PRODUCT_ID, Pass, SELLER_ID, Verdict, in_groups};
use crate::http::{Amount, Count};

#[derive(Deserialize)]
pub struct FlashItemRow {
    sale_id: FlashSaleId,
    seller_id: SellerId,
    product_id: ProductId,
    price: Amount,
    quantity: Count<1>,
    limit_per_buyer: Count<1>,
    shipping: Option<Amount>,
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
        let own = entries
            .iter()
            .filter(|entry| entry.product_id == row.product_id && entry.seller_id == row.seller_id);
        let (earlier, items_in_sale) =
            (Vec::from_iter(own.map(|entry| entry.item_id)), entries.len() + newcomers);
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
        let new = NewItem {
            seller_id: self.seller_id.clone(),
            product_id: self.product_id.clone(),
            price: self.price.money(),
            quantity: self.quantity.0,
            limit_per_buyer: self.limit_per_buyer.0,
            shipping: self.shipping.unwrap_or_default().money(),
        };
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
