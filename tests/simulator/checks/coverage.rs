//! At most one plain discount covers a product at any instant, and quotes show every discount and price list that covers
//! it. The expected coverage is worked out by brute force from the offers' own events, while quotes use the sellers'
//! copies and indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tillroll_commands::offers::pricing::{self, Cart, CartLine, Shopper};
use tillroll_commands::{Caller, Saga};
use tillroll_events::{
    Coupon, CouponEvent, CouponId, Criteria, Discount, DiscountEvent, DiscountId, DiscountRange, Event,
    Layer, Limits, Money, OfferId, Price, PriceEntries, PriceList, PriceListEvent, PriceListId, Product,
    ProductId, ProductKey, ProductKind, ProductSet, RunState, SellerId, Slot, StockEvent, Targeting,
    Timestamp, VenueEvent, VenueId, Window,
};

use super::{Entries, events};
use crate::simulator::counters::Counters;
use crate::simulator::network::Link;
use crate::simulator::world::{Sim, later};

/// A margin larger than any node's clock error.
const SKEW: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Model {
    products: BTreeMap<ProductKey, Product>,
    price_lists: BTreeMap<PriceListId, (PriceList, PriceEntries)>,
    discounts: BTreeMap<DiscountId, Discount>,
    coupons: BTreeMap<CouponId, Coupon>,
    lists: BTreeMap<OfferId, ProductSet>,
    venues: BTreeMap<VenueId, Window>,
    slots: BTreeMap<(VenueId, ProductKey), Slot>,
}

