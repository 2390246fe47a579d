//! How the cost of quoting and of creating discounts grows with a seller's catalogue and schedule.
//! `cargo bench --bench growth` runs it. It needs no services.

mod in_memory;
mod seller;

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Parser;
use tillroll_events::DiscountRange::{Store, StoreProducts, Venue, VenueProducts};

use self::seller::Seller;

/// The same allocator as the server's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench growth --")]
struct Args {
    /// The large seller's scheduled discounts. It has 100 times as many products, and the small one a tenth of both
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(40..=100_000))]
    discounts: u32,
    /// How many times each operation is timed at each seller
    #[arg(long, default_value = "2000")]
    samples: NonZeroUsize,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

type Operation = fn(&Seller, u32) -> Duration;

const OPERATIONS: [(&str, Operation); 5] = [
    ("Quote a 20-line cart", Seller::time_quote),
    ("Create a `store` discount", |seller, number| seller.time_creation(Store, number)),
    ("Create a `store_products` discount", |seller, number| seller.time_creation(StoreProducts, number)),
    ("Create a `venue` discount", |seller, number| seller.time_creation(Venue, number)),
    ("Create a `venue_products` discount", |seller, number| seller.time_creation(VenueProducts, number)),
];

fn main() {
    let Args { discounts, samples, .. } = Args::parse();
    let [small, large] = [discounts / 10, discounts].map(Seller::with_discounts);
    println!("\nMedians of {samples}, in microseconds, taken at the two sellers in turn.\n");
    println!("| Operation | {small} | {large} | Ratio |\n|---|--:|--:|--:|");
    for (name, time) in OPERATIONS {
        let pairs = (0..).take(samples.get()).map(|number| (time(&small, number), time(&large, number)));
        let [small, large] = <[Vec<_>; 2]>::from(pairs.unzip()).map(median_microseconds);
        println!("| {name} | {small:.1} | {large:.1} | {:.2} |", large / small);
    }
}

fn median_microseconds(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}
