//! Latency in an open loop, at half of Tillroll's peak.

use anyhow::Result;

use crate::candidate::{AfterRound, Candidate, CandidateKind, RoundPlan, figure_of};
use crate::run::{Run, per_second};
use crate::table::{decimal, extremes, header, ratio, row, whole};

pub async fn measure(run: &mut Run) -> Result<()> {
    let (rate, load) = (run.peak().await? / 2.0, run.options.load);
    let plan = RoundPlan { pace: per_second(rate), ..RoundPlan::flat_out(load, AfterRound::Verify) };
    let candidates = run.compare(&[CandidateKind::Redis, CandidateKind::Tillroll], plan).await?;

    println!("\n{} Purchases arrive at {} a second, half of the peak.", run.conditions(load), whole(rate));
    header(
        "Server | Orders a second | p50 ms | p90 ms | p99 ms | p99 × Redis | Worst round's p99 | Slowest answer \
         | Refused | Unsent",
    );
    let p99: fn(&Candidate) -> f64 = |candidate| candidate.median(|round| round.report.latency_ms.p99);
    for candidate in &candidates {
        let reports = || candidate.rounds.iter().map(|round| &round.report);
        let figures = [
            whole(candidate.rate()),
            decimal(candidate.median(|round| round.report.latency_ms.p50), 1),
            decimal(candidate.median(|round| round.report.latency_ms.p90), 1),
            decimal(p99(candidate), 1),
            ratio(p99(candidate), figure_of(&candidates, CandidateKind::Redis, p99)),
            decimal(extremes(reports().map(|report| report.latency_ms.p99)).1, 1),
            decimal(extremes(reports().map(|report| report.latency_ms.max)).1, 1),
            whole(candidate.refused()),
            whole(reports().map(|report| report.unsent).sum::<u64>() as f64),
        ];
        row(&candidate.name, &figures);
    }
    Ok(())
}
