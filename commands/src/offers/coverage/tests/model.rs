//! The engine beside a model that asks, minute by minute, who covers each product.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use tillroll_events::{Discount, OfferId, Venue};

use crate::offers::coupons::NewCoupon;
use crate::offers::discounts::RemoveProduct;
use crate::offers::pricing::CartLine;
use crate::offers::venues::WithdrawProduct;
use crate::testing::*;
use crate::{LifecycleAction, Refusal};

type Product = &'static str;
type Minutes = Range<u32>;

const VENUES: [Minutes; 2] = [6..20, 12..30];

#[derive(Debug, Clone)]
enum Step {
    /// Its times count from now.
    CreateInStore(&'static str, Option<Vec<Product>>, Minutes),
    /// Its times count from the venue's start, as a slot's do.
    CreateInVenue(usize, Option<Vec<Product>>, Option<Minutes>),
    IssueCoupon(usize, Product),
    Add(Index, Product),
    Remove(Index, Product),
    Enrol(usize, Product, Option<Minutes>),
    Withdraw(usize, Product),
    /// The times count from now.
    Move(usize, Minutes),
    StartEarly(Index),
    End(Index),
    Wait(u32),
    Restart(u32),
}

fn steps() -> impl Strategy<Value = Step> {
    let span =
        |latest: u32, longest: u32| (1..=latest, 1..=longest).prop_map(|(from, length)| from..from + length);
    let (venue, product, index) = (|| 0..VENUES.len(), || select(&PRODUCTS[..]), any::<Index>);
    let list = || prop::option::of(subsequence(&PRODUCTS[..], 0..=2));
    let part = || prop::option::of(span(8, 6));
    prop_oneof![
        4 => (select(&[SELLER, OTHER_SELLER][..]), list(), span(24, 6))
            .prop_map(|(seller, list, during)| Step::CreateInStore(seller, list, during)),
        5 => (venue(), list(), part()).prop_map(|(venue, list, part)| Step::CreateInVenue(venue, list, part)),
        1 => (venue(), product()).prop_map(|(venue, product)| Step::IssueCoupon(venue, product)),
        4 => (index(), product()).prop_map(|(offer, product)| Step::Add(offer, product)),
        2 => (index(), product()).prop_map(|(offer, product)| Step::Remove(offer, product)),
        5 => (venue(), product(), part()).prop_map(|(venue, product, slot)| Step::Enrol(venue, product, slot)),
        2 => (venue(), product()).prop_map(|(venue, product)| Step::Withdraw(venue, product)),
        3 => (venue(), span(14, 20)).prop_map(|(venue, to)| Step::Move(venue, to)),
        2 => index().prop_map(Step::StartEarly),
        2 => index().prop_map(Step::End),
        2 => (1..3u32).prop_map(Step::Wait),
        1 => (0..4u32).prop_map(Step::Restart),
    ]
}

/// Minutes from a venue's start. An end that is the venue's own is open.
#[derive(Debug, Clone, Copy, Default)]
struct Part(Option<u32>, Option<u32>);

impl Part {
    fn times(self, venue: &Minutes) -> Minutes {
        self.0.map_or(0, |from| venue.start + from)..self.1.map_or(u32::MAX, |until| venue.start + until)
    }