impl Model {
    fn record(&mut self, event: &Event, counters: &Counters) {
        let owned =
            |(seller_id, product_id): (&SellerId, &ProductId)| (seller_id.clone(), product_id.clone());
        match event {
            // Top-ups are left out, because only an offer that lists a top-up covers it.
            Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product))
                if product.kind != ProductKind::Coins =>
            {
                self.products.insert(owned((&product.seller_id, &product.product_id)), product.clone());
            }
            Event::PriceList(PriceListEvent { list, set, removed, .. }) => {
                let mut prices =
                    self.price_lists.remove(&list.id).map(|(_, prices)| prices).unwrap_or_default();
                prices.retain(|product_id, _| !removed.contains(product_id));
                prices.extend(set.clone());
                self.price_lists.insert(list.id, (PriceList::clone(list), prices));
            }
            Event::Discount(DiscountEvent::Changed { discount, .. }) => {
                let Some(old) = self.discounts.insert(discount.id, Discount::clone(discount)) else { return };
                counters.count("discount: made plain", !is_plain(&old) && is_plain(discount));
                counters.count("discount: made not plain", is_plain(&old) && !is_plain(discount));
                counters.count("discount: given another range", old.range != discount.range);
                counters.count("discount: given other gifts", old.gifts() != discount.gifts());
            }
            Event::Discount(DiscountEvent::Listed { discount_id, products }) => {
                self.lists.entry((*discount_id).into()).or_default().add_all(products);
            }
            Event::Discount(DiscountEvent::Unlisted { discount_id, products }) => {
                self.lists.entry((*discount_id).into()).or_default().remove_all(products);
            }
            Event::Coupon(CouponEvent::Changed { coupon, .. }) => {
                let old = self.coupons.insert(coupon.id, Coupon::clone(coupon));
                if old.as_ref().is_none_or(|old| old.products != coupon.products) {
                    counters.count(
                        "coupon: given another list in a venue",
                        old.is_some() && coupon.venue_id.is_some(),
                    );
                    self.lists.insert(coupon.id.into(), coupon.products.iter().collect());
                }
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

    fn is_on_list(&self, offer_id: OfferId, (seller_id, product_id): &ProductKey) -> bool {
        self.lists.get(&offer_id).is_some_and(|list| list.contains(seller_id, product_id))
    }

    fn is_in_venue(&self, venue_id: VenueId, product: &ProductKey, at: Timestamp) -> bool {
        let slot = self.slots.get(&(venue_id, product.clone()));
        slot.is_some_and(|slot| slot.times(self.venues[&venue_id]).contains(at))
    }

    fn discounts_on(&self, product: &ProductKey, at: Timestamp) -> Vec<&Discount> {
        let covers = |discount: &&Discount| match discount.range {
            _ if discount.state == RunState::Ended || !discount.window.contains(at) => false,
            _ if !matches(&discount.targeting, &self.products[product]) => false,
            DiscountRange::Platform => true,
            DiscountRange::Store => discount.seller_id.as_ref() == Some(&product.0),
            DiscountRange::Venue => self.is_in_venue(discount.venue_id.unwrap(), product, at),
            _ => self.is_on_list(discount.id.into(), product),
        };
        self.discounts.values().filter(covers).collect()
    }

    fn has_venue_coupon(&self, product: &ProductKey, at: Timestamp) -> bool {
        self.coupons.values().any(|coupon| match coupon.venue_id {
            None => false,
            _ if coupon.state == RunState::Ended || !coupon.window.contains(at) => false,
            Some(venue_id) if !self.venues[&venue_id].contains(at) => false,
            Some(venue_id) if coupon.products.is_empty() => self.is_in_venue(venue_id, product, at),
            Some(_) => self.is_on_list(coupon.id.into(), product),
        })
    }

    /// The price lists that cover the product, each with the price that it gives.
    fn price_lists_on(&self, key: &ProductKey, at: Timestamp) -> Vec<(&PriceList, Money)> {
        let product = &self.products[key];
        let covers = |(list, prices): &&(PriceList, PriceEntries)| {
            (list.seller_id == key.0 && list.state != RunState::Ended && list.window.contains(at))
                && (!list.has_entries || prices.contains_key(&key.1))
                && matches(&list.targeting, product)
        };
        let lists = self.price_lists.values().filter(covers);
        let priced = lists.map(|(list, prices)| match list.percent_off {
            Some(percent) => (list, product.price - percent.of(product.price)),
            None => (list, prices[&key.1].unwrap()),
        });
        priced.collect()
    }

    fn check_overlap_rule(&self, product: &ProductKey, at: Timestamp, counters: &Counters) {
        let (plain, others): (Vec<_>, Vec<_>) =
            self.discounts_on(product, at).into_iter().partition(|discount| is_plain(discount));
        assert!(plain.len() <= 1, "plain discounts overlap on {product:?} at {at}: {plain:#?}");
        let is_in_store = plain.iter().any(|discount| discount.range.is_store());
        let has_coupon = counters.count("coverage: in a venue's coupon", self.has_venue_coupon(product, at));
        assert!(
            !(is_in_store && has_coupon),
            "{product:?} is in a venue's coupon at {at}, and in {plain:#?}"
        );
        counters.count("coverage: in a store's discount", is_in_store);
        counters.count("coverage: in a venue's discount", !plain.is_empty() && !is_in_store);
        counters.count("coverage: in a plain discount and another", !plain.is_empty() && !others.is_empty());
    }

    /// Checks the quote for one unit, for a buyer in no segment.
    fn check_quote(&self, price: &Price, key: &ProductKey, at: Timestamp, counters: &Counters) {
        let (product, discounts, lists) =
            (&self.products[key], self.discounts_on(key, at), self.price_lists_on(key, at));
        let refused = price.not_applied.iter().filter_map(|offer| offer.id);
        let shown: BTreeSet<_> = price.applied.iter().map(|offer| offer.id).chain(refused).collect();
        let covering = discounts
            .iter()
            .map(|discount| discount.id.into())
            .chain(lists.iter().map(|(list, _)| list.id.into()));
        assert_eq!(
            shown,
            covering.collect::<BTreeSet<OfferId>>(),
            "a quote shows other offers than cover {key:?} at {at}"
        );

        let usable = lists
            .iter()
            .filter(|(list, _)| list.state == RunState::Active && list.targeting.segments.is_empty());
        let lowest = usable.map(|(_, price)| *price).fold(product.price, Money::min);
        let sale_price = lowest.max(product.floor_price.unwrap_or(Money::ZERO));
        assert_eq!(price.lines[0].sale_price(), sale_price, "the sale price of {key:?} at {at}");
        counters.count("coverage: in two price lists", lists.len() > 1);

        for discount in discounts {
            let is_running = discount.range == DiscountRange::Platform && discount.is_running();
            counters.count("coverage: in a running discount of the platform range", is_running);
            counters.count("coverage: in a discount by its match", discount.targeting.has_match());
            let is_uncounted =
                price.applied.iter().any(|offer| offer.id == discount.id.into() && !offer.counted);
            assert!(
                !is_uncounted || discount.limits == Limits::default(),
                "orders escape the limits of {discount:#?}"
            );
        }
    }

    /// Every time at which anything starts. An overlap would begin at one of them.
    fn starts(&self) -> impl Iterator<Item = Timestamp> {
        let slots = self.slots.iter().map(|((venue_id, _), slot)| slot.within(self.venues[venue_id]));
        let discounts = self.discounts.values().map(|discount| discount.window);
        slots.chain(discounts).chain(self.venues.values().copied()).map(|window| window.starts_at)
    }
}

fn is_plain(discount: &Discount) -> bool {
    discount.layer == Layer(1)
        && discount.range != DiscountRange::Platform
        && *discount.targeting == Targeting::default()
}

fn matches(Targeting { include, exclude, excluded_products, .. }: &Targeting, product: &Product) -> bool {
    let own = &product.classification;
    let path = own.category.as_ref().map(|category| format!("{category}/")).unwrap_or_default();
    let in_category =
        |of: &Criteria| of.categories.iter().any(|above| path.starts_with(&format!("{above}/")));
    let has_brand = |of: &Criteria| own.brand.iter().any(|brand| of.brands.contains(brand));
    let has_tag = |of: &Criteria| own.tags.iter().any(|tag| of.tags.contains(tag));
    (include.categories.is_empty() || in_category(include))
        && (include.brands.is_empty() || has_brand(include))
        && (include.tags.is_empty() || has_tag(include))
        && !(in_category(exclude) || has_brand(exclude) || has_tag(exclude))
        && !excluded_products.contains(&product.seller_id, &product.product_id)
}

pub(super) fn one_unit_of(product: &Product) -> Cart {
    let line = CartLine {
        seller_id: product.seller_id.clone(),
        product_id: product.product_id.clone(),
        quantity: 1,
    };
    Cart { lines: vec![line], ..Cart::default() }
}

pub async fn plain_discounts_never_overlap_and_quotes_show_every_offer(sim: &Arc<Sim>, entries: &Entries) {
    let mut model = Model::default();
    events(entries).for_each(|event| model.record(event, &sim.counters));
    let soon = sim.now() + SKEW;
    let starts = model.starts().map(|at| at.max(soon));
    let instants: BTreeSet<_> = starts.chain([soon]).chain([9, 11, 14].map(later)).collect();

    let link = Link::new(sim);
    let saga = || Saga::new(&link, Caller::SYSTEM, None);
    for at in instants {
        for (key, product) in &model.products {
            model.check_overlap_rule(key, at, &sim.counters);
            if product.listed {
                // Nothing starts or ends between now and `soon`.
                let price =
                    pricing::quote(&mut saga(), &one_unit_of(product), (at != soon).then_some(at)).await;
                model.check_quote(&price.unwrap(), key, at, &sim.counters);
            }
        }
    }

    let buyer_id = Some("ann".parse().unwrap());
    let shopper = Shopper { buyer_id: buyer_id.clone(), segments: ["gold".parse().unwrap()].into() };
    let keys = Vec::from_iter(model.products.keys().cloned());
    for listing in pricing::listings(&mut saga(), &keys, shopper.clone()).await.unwrap().found {
        let (buyer_id, segments) = (buyer_id.clone(), shopper.segments.clone());
        let cart = Cart { buyer_id, segments, best_coupons: true, ..one_unit_of(&listing.product) };
        let quoted = pricing::quote(&mut saga(), &cart, None).await.ok();
        assert_eq!(
            listing.quote.map(|price| price.total),
            quoted.map(|price| price.total),
            "a listing's price for {cart:?}"
        );
    }
}
