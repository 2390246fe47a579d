//! A coupon's code finds that coupon, however creations, edits and imports have raced for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tillroll_commands::offers::pricing;
use tillroll_commands::{Caller, Saga};
use tillroll_events::{Coupon, CouponEvent, CouponId, Event, RunState, StockEvent};

use super::coverage::one_unit_of;
use super::{Authors, Entries};
use crate::simulator::network::Link;
use crate::simulator::world::Sim;

/// A request that died before it filed its code leaves the code unfiled, so only acknowledged codes are checked.
pub async fn a_code_that_a_client_was_given_works(sim: &Arc<Sim>, entries: &Entries, authors: &Authors<'_>) {
    let (mut coupons, mut products) = (BTreeMap::<CouponId, (&Coupon, bool)>::new(), BTreeMap::new());
    for (_, entry) in entries {
        for event in &entry.events {
            match event {
                Event::Coupon(CouponEvent::Changed { coupon, .. }) => {
                    let is_acknowledged = match coupons.get(&coupon.id) {
                        Some((old, is_acknowledged)) if old.code == coupon.code => *is_acknowledged,
                        old => {
                            let is_told =
                                authors.of(entry).is_some_and(|author| !author.notes.answers.is_empty());
                            sim.counters.count("coupon: given another code", old.is_some() && is_told);
                            is_told
                        }
                    };
                    coupons.insert(coupon.id, (coupon, is_acknowledged));
                }
                Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
                    products.insert((&product.seller_id, &product.product_id), product);
                }
                _ => {}
            }
        }
    }

    let (link, product) = (Link::new(sim), products.into_values().find(|product| product.listed).unwrap());
    for (coupon, is_acknowledged) in coupons.into_values() {
        let Some(code) = coupon.code.as_ref().filter(|_| is_acknowledged && coupon.state != RunState::Ended)
        else {
            continue;
        };
        let mut cart = one_unit_of(product);
        cart.coupons.push(code.to_string());
        let price = pricing::quote(&mut Saga::new(&link, Caller::SYSTEM, None), &cart, None).await.unwrap();
        let refused = price.not_applied.iter().filter_map(|offer| offer.id);
        let found =
            price.applied.iter().map(|offer| offer.id).chain(refused).find_map(|offer_id| offer_id.coupon());
        assert_eq!(found, Some(coupon.id), "the code {code} does not find its coupon");
    }
}
