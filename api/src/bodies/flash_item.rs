//! The request body that adds an item to a flash sale.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::flash::NewItem;
use tillroll_events::{ItemTerms, ProductId, SellerId};

use crate::http::{Amount, Count};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFlashItem {
    pub seller_id: SellerId,
    product_id: ProductId,
    price: Amount,
    quantity: Count<1>,
    limit_per_buyer: Count<1>,
    /// The shipping charge for each order.
    shipping: Option<Amount>,
    /// Runs every check, saves nothing, and answers 200.
    pub dry_run: Option<bool>,
}

impl From<NewFlashItem> for NewItem {
    fn from(new: NewFlashItem) -> Self {
        Self {
            seller_id: new.seller_id,
            product_id: new.product_id,
            terms: ItemTerms {
                price: new.price.money(),
                quantity: new.quantity.0,
                limit_per_buyer: new.limit_per_buyer.0,
                shipping: new.shipping.unwrap_or_default().money(),
            },
        }
    }
}
