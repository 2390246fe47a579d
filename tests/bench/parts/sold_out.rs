//! A crowd for a few units: nearly every answer is a refusal, and none of those may write.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use tillroll::bench::{Load, Pace};

use crate::run::Run;
use crate::side::{Ending, Kind, Round, Side, Trial, figure_of};
use crate::table::{decimal, extremes, header, range, ratio, row, whole};

const UNITS: u64 = 300;
/// Room for the product, the sale, the item and the key, and the messages between them.
const MAX_OTHER_ENTRIES: u64 = 20;

pub async fn measure(run: &Run) -> Result<()> {
    let (requests, rounds) = (run.options.requests, run.options.rounds);
    let load = Load { duration: Duration::from_mins(10), ..run.options.load };
    let trial = Trial { load, pace: Pace::Count(requests), quantity: UNITS, ending: Ending::Count };
    let sides = run.compare(&[Kind::Axum, Kind::Tillroll], trial).await?;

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

    let Some(side) = sides.iter().find(|side| side.kind == Kind::Tillroll) else { return Ok(()) };
    let refusals = BTreeMap::from([("sold_out".to_owned(), requests - UNITS)]);
    for Round { report, entries, .. } in &side.rounds {
        ensure!(report.orders == UNITS && report.refusals == refusals, "a round went wrong: {report:?}");
        let has_purchases =
            ["HoldFlashUnits", "PlaceOrder"].iter().all(|name| entries.get(*name) == Some(&UNITS));
        let is_lean = entries.values().sum::<u64>() <= 2 * UNITS + MAX_OTHER_ENTRIES;
        ensure!(has_purchases && is_lean, "the log holds {entries:?}");
    }
    println!(
        "\nEach round gave exactly {UNITS} orders and {} `sold_out` answers. The first round's whole log: {:?}.",
        whole((requests - UNITS) as f64),
        side.rounds[0].entries,
    );
    Ok(())
}
