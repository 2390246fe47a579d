//! Arrivals at twice the peak, while another seller on the same partition goes on trading.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tillroll::bench::{Latency, Load, Report, RushState, Timings};
use tokio::time::sleep_until;

use super::one_core::footprints;
use crate::candidate::start_of;
use crate::deployment::{AMPLE_QUANTITY, Deployment, Layout};
use crate::machine::resident_bytes;
use crate::run::{Run, per_second};
use crate::support::{Client, Request, SELLER, Storage, Value, cart, payment_of};
use crate::table::{MIB, decimal, header, ratio, row, whole};

const MEMORY_SAMPLES: u32 = 12;
const BETWEEN_NEIGHBOURS: Duration = Duration::from_millis(100);

pub async fn measure(run: &mut Run) -> Result<()> {
    let peak = run.peak().await?;
    let load =
        Load { connections: run.options.overload_connections, duration: run.options.overload_duration };
    let deployment = Deployment::start(Storage::kafka(), Layout::PLAIN, &run.options).await?;
    let (target, pid) = (deployment.open_sale(AMPLE_QUANTITY).await?, deployment.pids()[0]);
    let product = format!("{}/mug", deployment.seller_in(deployment.partition_of(SELLER)));
    deployment.admin().add_product(&product, 1_500, AMPLE_QUANTITY).await;
    let storefront = deployment.admin().with_bearer(&target.bearer);

    eprintln!("  Overloading pid {pid} for {:?}", load.duration);
    let (watch, at_rest) = (Arc::<RushState>::default(), resident_bytes(pid));
    let (report, samples, neighbours) = tokio::join!(
        load.rush(&target, per_second(2.0 * peak), watch.clone()),
        sample_memory(pid, &watch, load.duration),
        run_other_sellers_orders(&storefront, &product, &watch, load.duration),
    );
    let (report, samples, neighbours) = (report?, samples?, neighbours?);

    println!(
        "\nOne run of {:?} over {} connections, with the projectors off. Purchases arrive at {} a second, twice \
         the peak. Times count from when a request was due.",
        load.duration,
        whole(load.connections.get() as f64),
        whole(2.0 * peak),
    );
    print_answers(&report, peak, &neighbours);
    deployment.verify("the overloaded server").await?;
    drop(deployment);
    print_memory(at_rest, &samples).await?;
    ensure!(report.broken_connections == 0, "{} connections broke", report.broken_connections);
    ensure!(neighbours.iter().all(|results| results.failures.is_empty()), "other work failed meanwhile");
    Ok(())
}

struct Sample {
    after: Duration,
    orders: u64,
    unanswered: u64,
    resident_bytes: f64,
}

async fn sample_memory(pid: u32, watch: &RushState, duration: Duration) -> Result<Vec<Sample>> {
    let (started, mut samples) = (start_of(watch).await?, Vec::new());
    for number in 1..=MEMORY_SAMPLES {
        sleep_until((started + duration * number / MEMORY_SAMPLES).into()).await;
        let (orders, refusals) = (watch.orders.load(Relaxed), watch.refusals.load(Relaxed));
        let unanswered = watch.sent.load(Relaxed).saturating_sub(orders + refusals);
        samples.push(Sample {
            after: started.elapsed(),
            orders,
            unanswered,
            resident_bytes: resident_bytes(pid),
        });
    }
    Ok(samples)
}

#[derive(Default)]
struct Results {
    successes: Timings,
    failures: Vec<String>,
}

type Outcome = Result<(Value, Duration), String>;

async fn attempt(request: Request, due: Instant) -> Outcome {
    match request.try_send().await {
        Ok(reply) if (200..300).contains(&reply.status) => Ok((reply.body, due.elapsed())),
        Ok(reply) => Err(format!("{reply:?}")),
        Err(error) => Err(error.to_string()),
    }
}

/// Orders the product at a fixed rate, and pays each order. Returns the results of the orders and of the callbacks.
async fn run_other_sellers_orders(
    client: &Client,
    product: &str,
    watch: &RushState,
    duration: Duration,
) -> Result<[Results; 2]> {
    let started = start_of(watch).await?;
    let buy_and_pay = async |number: u32| {
        let due = started + BETWEEN_NEIGHBOURS * number;
        sleep_until(due.into()).await;
        let order =
            attempt(client.order(cart(&format!("buyer-{number}"), &[(product, 1)])).new_key(), due).await;
        let Ok((placed, _)) = &order else { return vec![order] };
        let callback = attempt(client.notify(&payment_of(placed)), Instant::now()).await;
        vec![order, callback]
    };
    let mut all_results = [Results::default(), Results::default()];
    for outcomes in join_all((0..duration.div_duration_f64(BETWEEN_NEIGHBOURS) as u32).map(buy_and_pay)).await
    {
        for (results, outcome) in all_results.iter_mut().zip(outcomes) {
            match outcome {
                Ok((_, took)) => results.successes.record(took),
                Err(failure) => results.failures.push(failure),
            }
        }
    }
    Ok(all_results)
}

fn print_answers(report: &Report, peak: f64, [orders, callbacks]: &[Results; 2]) {
    header("Answers | Count | A second | × peak | p50 ms | p99 ms | Slowest");
    let line = |name: &str, count: u64, peak: f64, Latency { p50, p99, max, .. }: Latency| {
        let rate = count as f64 / report.seconds;
        let [p50, p99, max] = [p50, p99, max].map(|time| decimal(time, 1));
        row(name, &[whole(count as f64), whole(rate), ratio(rate, peak), p50, p99, max]);
    };
    line("Accepted purchases", report.orders, peak, report.order_latency_ms);
    line("Refused purchases", report.refusals.values().sum(), peak, report.refusal_latency_ms);
    for (name, results) in [("Another seller's orders", orders), ("Their payment callbacks", callbacks)] {
        let name = format!("{name}, of which {} failed", results.failures.len());
        line(&name, results.successes.count(), f64::NAN, results.successes.in_ms());
    }
    println!(
        "\nRefusals: {:?}. Purchases that found no free connection: {}.",
        report.refusals, report.unsent
    );
    for failure in [orders, callbacks].into_iter().filter_map(|results| results.failures.first()) {
        println!("\nA first failure: {failure}");
    }
}

/// Accepted orders stay in memory until they are finished, so their memory is shown apart from that of queued work.
async fn print_memory(at_rest: f64, samples: &[Sample]) -> Result<()> {
    let held = footprints(&samples.iter().map(|sample| sample.orders).collect::<Vec<_>>()).await?;
    println!("\nThe server had {} MiB before the first connection.", whole(at_rest / MIB));
    header(
        "After | Open orders | Accepted a second | Unanswered requests | Resident MiB \
         | MiB that as many orders take in owners alone | The rest",
    );
    let mut last = (Duration::ZERO, 0);
    for (&Sample { after, orders, unanswered, resident_bytes }, held) in samples.iter().zip(held) {
        let rate = (orders - last.1) as f64 / (after - last.0).as_secs_f64();
        let [resident, held] = [resident_bytes / MIB, held / MIB];
        let figures = [orders as f64, rate, unanswered as f64, resident, held, resident - held];
        row(&format!("{after:.1?}"), &figures.map(whole));
        last = (after, orders);
    }
    Ok(())
}
