//! Compares this node's clock with the brokers', and reports a clock that is not trusted.

use std::mem::discriminant;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tillroll_commands::runtime::clock::ClockFault;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{CLOCK, IS_WRONG, new_clock, read};
use crate::log::BrokerClock;
use crate::{Storage, StoreError};

const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const BROKER_POLL_INTERVAL: Duration = Duration::from_secs(2);
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// A clock must be wrong for this long before the node gives up its partitions.
const WRONG_CLOCK_GRACE: Duration = Duration::from_secs(10);

/// Starts watching, and returns once the brokers, if any, have reported their time. A jump of the clock is trusted
/// after it has lasted for `settle`.
pub async fn watch_clock(
    storage: &Storage,
    settle: Duration,
    registry: &mut Registry,
    stop: CancellationToken,
) -> Result<(), StoreError> {
    *CLOCK.lock() = new_clock(settle);
    if let Storage::Kafka { kafka, namespace, .. } = storage {
        let (brokers, began) = (BrokerClock::open(kafka, namespace).await?, Instant::now());
        while let Err(error) = sample_brokers(&brokers).await {
            if !error.is_transient() || began.elapsed() >= FIRST_ANSWER_TIMEOUT {
                return Err(error);
            }
            sleep(CHECK_INTERVAL).await;
        }
        tokio::spawn(stop.clone().run_until_cancelled_owned(poll_brokers(brokers)));
    }
    tokio::spawn(stop.run_until_cancelled_owned(report_faults(Metrics::new(registry), settle)));
    Ok(())
}

async fn sample_brokers(brokers: &BrokerClock) -> Result<(), StoreError> {
    let (their_time, elapsed) = brokers.read().await?;
    CLOCK.lock().note_brokers_time(their_time, elapsed);
    Ok(())
}

async fn poll_brokers(brokers: BrokerClock) {
    loop {
        sleep(BROKER_POLL_INTERVAL).await;
        // A failure is harmless: the monotonic clock advances the last reading, and the owners log the outage.
        if let Err(error) = sample_brokers(&brokers).await {
            tracing::debug!(%error, "the brokers did not tell their time");
        }
    }
}

#[derive(Default)]
struct Metrics {
    faults: Counter,
    steps: Counter,
    error_seconds: Gauge,
}

impl Metrics {
    fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "Times that this node stopped believing its own clock or the brokers'";
        registry.register("clock_faults", help, metrics.faults.clone());
        registry.register("clock_steps", "Steps of the clock that this node believed", metrics.steps.clone());
        let help = "How far the clock that is not believed is from the time in use";
        registry.register("clock_error_seconds", help, metrics.error_seconds.clone());
        metrics
    }
}

async fn report_faults(metrics: Metrics, settle: Duration) {
    let (mut last, mut since) = (None, Instant::now());
    loop {
        let (reading, fault) = (read(), CLOCK.lock().fault());
        if u64::from(reading.steps) > metrics.steps.get() {
            tracing::warn!(now = %reading.now, "the clock has stepped, and is believed");
            metrics.steps.inc_by(u64::from(reading.steps) - metrics.steps.get());
        }
        if fault.as_ref().map(discriminant) != last {
            (last, since) = (fault.as_ref().map(discriminant), Instant::now());
            metrics.faults.inc_by(fault.is_some().into());
            report(fault);
        }
        metrics.error_seconds.set(fault.map_or(0, |fault| fault.seconds_ahead().abs()));
        let is_contradicted = matches!(fault, Some(ClockFault::SystemClock(_)));
        IS_WRONG
            .store(is_contradicted && since.elapsed() >= WRONG_CLOCK_GRACE.min(settle), Ordering::Relaxed);
        sleep(CHECK_INTERVAL).await;
    }
}

fn report(fault: Option<ClockFault>) {
    let Some(fault) = fault else { return tracing::info!("the clock is in use again") };
    let seconds_ahead = fault.seconds_ahead();
    match fault {
        ClockFault::UnprovenStep(_) => tracing::warn!(
            seconds_ahead,
            "the clock has stepped forward, and is not believed until it has held for --clock-settle"
        ),
        ClockFault::SystemClock(_) => tracing::warn!(
            seconds_ahead,
            "this node's clock disagrees with the brokers', and is not believed; the node uses their time"
        ),
        ClockFault::BrokersClock(_) => {
            tracing::warn!(
                seconds_ahead,
                "the brokers' clock has stepped without this node's, and is not believed"
            )
        }
    }
}
