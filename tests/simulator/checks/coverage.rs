//! At most one discount covers a product at any instant, and quotes show that discount. The expected coverage is worked
//! out by brute force from the offers' own events, while quotes use the sellers' copies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::offers::pricing::{self, Cart, CartLine};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{
    Coupon, CouponEvent, CouponId, Discount, DiscountEvent, DiscountId, DiscountRange, Event, OfferId,
    ProductId, ProductKind, ProductSet, RunState, SellerId, Slot, StockEvent, Timestamp, VenueEvent, VenueId,
    Window,
};

use super::{Entries, events};
use crate::simulator::network::Link;
use crate::simulator::world::{Sim, later};

type Product = (SellerId, ProductId);

/// A margin larger than any node's clock error.
const SKEW: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Model {
    is_listed: BTreeMap<Product, bool>,
    discounts: BTreeMap<DiscountId, Discount>,
    coupons: BTreeMap<CouponId, Coupon>,
    lists: BTreeMap<OfferId, ProductSet>,
    venues: BTreeMap<VenueId, Window>,
    slots: BTreeMap<(VenueId, Product), Slot>,
}

impl Model {
    fn record(&mut self, event: &Event) {
        let owned =
            |(seller_id, product_id): (&SellerId, &ProductId)| (seller_id.clone(), product_id.clone());
        match event {
            // Top-ups are left out, because only an offer that lists a top-up covers it.
            Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product))
                if product.kind != ProductKind::Coins =>
            {
                self.is_listed.insert(owned((&product.seller_id, &product.product_id)), product.listed);
            }
            Event::Discount(DiscountEvent::Changed { discount, .. }) => {
                self.discounts.insert(discount.id, Discount::clone(discount));
            }
            Event::Discount(DiscountEvent::Listed { discount_id, products }) => {
                self.lists.entry((*discount_id).into()).or_default().add_all(products);
            }
            Event::Discount(DiscountEvent::Unlisted { discount_id, products }) => {
                self.lists.entry((*discount_id).into()).or_default().remove_all(products);
            }
            Event::Coupon(CouponEvent::Changed { coupon, .. }) => {
                self.lists.entry(coupon.id.into()).or_insert_with(|| coupon.products.iter().collect());
                self.coupons.insert(coupon.id, Coupon::clone(coupon));
            }
            Event::Venue(VenueEvent::Changed { venue, .. }) => _ = self.venues.insert(venue.id, venue.window),
            Event::Venue(VenueEvent::Enrolled { venue_id, slot, products }) => {
                self.slots.extend(products.iter().map(|product| ((*venue_id, owned(product)), *slot)));
            }
            Event::Venue(VenueEvent::Withdrawn { venue_id, products }) => {
                products.iter().for_each(|product| _ = self.slots.remove(&(*venue_id, owned(product))));
                for coupon in self.coupons.values().filter(|coupon| coupon.venue_id == Some(*venue_id)) {
                    self.lists.entry(coupon.id.into()).or_default().remove_all(products);
                }
            }
            _ => {}
        }
    }

    fn is_on_list(&self, offer_id: OfferId, (seller_id, product_id): &Product) -> bool {
        self.lists.get(&offer_id).is_some_and(|list| list.contains(seller_id, product_id))
    }

    fn is_in_venue(&self, venue_id: VenueId, product: &Product, at: Timestamp) -> bool {
        let slot = self.slots.get(&(venue_id, product.clone()));
        slot.is_some_and(|slot| slot.times(self.venues[&venue_id]).contains(at))
    }

    fn discounts_on(&self, product: &Product, at: Timestamp) -> Vec<&Discount> {
        let covers = |discount: &&Discount| match discount.range {
            _ if discount.state == RunState::Ended || !discount.window.contains(at) => false,
            DiscountRange::Store => discount.seller_id.as_ref() == Some(&product.0),
            DiscountRange::Venue => self.is_in_venue(discount.venue_id.unwrap(), product, at),
            _ => self.is_on_list(discount.id.into(), product),
        };
        self.discounts.values().filter(covers).collect()
    }

    fn has_venue_coupon(&self, product: &Product, at: Timestamp) -> bool {
        self.coupons.values().any(|coupon| match coupon.venue_id {
            None => false,
            _ if coupon.state == RunState::Ended || !coupon.window.contains(at) => false,
            Some(venue_id) if !self.venues[&venue_id].contains(at) => false,
            Some(venue_id) if coupon.products.is_empty() => self.is_in_venue(venue_id, product, at),
            Some(_) => self.is_on_list(coupon.id.into(), product),
        })
    }

    /// Every time at which anything starts. An overlap would begin at one of them.
    fn starts(&self) -> impl Iterator<Item = Timestamp> {
        let slots = self.slots.iter().map(|((venue_id, _), slot)| slot.within(self.venues[venue_id]));
        let discounts = self.discounts.values().map(|discount| discount.window);
        slots.chain(discounts).chain(self.venues.values().copied()).map(|window| window.starts_at)
    }
}

pub async fn quotes_show_the_one_discount_that_covers(sim: &Arc<Sim>, entries: &Entries) {
    let mut model = Model::default();
    events(entries).for_each(|event| model.record(event));
    let soon = sim.now() + SKEW;
    let instants: BTreeSet<_> = model.starts().map(|at| at.max(soon)).chain([9, 11, 14].map(later)).collect();

    let link = Link::new(sim);
    let everything_at = |at| model.is_listed.iter().map(move |product| (at, product));
    for (at, (product, is_listed)) in instants.into_iter().flat_map(everything_at).collect::<Vec<_>>() {
        let covering = model.discounts_on(product, at);
        assert!(covering.len() <= 1, "{product:?} is in all of these at {at}: {covering:#?}");
        let is_in_store = covering.iter().any(|discount| discount.range.is_store());
        let has_coupon =
            sim.counters.count("coverage: in a venue's coupon", model.has_venue_coupon(product, at));
        assert!(
            !(is_in_store && has_coupon),
            "{product:?} is in a venue's coupon at {at}, and in {covering:#?}"
        );
        if !is_listed {
            continue;
        }
        sim.counters.count("coverage: in a store's discount", is_in_store);
        sim.counters.count("coverage: in a venue's discount", !covering.is_empty() && !is_in_store);

        let lines =
            vec![CartLine { seller_id: product.0.clone(), product_id: product.1.clone(), quantity: 1 }];
        let cart = Cart { lines, ..Cart::default() };
        let price =
            pricing::quote(&mut Saga::new(&link, Caller::SYSTEM, None), &cart, Some(at)).await.unwrap();
        let refused = price.not_applied.iter().filter_map(|offer| offer.id);
        let shown: BTreeSet<_> = price.applied.iter().map(|offer| offer.id).chain(refused).collect();
        assert_eq!(
            shown,
            covering.iter().map(|discount| discount.id.into()).collect(),
            "{product:?} at {at}"
        );
    }
}
