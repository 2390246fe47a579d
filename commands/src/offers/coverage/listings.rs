//! The products that a seller's own plain discounts list.
//!
//! A discount's window is stored once and not with each product, so starting, pausing or ending it touches no product.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tillroll_events::{Discount, DiscountId, ProductId, ProductSet, Timestamp, Window};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Listings {
    /// The window of each discount that has not ended.
    windows: HashMap<DiscountId, Window>,
    /// Each product's discounts, in order of their ends. An ended discount stays until a later sweep.
    by_product: HashMap<ProductId, Vec<(Timestamp, DiscountId)>>,
}

impl Listings {
    pub(super) fn open(&mut self, discount: &Discount) {
        self.windows.insert(discount.id, discount.window);
    }

    pub(super) fn close(&mut self, discount_id: DiscountId) {
        self.windows.remove(&discount_id);
    }

    pub(super) fn add(&mut self, discount: &Discount, products: &ProductSet) {
        let listing = (discount.window.ends_at, discount.id);
        for (_, product_id) in products.iter() {
            let listings = self.by_product.entry(product_id.clone()).or_insert_with(|| Vec::with_capacity(1));
            // Sweeps become rarer as the list grows, so that each addition costs the same on average.
            if listings.len().is_power_of_two() {
                listings.retain(|(_, discount_id)| self.windows.contains_key(discount_id));
            }
            listings.insert(listings.partition_point(|other| *other < listing), listing);
        }
    }

    pub(super) fn remove(&mut self, discount_id: DiscountId, products: &ProductSet) {
        for (_, product_id) in products.iter() {
            let Some(listings) = self.by_product.get_mut(product_id) else { continue };
            listings.retain(|(_, other)| *other != discount_id);
            if listings.is_empty() {
                self.by_product.remove(product_id);
            }
        }
    }

    /// The discounts that list the product during the window. No two of them overlap, so they start in order too.
    pub(super) fn on(&self, product_id: &ProductId, window: Window) -> impl Iterator<Item = DiscountId> {
        let listings = self.by_product.get(product_id).map_or(&[][..], Vec::as_slice);
        let later = &listings[listings.partition_point(|(ends_at, _)| *ends_at <= window.starts_at)..];
        let unended = later.iter().filter_map(|(_, id)| Some((*id, *self.windows.get(id)?)));
        unended.take_while(move |(_, own)| own.overlaps(window)).map(|(discount_id, _)| discount_id)
    }
}