    fn within(self, venue: &Minutes) -> Minutes {
        self.times(venue).start.max(venue.start)..self.times(venue).end.min(venue.end)
    }
}

#[derive(Debug, Clone)]
struct VenueAggregate {
    record: Venue,
    during: Minutes,
    enrolled: BTreeMap<Product, Part>,
}

impl VenueAggregate {
    /// The part and its times, unless it does not fit.
    fn part(&self, wanted: Option<Minutes>) -> Option<(Part, Option<Minutes>)> {
        let Some(wanted) = wanted else { return Some(Default::default()) };
        let times = shifted(wanted.clone(), self.during.start);
        let part = Part(Some(wanted.start), (times.end < self.during.end).then_some(wanted.end));
        (times.end <= self.during.end).then_some((part, Some(times)))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Home {
    SellerCoverage(&'static str),
    Venue(usize),
}

#[derive(Debug, Clone)]
struct Offer {
    /// Absent if it was refused.
    id: Option<OfferId>,
    /// Absent for a coupon too.
    discount: Option<Discount>,
    is_coupon: bool,
    home: Home,
    list: Option<BTreeSet<Product>>,
    part: Part,
    during: Minutes,
}

impl Offer {
    fn new(home: Home, list: Option<&[Product]>, part: Part, during: Minutes) -> Self {
        let list = list.map(|list| list.iter().copied().collect());
        Self { id: None, discount: None, is_coupon: false, home, list, part, during }
    }
}

#[derive(Debug, Clone)]
struct Model {
    now: u32,
    halls: Vec<VenueAggregate>,
    offers: Vec<Offer>,
}

fn shifted(span: Minutes, by: u32) -> Minutes {
    span.start + by..span.end + by
}

impl Model {
    fn covers(&self, offer: &Offer, product: Product, at: u32) -> bool {
        offer.during.contains(&at)
            && match (&offer.list, offer.home) {
                (Some(list), _) => list.contains(product),
                (None, Home::SellerCoverage(seller)) => product.starts_with(seller),
                (None, Home::Venue(venue)) => {
                    let aggregate = &self.halls[venue];
                    aggregate
                        .enrolled
                        .get(product)
                        .is_some_and(|slot| slot.times(&aggregate.during).contains(&at))
                }
            }
    }

    fn future(&self) -> Minutes {
        self.now..self.offers.iter().map(|offer| offer.during.end).max().unwrap_or(0).max(self.now) + 1
    }

    fn clash_at(&self, one: &Offer, other: &Offer, at: u32) -> bool {
        let in_store = |offer: &Offer| matches!(offer.home, Home::SellerCoverage(_));
        if (one.is_coupon || other.is_coupon) && !in_store(one) && !in_store(other) {
            return false;
        }
        let one_takes_all = one.home == other.home && (one.list.is_none() || other.list.is_none());
        (one_takes_all && one.during.contains(&at) && other.during.contains(&at))
            || PRODUCTS.iter().any(|product| self.covers(one, product, at) && self.covers(other, product, at))
    }

    fn clashes(&self) -> Vec<[Option<OfferId>; 2]> {
        let pairs = (0..self.offers.len()).flat_map(|one| (0..one).map(move |other| [one, other]));
        pairs
            .map(|pair| pair.map(|number| &self.offers[number]))
            .filter(|[one, other]| self.future().any(|at| self.clash_at(one, other, at)))
            .map(|pair| pair.map(|offer| offer.id))
            .collect()
    }

    fn open_hall(&mut self, venue: usize) -> Option<&mut VenueAggregate> {
        Some(&mut self.halls[venue]).filter(|aggregate| self.now < aggregate.during.end)
    }

    fn pick(&mut self, index: Index) -> Option<(&mut Offer, Discount)> {
        let number = (!self.offers.is_empty()).then(|| index.index(self.offers.len()))?;
        let discount = self.offers[number].discount.clone()?;
        Some((&mut self.offers[number], discount))
    }

    fn create(&mut self, mut offer: Offer, created: Result<Discount, Refusal>) -> Result<(), Refusal> {
        offer.discount = created.clone().ok();
        offer.id = offer.discount.as_ref().map(|discount| discount.id.into());
        self.offers.push(offer);
        created.map(drop)
    }

    /// Takes the step, overlap or not, and returns the engine's answer. One that makes no sense is not taken.
    fn take(&mut self, step: Step, number: usize, market: &Market) -> Option<Result<(), Refusal>> {
        let (now, mut new) = (self.now, discount("1-0.5"));
        new.name = number.to_string();
        Some(match step {
            Step::CreateInStore(seller, mut list, during) => {
                list.iter_mut().for_each(|list| list.retain(|product| product.starts_with(seller)));
                let during = shifted(during, now);
                let new =
                    list.iter().fold(new.of(seller).during(during.clone()), |new, list| new.listing(list));
                let offer =
                    Offer::new(Home::SellerCoverage(seller), list.as_deref(), Part::default(), during);
                self.create(offer, market.create(new))
            }
            Step::CreateInVenue(venue, list, part) => {
                let aggregate = self.open_hall(venue)?;
                let (part, times) =
                    aggregate.part(part).filter(|(_, times)| times.iter().all(|times| now < times.start))?;
                let new = times.into_iter().fold(new.at(&aggregate.record), |new, times| new.during(times));
                let new = list.iter().fold(new, |new, list| new.listing(list));
                let offer =
                    Offer::new(Home::Venue(venue), list.as_deref(), part, part.within(&aggregate.during));
                self.create(offer, market.create(new))
            }
            Step::IssueCoupon(venue, product) => {
                let aggregate = self.open_hall(venue)?;
                let (venue_id, products) = (Some(aggregate.record.id), names(&[product]));
                let issued = market.issue(NewCoupon { venue_id, products, ..coupon(yuan(1), None) });
                let offer = Offer::new(
                    Home::Venue(venue),
                    Some(&[product]),
                    Part::default(),
                    aggregate.during.clone(),
                );
                let id = issued.as_ref().ok().map(|coupon| coupon.id.into());
                self.offers.push(Offer { id, is_coupon: true, ..offer });
                issued.map(drop)
            }
            Step::Add(index, product) => {
                let (offer, discount) = self.pick(index)?;
                let may = discount.store().is_none_or(|seller| product.starts_with(seller.as_str()));
                offer.list.as_mut().filter(|_| may)?.insert(product);
                market.add_products(&discount, &[product]).map(drop)
            }
            Step::Remove(index, product) => {
                let (offer, discount) = self.pick(index)?;
                offer.list.as_mut()?.remove(product);
                let CartLine { seller_id, product_id, .. } = line(product, 1);
                market.send(RemoveProduct { discount_id: discount.id, seller_id, product_id }).map(drop)
            }
            Step::Enrol(venue, product, slot) => {
                let aggregate = self.open_hall(venue)?;
                let (slot, times) =
                    aggregate.part(slot).filter(|(_, times)| times.iter().all(|times| now < times.end))?;
                aggregate.enrolled.insert(product, slot);
                market.enrol(&aggregate.record, &[product], times).map(drop)
            }
            Step::Withdraw(venue, product) => {
                let aggregate = self.open_hall(venue)?;
                let (venue_id, CartLine { seller_id, product_id, .. }) =
                    (aggregate.record.id, line(product, 1));
                if aggregate.enrolled.remove(product).is_some() {
                    let own = self.offers.iter_mut().filter(|offer| offer.home == Home::Venue(venue));
                    own.filter_map(|offer| offer.list.as_mut()).for_each(|list| _ = list.remove(product));
                }
                market.send(WithdrawProduct { venue_id, seller_id, product_id }).map(drop)
            }
            Step::Move(venue, to) => {
                let (aggregate, to) = (self.open_hall(venue)?, shifted(to, now));
                aggregate.during =
                    if now < aggregate.during.start { to.clone() } else { aggregate.during.start..to.end };
                let aggregate = aggregate.clone();
                for offer in self.offers.iter_mut().filter(|offer| offer.home == Home::Venue(venue)) {
                    let moved = offer.part.within(&aggregate.during);
                    let start = if offer.during.start <= now { offer.during.start } else { moved.start };
                    offer.during = Some(start..moved.end).filter(|during| !during.is_empty())?;
                }
                market.move_venue(&aggregate.record, to).map(drop)
            }
            Step::StartEarly(index) => {
                let (offer, discount) = self.pick(index)?;
                offer.during.start = offer.during.start.min(now);
                market.start_early(&discount).map(drop)
            }
            Step::End(index) => {
                let (offer, discount) = self.pick(index)?;
                offer.during.end = now;
                market.action(&discount, LifecycleAction::End);
                Ok(())
            }
            Step::Wait(length) => {
                self.now += length;
                market.wait(length * MINUTE);
                Ok(())
            }
            Step::Restart(downtime) => {
                self.now += downtime;
                market.restart_after(downtime * MINUTE);
                Ok(())
            }
        })
    }

    fn check_quote(&self, market: &Market, at: u32) {
        let price = market.quote(&basket(BUYER, &PRODUCTS, &[]), Some(minute(at)));
        for (product, line) in PRODUCTS.iter().zip(price.lines) {
            let covering =
                self.offers.iter().filter(|offer| !offer.is_coupon && self.covers(offer, product, at));
            let shown: Vec<_> = line.shares.iter().map(|share| Some(share.offer_id)).collect();
            assert_eq!(shown, covering.map(|offer| offer.id).collect::<Vec<_>>(), "{product} at minute {at}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn the_engine_refuses_exactly_what_would_overlap_and_quotes_what_covers(
        steps in prop::collection::vec(steps(), 1..60),
    ) {
        let market = given_shelves();
        let aggregate = |during: Minutes| VenueAggregate { record: market.venue(during.clone(), &[]), during, enrolled: [].into() };
        let mut model = Model { now: 0, halls: VENUES.map(aggregate).into(), offers: Vec::new() };
        for (number, step) in steps.into_iter().enumerate() {
            let mut next = model.clone();
            let Some(answer) = next.take(step.clone(), number, &market) else { continue };
            let clashes = next.clashes();
            match answer {
                Ok(()) => {
                    prop_assert!(clashes.is_empty(), "{step:?} was accepted, but {clashes:?} overlap");
                    next.offers.retain(|offer| next.now < offer.during.end);
                    model = next;
                }
                Err(Refusal::DiscountOverlap { conflicts }) => {
                    let named: Vec<_> = conflicts.iter().map(|conflict| Some(conflict.id)).collect();
                    let all_block = named.iter().all(|id| clashes.iter().any(|pair| pair.contains(id)));
                    let none_missed = clashes.iter().all(|pair| pair.iter().any(|id| named.contains(id)));
                    prop_assert!(all_block && none_missed, "{step:?} was refused for {named:?}, not {clashes:?}");
                }
                Err(other) => prop_assert!(false, "{step:?}: {other}"),
            }
            model.check_quote(&market, model.now);
        }
        model.future().for_each(|at| model.check_quote(&market, at));
    }
}
