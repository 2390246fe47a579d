//! Latency in an open loop, at half of Tillroll's peak.

use anyhow::Result;

use crate::run::{Run, per_second};
use crate::side::{Ending, Kind, Side, Trial, figure_of};
use crate::table::{decimal, extremes, header, ratio, row, whole};

pub async fn measure(run: &mut Run) -> Result<()> {
    let (rate, load) = (run.peak().await? / 2.0, run.options.load);
    let trial = Trial { pace: per_second(rate), ..Trial::flat_out(load, Ending::Verify) };
    let sides = run.compare(&[Kind::Redis, Kind::Tillroll], trial).await?;

    println!("\n{} Purchases arrive at {} a second, half of the peak.", run.conditions(load), whole(rate));
    header(
        "Server | Orders a second | p50 ms | p90 ms | p99 ms | p99 × Redis | Worst round's p99 | Slowest answer \
         | Refused | Unsent",
    );
    let p99: fn(&Side) -> f64 = |side| side.median(|round| round.report.latency_ms.p99);
    for side in &sides {
        let reports = || side.rounds.iter().map(|round| &round.report);
        let figures = [
            whole(side.rate()),
            decimal(side.median(|round| round.report.latency_ms.p50), 1),
            decimal(side.median(|round| round.report.latency_ms.p90), 1),
            decimal(p99(side), 1),
            ratio(p99(side), figure_of(&sides, Kind::Redis, p99)),
            decimal(extremes(reports().map(|report| report.latency_ms.p99)).1, 1),
            decimal(extremes(reports().map(|report| report.latency_ms.max)).1, 1),
            whole(side.refused()),
            whole(reports().map(|report| report.unsent).sum::<u64>() as f64),
        ];
        row(&side.name, &figures);
    }
    Ok(())
}
