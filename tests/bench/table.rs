//! The results, as Markdown.

use tillroll::bench::Load;

use crate::side::Side;

pub fn print(load: Load, sides: &[&Side], [postgres, redis]: [&Side; 2]) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let Load { connections, duration } = load;
    let rounds = postgres.rounds.len();
    println!(
        "\nMedians of {rounds} rounds of {duration:?}, with {connections} connections, on {cores} cores.\n"
    );
    println!(
        "| Server | Orders a second | Slowest–fastest | × PostgreSQL | × Redis | p50 ms | p99 ms | Refused |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for side in sides {
        let rates = side.rounds.iter().map(|round| round.report.orders_per_second);
        println!(
            "| {} | {:.0} | {:.0}–{:.0} | {:.2} | {:.2} | {:.1} | {:.1} | {} |",
            side.name,
            side.rate(),
            rates.clone().fold(f64::INFINITY, f64::min),
            rates.fold(0.0, f64::max),
            side.rate() / postgres.rate(),
            side.rate() / redis.rate(),
            side.median(|round| round.report.latency_ms.p50),
            side.median(|round| round.report.latency_ms.p99),
            side.rounds.iter().flat_map(|round| round.report.refusals.values()).sum::<u64>(),
        );
    }
    for side in sides.iter().filter(|side| side.rounds.iter().all(|round| round.projection_lag.is_some())) {
        println!(
            "\n{}: a round of {:.0} orders left the projectors {:.0} log records behind, all added together.",
            side.name,
            side.median(|round| round.report.orders as f64),
            side.median(|round| round.projection_lag.unwrap_or_default() as f64),
        );
    }
}
