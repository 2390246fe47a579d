//! Slots: the part of a venue's window in which a product takes part. They are indexed by product and by time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{ProductId, ProductKey, ProductSet, SellerId, Slot, Timestamp};

use super::VenueAggregate;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Slots {
    /// Only the products whose slot is shorter than the venue.
    by_product: HashMap<ProductKey, Slot>,
    /// The products whose slots open or close this many milliseconds after the venue's start.
    by_edge: BTreeMap<u64, ProductSet>,
}

fn edges(slot: Slot) -> impl Iterator<Item = u64> {
    slot.from_ms.into_iter().chain(slot.until_ms)
}

impl Slots {
    pub(super) fn set(&mut self, products: &ProductSet, slot: Slot) {
        for product @ (seller_id, product_id) in products.iter() {
            let key = (seller_id.clone(), product_id.clone());
            let has_none = slot == Slot::default();
            let old = if has_none { self.by_product.remove(&key) } else { self.by_product.insert(key, slot) };
            for ms in old.into_iter().flat_map(edges) {
                let at_edge = self.by_edge.entry(ms).or_default();
                at_edge.remove_all(&ProductSet::from_iter([product]));
                if at_edge.is_empty() {
                    self.by_edge.remove(&ms);
                }
            }
        }
        edges(slot).for_each(|ms| self.by_edge.entry(ms).or_default().add_all(products));
    }

    /// The times from `ms` on at which slots open or close, in order.
    pub(crate) fn edges_from(&self, ms: u64) -> impl Iterator<Item = (u64, &ProductSet)> {
        self.by_edge.range(ms..).map(|(ms, products)| (*ms, products))
    }
}

impl VenueAggregate {
    pub(super) fn slot_of(&self, seller_id: &SellerId, product_id: &ProductId) -> Slot {
        self.slots.by_product.get(&(seller_id.clone(), product_id.clone())).copied().unwrap_or_default()
    }

    pub(crate) fn is_slot_open(&self, seller_id: &SellerId, product_id: &ProductId, now: Timestamp) -> bool {
        self.slot_of(seller_id, product_id).times(self.record.window).contains(now)
    }

    /// The time since the venue's start. It is zero before then, when no slot has opened or closed.
    pub(crate) fn elapsed_ms(&self, now: Timestamp) -> u64 {
        now.since(self.record.window.starts_at).as_millis() as u64
    }

    /// The next time at which a slot opens or closes.
    pub(crate) fn next_slot_edge(&self, now: Timestamp) -> Option<Timestamp> {
        let (ms, _) = self.slots.edges_from(self.elapsed_ms(now) + 1).next()?;
        Some(self.record.window.starts_at + Duration::from_millis(ms))
    }
}
