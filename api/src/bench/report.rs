//! What a rush came to.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::connection::Answer;

#[derive(Debug, Serialize)]
pub struct Report {
    pub connections: usize,
    /// Until the last answer, so a little longer than was asked for.
    pub seconds: f64,
    pub orders: u64,
    pub orders_per_second: f64,
    /// By the problem's code, or by HTTP status where there is none.
    pub refusals: BTreeMap<String, u64>,
    pub answers_per_second: f64,
    /// Of orders and refusals alike.
    pub latency_ms: Latency,
    /// Closed, unreadable or never answered. Each left one purchase's outcome unknown.
    pub broken_connections: usize,
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Latency { p50, p90, p99, max } = self.latency_ms;
        writeln!(out, "{} connections for {:.1} s", self.connections, self.seconds)?;
        writeln!(out, "orders   {} ({:.0} a second)", self.orders, self.orders_per_second)?;
        for (code, count) in &self.refusals {
            writeln!(out, "refused  {count} {code}")?;
        }
        writeln!(out, "answers  {:.0} a second", self.answers_per_second)?;
        writeln!(out, "latency  p50 {p50:.1} ms, p90 {p90:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")
    }
}

pub struct Tally {
    orders: u64,
    refusals: BTreeMap<String, u64>,
    latency_micros: Histogram<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        let latency_micros = Histogram::new(3).expect("three significant figures are allowed");
        Self { orders: 0, refusals: BTreeMap::new(), latency_micros }
    }
}

impl Tally {
    pub fn record(&mut self, answer: &Answer, latency: Duration) {
        #[derive(Deserialize)]
        struct Problem {
            code: String,
        }

        self.latency_micros += latency.as_micros() as u64;
        if answer.status == 201 {
            self.orders += 1;
        } else {
            let problem = serde_json::from_slice::<Problem>(answer.body);
            let code = problem.map_or_else(|_| format!("http_{}", answer.status), |problem| problem.code);
            *self.refusals.entry(code).or_default() += 1;
        }
    }

    pub fn report(self, elapsed: Duration, connections: usize, broken_connections: usize) -> Report {
        let seconds = elapsed.as_secs_f64();
        let [p50, p90, p99, max] = [0.5, 0.9, 0.99, 1.0]
            .map(|quantile| self.latency_micros.value_at_quantile(quantile) as f64 / 1e3);
        Report {
            connections,
            seconds,
            orders: self.orders,
            orders_per_second: self.orders as f64 / seconds,
            refusals: self.refusals,
            answers_per_second: self.latency_micros.len() as f64 / seconds,
            latency_ms: Latency { p50, p90, p99, max },
            broken_connections,
        }
    }
}
