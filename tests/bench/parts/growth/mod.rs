//! How the cost of quoting and of creating discounts grows with a seller's catalogue and schedule.

mod seller;

use std::time::Duration;

use tillroll_events::DiscountRange::{Store, StoreProducts, Venue, VenueProducts};

use self::seller::Seller;
use crate::table::{decimal, header, median, ratio, row, whole};

/// How many times each operation is timed at each seller.
const SAMPLES: u32 = 2_000;

type Operation = fn(&Seller, u32) -> Duration;

const OPERATIONS: [(&str, Operation); 5] = [
    ("Quote a 20-line cart", Seller::time_quote),
    ("Create a `store` discount", |seller, number| seller.time_creation(Store, number)),
    ("Create a `store_products` discount", |seller, number| seller.time_creation(StoreProducts, number)),
    ("Create a `venue` discount", |seller, number| seller.time_creation(Venue, number)),
    ("Create a `venue_products` discount", |seller, number| seller.time_creation(VenueProducts, number)),
];

pub fn measure(discounts: u32) {
    let [small, large] = [discounts / 10, discounts].map(Seller::with_discounts);
    println!("\nMedians of {}, in microseconds, taken at the two sellers in turn.", whole(SAMPLES.into()));
    header(&format!("Operation | {small} | {large} | Ratio"));
    for (name, time) in OPERATIONS {
        let microseconds = |seller, number| time(seller, number).as_secs_f64() * 1e6;
        let pairs = (0..SAMPLES).map(|number| (microseconds(&small, number), microseconds(&large, number)));
        let [small, large] = <[Vec<_>; 2]>::from(pairs.unzip()).map(median);
        row(name, &[decimal(small, 1), decimal(large, 1), ratio(large, small)]);
    }
}
