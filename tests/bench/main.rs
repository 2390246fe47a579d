//! The benchmarks. `tests/run --bench` runs them, and `docs/performance.md` gives the method.

mod baseline;
mod candidate;
mod chart;
mod deployment;
mod in_memory;
mod machine;
mod options;
mod parts;
mod run;
#[path = "../support/mod.rs"]
#[allow(unused, reason = "the tests use the rest")]
mod support;
mod table;

use anyhow::Result;
use clap::Parser;
use tokio::runtime::{Builder, Runtime};

use self::options::{Child, Options};

/// The same allocator as Tillroll's, so that the baselines are not handicapped.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let mut options = Options::parse();
    match options.child.take() {
        Some(Child::Baseline(baseline)) => Runtime::new()?.block_on(baseline::serve(baseline)),
        Some(Child::OpenOrders { counts }) => parts::one_core::print_footprints(&counts),
        None => Builder::new_current_thread().enable_all().build()?.block_on(parts::run_all(options)),
    }
}
