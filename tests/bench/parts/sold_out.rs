//! A crowd for a few units: nearly every answer is a refusal, and none of those may write.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use tillroll::bench::{Load, Pace};
use tillroll_events::log::Cursor;
use tillroll_infra::log::Follower;

use crate::deployment::Deployment;
use crate::run::{Rest, Run, verify};
use crate::side::{Kind, Side, Trial, figure_of};
use crate::table::{decimal, extremes, header, range, ratio, row, whole};

const UNITS: u64 = 300;
/// Room for the product, the sale, the item and the key, and for what owners log as time passes.
const MOST_OTHER_ENTRIES_PER_ROUND: u64 = 30;

pub async fn measure(run: &Run) -> Result<()> {
    let (requests, rounds) = (run.options.requests, run.options.rounds.get() as u64);
    let load = Load { duration: Duration::from_mins(10), ..run.options.load };
    let trial = Trial { load, pace: Pace::Count(requests), quantity: UNITS };
    let sides = run.compare(&[Kind::Axum, Kind::Tillroll], trial, Rest::BeforeBaselines).await?;

    let rate: fn(&Side) -> f64 = |side| side.median(|round| round.report.answers_per_second);
    let (crowd, connections) = (whole(requests as f64), load.connections);
    println!(
        "\nMedians of {rounds} rounds of {crowd} requests for {UNITS} units, with {connections} connections."
    );
    header("Server | Answers a second | Slowest–fastest round | × axum | p50 ms | p99 ms");
    for side in &sides {
        let figures = [
            whole(rate(side)),
            range(extremes(side.rounds.iter().map(|round| round.report.answers_per_second))),
            ratio(rate(side), figure_of(&sides, Kind::Axum, rate)),
            decimal(side.median(|round| round.report.latency_ms.p50), 1),
            decimal(side.median(|round| round.report.latency_ms.p99), 1),
        ];
        row(&side.name, &figures);
    }

    for side in &sides {
        let Some(deployment) = side.deployment() else { continue };
        let refusals = BTreeMap::from([("sold_out".to_owned(), requests - UNITS)]);
        for round in &side.rounds {
            let report = &round.report;
            ensure!(report.orders == UNITS && report.refusals == refusals, "a round went wrong: {report:?}");
        }
        let mut entries = entries_by_command(deployment).await?;
        let purchases = ["HoldFlashUnits", "PlaceOrder"].map(|command| entries.remove(command).unwrap_or(0));
        let others: u64 = entries.values().sum();
        let is_lean = purchases == [UNITS * rounds; 2] && others <= MOST_OTHER_ENTRIES_PER_ROUND * rounds;
        ensure!(is_lean, "the log has {purchases:?} holds and orders, and {entries:?}");
        println!(
            "\nEach round gave exactly {UNITS} orders, and `sold_out` to the rest. After {} refusals the log held \
             {} holds, as many orders, and {others} other entries: {entries:?}.",
            whole(side.refused()),
            whole(purchases[0] as f64),
        );
    }
    verify(sides).await
}

async fn entries_by_command(deployment: &Deployment) -> Result<BTreeMap<String, u64>> {
    let (log, mut counts) = (deployment.storage.log().await, BTreeMap::new());
    for partition in 0..log.partitions() {
        let end = log.end(partition).await?;
        let mut follower = Follower::start(&*log, partition, Cursor::default()).await?;
        while let Some(entries) = follower.entries_before(end).await? {
            entries.iter().for_each(|entry| *counts.entry(entry.command.to_string()).or_default() += 1);
        }
    }
    Ok(counts)
}
