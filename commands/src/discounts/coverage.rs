//! Tells the run caches which products a discount covers, as it starts and stops and as slots open and close.

use serde::{Deserialize, Serialize};
use tillroll_events::{Coverage, DiscountEvent, DiscountId, ProductSet, Route, Timestamp};

use super::Activity;
use crate::{Command, Context, Decision, Refusal, Shop};

/// Keeps a record well under Kafka's size limit, even with the longest ids.
const PRODUCTS_PER_RECORD: usize = 2_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CoverProducts {
    pub(crate) discount_id: DiscountId,
}

/// What it covers now, and when that will next change by the clock alone.
fn covered_now(activity: &Activity, shop: &Shop, now: Timestamp) -> (ProductSet, Option<Timestamp>) {
    match activity.whole_venue() {
        Some(venue_id) => shop.venues.known(venue_id).in_their_slots(now),
        None => (activity.list.clone(), None),
    }
}

/// Some of what the one has and the other lacks, and whether there is more.
fn some_missing(from: &ProductSet, other: &ProductSet) -> (ProductSet, bool) {
    let mut missing = from.iter().filter(|(seller_id, product_id)| !other.contains(seller_id, product_id));
    (missing.by_ref().take(PRODUCTS_PER_RECORD).collect(), missing.next().is_some())
}

impl Command for CoverProducts {
    type Reply = ();

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let activity = shop.discounts.find(self.discount_id, context.scope)?;
        let mut coverage = Coverage {
            discount: activity.record.clone(),
            sellers: Vec::new(),
            sellers_left: activity.covered_sellers.clone(),
            joined: ProductSet::default(),
            left: ProductSet::default(),
            next_at: None,
        };
        if activity.record.is_running() {
            let (wanted, next_slot_edge) = covered_now(activity, shop, context.now);
            let (joined, more_to_join) = some_missing(&wanted, &activity.covered);
            let (left, more_to_leave) = some_missing(&activity.covered, &wanted);
            let mut after = activity.covered.clone();
            after.add_all(&joined);
            after.remove_all(&left);
            coverage.sellers = match activity.record.store() {
                Some(seller_id) => vec![seller_id.clone()],
                None => after.by_seller().keys().cloned().collect(),
            };
            coverage.sellers_left.retain(|seller_id| coverage.sellers.binary_search(seller_id).is_err());
            coverage.next_at = if more_to_join || more_to_leave { Some(context.now) } else { next_slot_edge };
            (coverage.joined, coverage.left) = (joined, left);
        }
        Ok(Decision::record(vec![DiscountEvent::Covered(Box::new(coverage)).into()], ()))
    }
}
