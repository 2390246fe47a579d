//! The products of a promotion: naming them in a request, and reading them a page at a time.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::Refusal;
use tillroll_commands::offers::targeting::{ProductName, resolve_products};
use tillroll_commands::offers::venues::{ProductPage, ProductsFrom, TimedProduct};
use tillroll_events::{ProductId, ProductSet, SellerId};
use tillroll_infra::now;
use tillroll_projections::Page;

use crate::bodies::{ProductIds, product_names};
use crate::http::{Paging, Problem};

/// Resolves a request's `seller_id`, and either its `product_id` or its `product_ids`, into a set of products.
pub fn requested_products(
    seller_id: Option<SellerId>,
    one: Option<ProductId>,
    many: Option<ProductIds<1>>,
) -> Result<ProductSet, Refusal> {
    let names = match (one, many) {
        (Some(product_id), None) => vec![ProductName { seller_id: None, product_id }],
        (None, many @ Some(_)) => product_names(many),
        _ => return Err(Refusal::invalid("product_id", "give either product_id or product_ids")),
    };
    let lacks_seller = seller_id.is_none() && names.iter().any(|name| name.seller_id.is_none());
    let field = if lacks_seller { "seller_id" } else { "product_ids" };
    resolve_products(&names, seller_id.as_ref(), false).map_err(|reason| Refusal::invalid(field, reason))
}

#[derive(Serialize, JsonSchema)]
pub struct PromotedProduct {
    #[serde(flatten)]
    product: TimedProduct,
    /// Whether the product takes part at this moment.
    active: bool,
}

pub fn page_start(paging: &Paging) -> Result<ProductsFrom, Problem> {
    let after = paging.read_cursor(|cursor| {
        let (seller, product) = cursor.split_once(':')?;
        seller.parse().ok().zip(product.parse().ok())
    })?;
    Ok(ProductsFrom { after, limit: paging.limit as usize })
}

/// No product is active while its promotion is not running.
pub fn into_page(ProductPage { products, has_more }: ProductPage, is_running: bool) -> Page<PromotedProduct> {
    let last = products.last().filter(|_| has_more);
    let next_cursor = last.map(|last| format!("{}:{}", last.seller_id, last.product_id));
    let now = now();
    Page { data: products, next_cursor }
        .map(|product| PromotedProduct { active: is_running && product.window.contains(now), product })
}
