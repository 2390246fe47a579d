//! What a cart costs, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Currency, Money, ProductId, SellerId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub currency: Currency,
    /// The lines at their unit prices.
    pub subtotal: Money,
    pub discount: Money,
    pub shipping: Money,
    /// The subtotal, less the discount, plus shipping.
    pub total: Money,
    pub coins: Money,
    /// The total less coins.
    pub amount_due: Money,
    /// The cart's lines in order, then gifts.
    pub lines: Vec<PricedLine>,
    /// The sellers that charge for shipping.
    pub shipping_by_seller: Vec<SellerShipping>,
    pub applied: Vec<AppliedOffer>,
    pub not_applied: Vec<RefusedOffer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PricedLine {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    pub quantity: u64,
    pub unit_price: Money,
    pub discount: Money,
    pub total: Money,
    pub gift: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SellerShipping {
    pub seller_id: SellerId,
    pub amount: Money,
}

/// A discount or coupon that took something off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppliedOffer {
    pub name: String,
    pub amount: Money,
}

/// A discount or coupon that was considered and took nothing off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedOffer {
    pub name: String,
    pub detail: String,
}

impl Price {
    /// Each seller once, in the order of their first lines.
    pub fn sellers(&self) -> Vec<&SellerId> {
        let mut sellers = Vec::new();
        for line in &self.lines {
            if !sellers.contains(&&line.seller_id) {
                sellers.push(&line.seller_id);
            }
        }
        sellers
    }

    pub fn shipping_of(&self, seller_id: &SellerId) -> Money {
        self.shipping_by_seller
            .iter()
            .filter(|part| part.seller_id == *seller_id)
            .map(|part| part.amount)
            .sum()
    }
}
