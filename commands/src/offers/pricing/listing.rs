//! The current offers on many products at once, for listing pages.

use tillroll_events::{CouponId, Discount, Money, Product, ProductId, SellerId};

use super::facts::OffersByProduct;
use crate::{Refusal, Saga, World};

#[derive(Debug, Clone)]
pub struct Listing {
    pub product: Product,
    /// The product's discount, if one is running and is neither used up nor out of budget.
    pub discount: Option<Discount>,
    pub venue_coupons: Vec<CouponId>,
}

/// Answers in the order of `products`, leaving out those that do not exist.
pub async fn listings(
    saga: &mut Saga<'_, impl World>,
    products: &[(SellerId, ProductId)],
) -> Result<Vec<Listing>, Refusal> {
    let mut offers = OffersByProduct::default();
    let wanted = products.iter().map(|(seller_id, product_id)| (seller_id, product_id)).collect();
    let Some(at) = offers.fetch(saga, &wanted, None).await? else { return Ok(Vec::new()) };
    let mut discounts = offers.discounts(saga, at, None).await?;
    discounts.retain(|_, facts| facts.refusal.is_none() && facts.budget_left != Some(Money::ZERO));
    let found = products.iter().filter_map(|(seller_id, product_id)| offers.get(seller_id, product_id));
    Ok(found
        .map(|offered| Listing {
            product: offered.product.clone(),
            discount: offered
                .cover
                .discount_id
                .and_then(|id| discounts.get(&id))
                .map(|facts| facts.discount.clone()),
            venue_coupons: offered.cover.venue_coupons.clone(),
        })
        .collect())
}
