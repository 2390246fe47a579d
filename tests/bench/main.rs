//! Tillroll on Kafka beside three baselines, in one run and under one load generator.
//! `tests/run --bench` runs it, and `docs/performance.md` gives the method.

mod baseline;
mod side;
mod table;

#[path = "../support"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support {
    pub mod process;
    pub mod server;
    pub mod storage;
    pub mod waiting;
}

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use tillroll::bench::Load;

use side::Side;

/// The same allocator as Tillroll's, so that the baselines are not handicapped.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "tests/run --bench")]
struct Args {
    #[command(flatten)]
    load: Load,
    /// How many times each side is rushed
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// How long the broker is rushed before anything is measured
    #[arg(long, default_value = "40s", value_parser = Load::parse_duration)]
    warm_up: Duration,
    /// The PostgreSQL pool sizes to try; the fastest is kept
    #[arg(long, value_delimiter = ',', default_value = "1,2,4,8,16,32")]
    pool_sizes: Vec<usize>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(clap::Subcommand)]
enum Child {
    /// How this program runs itself, so that each baseline is a process of its own
    #[command(hide = true)]
    Baseline(baseline::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    match args.child {
        Some(Child::Baseline(baseline)) => baseline::serve(baseline).await,
        None => compare(args).await,
    }
}

async fn compare(Args { load, rounds, warm_up, pool_sizes, .. }: Args) -> Result<()> {
    eprintln!("Choosing PostgreSQL's pool size");
    let mut postgres = Side::postgres(best_pool_size(load, &pool_sizes).await?).await?;
    let mut redis = Side::redis().await?;
    let mut bare = Side::bare().await?;

    eprintln!("Warming the broker, in a log that is then thrown away");
    Side::tillroll_without_projectors().await.rush(Load { duration: warm_up, ..load }).await?;
    let mut unprojected = Side::tillroll_without_projectors().await;
    let mut projected = Side::tillroll_with_projectors().await;

    for round in 1..=rounds.get() {
        eprintln!("Round {round} of {rounds}");
        let mut sides = [&mut bare, &mut postgres, &mut redis, &mut unprojected, &mut projected];
        // So that no side always runs in the wake of the same other.
        if round % 2 == 0 {
            sides.reverse();
        }
        for side in sides {
            side.rush(load).await?;
        }
    }

    table::print(load, &[&bare, &postgres, &redis, &unprojected, &projected], [&postgres, &redis]);
    for side in [unprojected, projected] {
        side.verify().await?;
    }
    Ok(())
}

async fn best_pool_size(load: Load, sizes: &[usize]) -> Result<usize> {
    let mut best = (0.0, 1);
    for &size in sizes {
        let mut side = Side::postgres(size).await?;
        for _ in 0..3 {
            side.rush(Load { duration: load.duration / 3, ..load }).await?;
        }
        if side.rate() > best.0 {
            best = (side.rate(), size);
        }
    }
    Ok(best.1)
}
