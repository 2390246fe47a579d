//! Everything besides the cart that a price depends on.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    Currency, FlashItem, Money, OfferId, Percent, PriceListId, Product, ProductId, ProductKind, SellerId,
    ShippingRule,
};

use super::{CartLine, Offer};
use crate::Refusal;
use crate::catalogue::{Bucket, take_available};

#[derive(Debug, Clone)]
pub struct Facts {
    pub currency: Currency,
    pub deepest_store_discount: Percent,
    /// The cart's products, and the gifts of the tiers that it reaches.
    pub products: BTreeMap<SellerId, BTreeMap<ProductId, OfferedProduct>>,
    /// The price lists and discounts that have any of the cart's products in range.
    pub offers: BTreeMap<OfferId, Offer>,
    /// One for each of the cart's `coupons`.
    pub named_coupons: Vec<NamedCoupon>,
    /// The buyer's claimed coupons that are free to use.
    pub claimed_coupons: Vec<Offer>,
    pub shipping_rules: BTreeMap<SellerId, ShippingRule>,
}

/// A product, and the offers that may lower its price.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OfferedProduct {
    pub product: Product,
    /// The offers that have the product in their range. Their matches have yet to be tested.
    pub in_range: Vec<OfferId>,
    /// The prices that price lists have entered for it.
    pub entries: Vec<(PriceListId, Money)>,
    /// Its flash item that opens first, if a listing asked for it.
    pub flash_item: Option<Box<FlashItem>>,
}

/// A coupon as the cart names it, and the coupon if there is one.
#[derive(Debug, Clone)]
pub struct NamedCoupon {
    pub typed: String,
    pub found: Option<Offer>,
}

impl Facts {
    pub fn new(currency: Currency, deepest_store_discount: Percent) -> Self {
        let (products, offers, named_coupons, claimed_coupons, shipping_rules) = Default::default();
        Self {
            currency,
            deepest_store_discount,
            products,
            offers,
            named_coupons,
            claimed_coupons,
            shipping_rules,
        }
    }

    pub fn product(&self, seller_id: &SellerId, product_id: &ProductId) -> Option<&OfferedProduct> {
        self.products.get(seller_id)?.get(product_id)
    }

    /// The price lists and discounts that cover the product.
    pub fn offers_on<'a>(&'a self, offered: &'a OfferedProduct) -> impl Iterator<Item = &'a Offer> {
        let in_range = offered.in_range.iter().filter_map(|offer_id| self.offers.get(offer_id));
        in_range.filter(|offer| offer.targeting().matches(&offered.product))
    }

    /// A refusal for each product of which the cart wants more than is available, seller by seller as a checkout finds
    /// them.
    pub(super) fn shortages(&self, lines: &[CartLine]) -> Vec<Refusal> {
        let mut wanted = IndexMap::<_, IndexMap<_, (&Product, u64)>>::new();
        for CartLine { seller_id, product_id, quantity } in lines {
            let product = self.product(seller_id, product_id).map(|offered| &offered.product);
            if let Some(product) = product.filter(|product| product.kind == ProductKind::Physical) {
                wanted.entry(seller_id).or_default().entry(product_id).or_insert((product, 0)).1 += quantity;
            }
        }
        let wanted = wanted.into_values().flat_map(IndexMap::into_values);
        wanted.filter_map(|(product, units)| take_available(product, units, Bucket::Reserved).err()).collect()
    }
}
