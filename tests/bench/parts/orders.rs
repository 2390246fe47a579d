//! Orders a second on one hot item, in a closed loop.

use anyhow::{Context, Result};
use tillroll::bench::Load;

use crate::chart;
use crate::machine::Cpu;
use crate::run::Run;
use crate::side::Kind::*;
use crate::side::{Ending, Kind, Round, Side, Trial, figure_of};
use crate::table::{decimal, header, median, range, ratio, row, whole};

/// The hold and the order.
const RECORDS_PER_ORDER: f64 = 2.0;

pub async fn measure(run: &mut Run) -> Result<()> {
    let load = run.options.load;
    let kinds = [Axum, Postgres, Redis, Tillroll, Projectors];
    let sides = run.compare(&kinds, Trial::flat_out(load, Ending::Linger)).await?;
    run.peak = run.peak.or(Some(figure_of(&sides, Tillroll, Side::rate)).filter(|peak| peak.is_finite()));

    println!("\n{}", run.conditions(load));
    print_rates(&sides, [("PostgreSQL", Postgres), ("Redis", Redis)]);
    if let Some(side) = sides.iter().find(|side| side.kind == Projectors) {
        print_lag(side, figure_of(&sides, Postgres, Side::rate));
    }
    print_cpu(&sides);
    if let Some(path) = &run.options.chart {
        let svg = chart::svg(&sides, &run.conditions(load));
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

pub async fn measure_variants(run: &Run) -> Result<()> {
    let load = Load { duration: run.options.load.duration * 3 / 5, ..run.options.load };
    let kinds = [Redis, RedisCrowded, Tillroll, TillrollCrowded, ManyPartitions, NonOwner, Embedded];
    let sides = run.compare(&kinds, Trial::flat_out(load, Ending::Verify)).await?;
    println!("\n{} The projectors are off.", run.conditions(load));
    print_rates(&sides, [("Tillroll", Tillroll), ("Redis", Redis)]);
    Ok(())
}

fn print_rates(sides: &[Side], [(first_name, first), (second_name, second)]: [(&str, Kind); 2]) {
    header(&format!(
        "Server | Orders a second | Slowest–fastest round | × {first_name} | × {second_name} | p50 ms | p99 ms | Refused"
    ));
    for side in sides {
        let figures = [
            whole(side.rate()),
            range(side.rate_extremes()),
            ratio(side.rate(), figure_of(sides, first, Side::rate)),
            ratio(side.rate(), figure_of(sides, second, Side::rate)),
            decimal(side.median(|round| round.report.latency_ms.p50), 1),
            decimal(side.median(|round| round.report.latency_ms.p99), 1),
            whole(side.refused()),
        ];
        row(&side.name, &figures);
    }
}

/// In records a second, by least squares. The first sample may be older than the rush, and is left out.
fn lag_growth(round: &Round) -> f64 {
    let lags = round.lags.get(1..).unwrap_or_default();
    // A projector that is stuck in one write takes no sample, so its lag only seems to stand still.
    if lags.len() > 1 && lags.iter().all(|lag| *lag == lags[0] && *lag > 0.0) {
        return round.report.orders_per_second * RECORDS_PER_ORDER;
    }
    let middle = (lags.len() as f64 - 1.0) / 2.0;
    let offsets = || (0..lags.len()).map(|second| second as f64 - middle);
    offsets().zip(lags).map(|(offset, lag)| offset * lag).sum::<f64>()
        / offsets().map(|offset| offset * offset).sum::<f64>()
}

fn print_lag(side: &Side, postgres_rate: f64) {
    let seconds = side.rounds[0].lags.len();
    let lag_after = |second: usize| whole(median(side.rounds.iter().map(|round| round.lags[second])));
    println!(
        "\nWith the projectors on, the slowest read model was this many log records behind after each second: {}. \
         The lag grew by {} records a second, while the log grew by {}.",
        (0..seconds).map(lag_after).collect::<Vec<_>>().join("; "),
        whole(side.median(lag_growth)),
        whole(side.rate() * RECORDS_PER_ORDER),
    );
    let absorbed = side.median(|round| {
        let Round { report, catch_up, .. } = round;
        report.orders as f64 / (report.seconds + catch_up.as_secs_f64())
    });
    let kept_up = side.median(|round| {
        let growth = lag_growth(round).clamp(0.0, f64::INFINITY);
        round.report.orders_per_second - growth / RECORDS_PER_ORDER
    });
    header("With the projectors on | Orders a second | × PostgreSQL");
    for (name, rate) in [
        ("Accepted", side.rate()),
        ("Taken in by the slowest read model meanwhile", kept_up),
        ("Accepted, with the time until the lag read zero (a second at least) added to the round", absorbed),
    ] {
        row(name, &[whole(rate), ratio(rate, postgres_rate)]);
    }
}

fn print_cpu(sides: &[Side]) {
    let columns: [fn(Cpu) -> f64; 7] = [
        |cpu| cpu.server,
        |cpu| cpu.broker,
        |cpu| cpu.postgres,
        |cpu| cpu.redis,
        Cpu::service,
        |cpu| cpu.generator,
        |cpu| (cpu.machine - cpu.service() - cpu.generator).max(0.0),
    ];
    println!("\nMicroseconds of CPU for each order:");
    header(
        "Server | Its process | Broker | PostgreSQL | Redis | Those four | Load generator | Rest of the machine \
         | Put off until after the round | Orders a second on 16 cores, at most (an estimate)",
    );
    for side in sides {
        let for_each_order = |column: fn(Cpu) -> f64| {
            median(side.rounds.iter().map(|round| column(round.cpu) / round.report.orders as f64))
        };
        let put_off = |round: &Round| Some(round.put_off?.service() / round.report.orders as f64);
        // Not a number for a baseline, whose one row or one thread would not spread over more cores anyway.
        let put_off = median(side.rounds.iter().filter_map(put_off));
        let estimate = 16.0 / (for_each_order(Cpu::service) + put_off);
        let mut figures = columns.map(|column| decimal(for_each_order(column) * 1e6, 1)).to_vec();
        figures.extend([decimal(put_off * 1e6, 1), whole((estimate / 1e3).round() * 1e3)]);
        row(&side.name, &figures);
    }
}
