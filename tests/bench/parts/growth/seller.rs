//! A seller with a catalogue and a schedule, and the operations that are timed on it.
//!
//! The seller's discounts take the four ranges in turn. Each runs for the first half of its own hour, so a new one fits
//! between any two. Every 40 hours have a venue of 100 products, and a discount's list has 20.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use tillroll_commands::offers::discounts::{self, NewDiscount, SetDiscountState};
use tillroll_commands::offers::pricing::{self, Cart, CartLine};
use tillroll_commands::offers::targeting::{NewTargeting, ProductName};
use tillroll_commands::offers::venues::{self, Change, CreateVenue};
use tillroll_commands::{Found, LifecycleAction};
use tillroll_events::DiscountRange::{self, Store, StoreProducts, Venue, VenueProducts};
use tillroll_events::{
    DiscountId, DiscountType, Enrolment, Layer, Limits, Money, Percent, ProductId, SellerId, Timestamp,
    VenueId, Window,
};

use crate::in_memory::{InMemory, expect_ready};

const PRODUCTS_PER_DISCOUNT: u32 = 100;
const HOURS_PER_VENUE: u32 = 40;
const LINES: u32 = 20;
const HALF_AN_HOUR: Duration = Duration::from_mins(30);

pub struct Seller {
    world: InMemory,
    id: SellerId,
    discounts: u32,
    venues: Vec<VenueId>,
}

fn product_id(number: u32) -> ProductId {
    format!("sku-{number}").parse().unwrap()
}

/// The products of the venue that is open in this hour.
fn enrolled(hour: u32) -> Range<u32> {
    let first = (hour - hour % HOURS_PER_VENUE) * PRODUCTS_PER_DISCOUNT;
    first..first + PRODUCTS_PER_DISCOUNT
}

/// Products that the hour's discount of this range covers.
fn covered(range: DiscountRange, hour: u32) -> impl Iterator<Item = ProductId> {
    let first = if range.is_store() { hour * PRODUCTS_PER_DISCOUNT } else { enrolled(hour).start };
    (first..first + LINES).map(product_id)
}

fn range_at(hour: u32) -> DiscountRange {
    [Store, StoreProducts, Venue, VenueProducts][hour as usize % 4]
}

impl Seller {
    pub fn with_discounts(discounts: u32) -> Self {
        let world = InMemory::new(1, tillroll_infra::now());
        let mut seller = Self { world, id: "acme".parse().unwrap(), discounts, venues: Vec::new() };
        for number in 0..discounts * PRODUCTS_PER_DISCOUNT {
            seller.world.put_product(seller.id.clone(), product_id(number), Money(4_000), 100);
        }
        let first_hours = (0..discounts).step_by(HOURS_PER_VENUE as usize);
        seller.venues = first_hours.map(|hour| seller.open_venue(hour)).collect();
        for hour in 0..discounts {
            seller.create(seller.new_discount(range_at(hour), hour, seller.start_of(hour)));
        }
        seller
    }

    /// Times a quote of a cart whose lines are all covered by one hour's discount.
    pub fn time_quote(&self, number: u32) -> Duration {
        let hour = self.some_hour(number);
        let line = |product_id| CartLine { seller_id: self.id.clone(), product_id, quantity: 1 };
        let lines = covered(range_at(hour), hour).map(line).collect();
        let cart = Cart { buyer_id: Some("ann".parse().unwrap()), lines, ..Cart::default() };
        let began = Instant::now();
        let price =
            expect_ready(pricing::quote(&mut self.world.saga(), &cart, Some(self.start_of(hour)))).unwrap();
        let took = began.elapsed();
        assert!(price.lines.iter().all(|line| !line.discount.is_zero()), "the discount was not found");
        took
    }

    /// Times creating a discount in the gap after one hour's discount. The new discount is then ended, so that the
    /// schedule keeps its size.
    pub fn time_creation(&self, range: DiscountRange, number: u32) -> Duration {
        let hour = self.some_hour(number);
        let new = self.new_discount(range, hour, self.start_of(hour) + HALF_AN_HOUR);
        let began = Instant::now();
        let discount_id = self.create(new);
        let took = began.elapsed();
        expect_ready(self.world.saga().send(SetDiscountState { discount_id, action: LifecycleAction::End }))
            .unwrap();
        self.world.take_records();
        took
    }

    /// Uses a prime stride, so that successive samples spread over the schedule and the catalogue.
    fn some_hour(&self, number: u32) -> u32 {
        number.wrapping_mul(7_919) % self.discounts
    }

    fn start_of(&self, hour: u32) -> Timestamp {
        self.world.now() + Duration::from_hours(u64::from(hour) + 1)
    }

    fn open_venue(&self, hour: u32) -> VenueId {
        let window =
            Window { starts_at: self.start_of(hour), ends_at: self.start_of(hour + HOURS_PER_VENUE) };
        let create = CreateVenue {
            route: self.id.route(),
            name: "Fair".into(),
            seller_id: Some(self.id.clone()),
            window,
            enrolment: Enrolment::Open,
        };
        let venue_id = expect_ready(self.world.saga().send(create)).unwrap().id;
        let product_ids: Vec<_> = enrolled(hour).map(product_id).collect();
        let products = product_ids.iter().map(|product_id| (&self.id, product_id)).collect();
        let enrol = Change::Enrol { products, starts_at: None, ends_at: None, granting: None };
        expect_ready(venues::change(&mut self.world.saga(), venue_id, enrol)).unwrap();
        venue_id
    }

    fn new_discount(&self, range: DiscountRange, hour: u32, starts_at: Timestamp) -> NewDiscount {
        let listed = covered(range, hour).filter(|_| range.has_list());
        NewDiscount {
            seller_id: Some(self.id.clone()),
            venue_id: (!range.is_store()).then(|| self.venues[(hour / HOURS_PER_VENUE) as usize]),
            name: "Happy half hour".into(),
            starts_at: Some(starts_at),
            ends_at: Some(starts_at + HALF_AN_HOUR),
            range,
            kind: DiscountType::SpendSave,
            rule: "200-10,300-20".into(),
            products: listed.map(|product_id| ProductName { seller_id: None, product_id }).collect(),
            gifts: Vec::new(),
            limits: Limits::default(),
            platform_funded: Percent::default(),
            layer: Layer::FIRST,
            priority: 0,
            targeting: NewTargeting::default(),
        }
    }

    fn create(&self, new: NewDiscount) -> DiscountId {
        match expect_ready(discounts::create(&mut self.world.saga(), new)) {
            Ok(Found::New(created)) => created.discount.id,
            other => panic!("no discount was created: {other:?}"),
        }
    }
}

impl fmt::Display for Seller {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} products, {} discounts", self.discounts * PRODUCTS_PER_DISCOUNT, self.discounts)
    }
}
