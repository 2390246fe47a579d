//! A promotion may name a seller or a product that does not exist. That is right if the product is yet to be added, and
//! a typing mistake otherwise.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::{ProductId, ProductSet, Route, SellerId};

use crate::{Context, PartitionState, Query, Refusal, Saga, World};

/// The most warnings in a reply, and how many sellers are queried at a time.
const MAX_WARNINGS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CatalogueWarning {
    /// An explanation for people.
    pub detail: String,
    pub seller_id: SellerId,
    pub has_products: bool,
    /// The seller's listed products that do not exist.
    pub product_ids: Vec<ProductId>,
}

/// Checks the sellers that own a promotion, and the products that it lists. Each seller gets at most one warning.
pub async fn catalogue_warnings(
    saga: &mut Saga<'_, impl World>,
    sellers: Vec<SellerId>,
    listed: &ProductSet,
) -> Result<Vec<CatalogueWarning>, Refusal> {
    let mut named = listed.by_seller().clone();
    sellers.into_iter().for_each(|seller_id| _ = named.entry(seller_id).or_default());
    let checks = named.into_iter().map(|(seller_id, product_ids)| CheckCatalogue { seller_id, product_ids });
    let mut warnings = Vec::new();
    for group in Vec::from_iter(checks).chunks(MAX_WARNINGS) {
        for answer in saga.query_all(group.to_vec()).await {
            warnings.extend(answer?);
        }
        if warnings.len() >= MAX_WARNINGS {
            warnings.truncate(MAX_WARNINGS);
            break;
        }
    }
    Ok(warnings)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckCatalogue {
    seller_id: SellerId,
    product_ids: BTreeSet<ProductId>,
}

impl Query for CheckCatalogue {
    type Reply = Option<CatalogueWarning>;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<Self::Reply, Refusal> {
        let Self { seller_id, product_ids } = self;
        let is_unknown = |product_id: &ProductId| state.inventory.get(&seller_id, product_id).is_none();
        let product_ids = Vec::from_iter(product_ids.into_iter().filter(is_unknown));
        let has_products = state.inventory.products.contains_key(&seller_id);
        let detail = match product_ids.first() {
            _ if !has_products => format!("Seller {seller_id} has no products. Check its id."),
            Some(first) => {
                format!(
                    "Seller {seller_id} lacks {} of the listed products, such as {first}.",
                    product_ids.len()
                )
            }
            None => return Ok(None),
        };
        Ok(Some(CatalogueWarning { detail, seller_id, has_products, product_ids }))
    }
}
