//! Many buyers for a few units. Nearly every answer is a refusal, and no refusal may write to the log.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use tillroll::bench::{Load, Pace};

use crate::candidate::{AfterRound, Candidate, CandidateKind, Round, RoundPlan, figure_of};
use crate::run::Run;
use crate::table::{decimal, extremes, header, range, ratio, row, whole};

const UNITS: u64 = 300;
/// An allowance for the entries that set up the product, the sale, the item and the key, and their messages.
const MAX_OTHER_ENTRIES: u64 = 20;

pub async fn measure(run: &Run) -> Result<()> {
    let (requests, rounds) = (run.options.requests, run.options.rounds);
    let load = Load { duration: Duration::from_mins(10), ..run.options.load };
    let plan = RoundPlan {
        load,
        pace: Pace::Count(requests),
        quantity: UNITS,
        after_round: AfterRound::CountEntries,
    };
    let candidates = run.compare(&[CandidateKind::Axum, CandidateKind::Tillroll], plan).await?;

    let rate: fn(&Candidate) -> f64 = |candidate| candidate.median(|round| round.report.answers_per_second);
    let (request_count, connections) = (whole(requests as f64), load.connections);
    println!(
        "\nMedians of {rounds} rounds of {request_count} requests for {UNITS} units, with {connections} connections."
    );
    header("Server | Answers a second | Slowest–fastest round | × axum | p50 ms | p99 ms");
    for candidate in &candidates {
        let figures = [
            whole(rate(candidate)),
            range(extremes(candidate.rounds.iter().map(|round| round.report.answers_per_second))),
            ratio(rate(candidate), figure_of(&candidates, CandidateKind::Axum, rate)),
            decimal(candidate.median(|round| round.report.latency_ms.p50), 1),
            decimal(candidate.median(|round| round.report.latency_ms.p99), 1),
        ];
        row(&candidate.name, &figures);
    }

    let Some(candidate) = candidates.iter().find(|candidate| candidate.kind == CandidateKind::Tillroll)
    else {
        return Ok(());
    };
    let refusals = BTreeMap::from([("sold_out".to_owned(), requests - UNITS)]);
    for Round { report, entries, .. } in &candidate.rounds {
        ensure!(report.orders == UNITS && report.refusals == refusals, "a round went wrong: {report:?}");
        let has_purchases = entries.get("PurchaseFlashItem") == Some(&UNITS);
        let is_lean = entries.values().sum::<u64>() <= UNITS + MAX_OTHER_ENTRIES;
        ensure!(has_purchases && is_lean, "the log holds {entries:?}");
    }
    println!(
        "\nEach round gave exactly {UNITS} orders and {} `sold_out` answers. The first round's whole log: {:?}.",
        whole((requests - UNITS) as f64),
        candidate.rounds[0].entries,
    );
    Ok(())
}
