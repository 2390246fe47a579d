//! The results of a rush.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::connection::Answer;

#[derive(Debug, Serialize)]
pub struct Report {
    pub connections: usize,
    /// The time until the last answer, which is a little longer than the requested duration.
    pub seconds: f64,
    pub orders: u64,
    pub orders_per_second: f64,
    /// Refusals by problem code, or by HTTP status where there is no code.
    pub refusals: BTreeMap<String, u64>,
    pub answers_per_second: f64,
    /// The latency of orders and refusals alike. At a fixed rate it counts from when the purchase was due.
    pub latency_ms: Latency,
    pub order_latency_ms: Latency,
    pub refusal_latency_ms: Latency,
    /// Purchases that were due at a fixed rate, and had found no free connection by the end.
    pub unsent: u64,
    /// Connections that were closed, unreadable or never answered. Each left one purchase's outcome unknown.
    pub broken_connections: usize,
}

#[derive(Debug, Clone, Copy, Serialize)]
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
        if self.unsent > 0 {
            writeln!(out, "unsent   {}, for want of a free connection", self.unsent)?;
        }
        writeln!(out, "answers  {:.0} a second", self.answers_per_second)?;
        writeln!(out, "latency  p50 {p50:.1} ms, p90 {p90:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")
    }
}

/// A histogram of durations, in microseconds.
#[derive(Clone)]
pub struct Timings(Histogram<u64>);

impl Default for Timings {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three significant figures are allowed"))
    }
}

impl Timings {
    pub fn record(&mut self, time: Duration) {
        self.0 += time.as_micros() as u64;
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn in_ms(&self) -> Latency {
        let [p50, p90, p99, max] =
            [0.5, 0.9, 0.99, 1.0].map(|quantile| self.0.value_at_quantile(quantile) as f64 / 1e3);
        Latency { p50, p90, p99, max }
    }
}

#[derive(Default)]
pub struct Results {
    orders: Timings,
    refusals: Timings,
    codes: BTreeMap<String, u64>,
}

impl Results {
    /// Counts an answer, and returns whether it was an order.
    pub fn record(&mut self, answer: &Answer, latency: Duration) -> bool {
        #[derive(Deserialize)]
        struct Problem<'a> {
            #[serde(borrow)]
            code: Cow<'a, str>,
        }

        if answer.status == 201 {
            self.orders.record(latency);
            return true;
        }
        self.refusals.record(latency);
        let problem = serde_json::from_slice::<Problem>(answer.body);
        let code = problem.map_or_else(|_| format!("http_{}", answer.status).into(), |problem| problem.code);
        match self.codes.get_mut(&*code) {
            Some(count) => *count += 1,
            None => drop(self.codes.insert(code.into(), 1)),
        }
        false
    }

    pub fn report(
        self,
        elapsed: Duration,
        connections: usize,
        broken_connections: usize,
        unsent: u64,
    ) -> Report {
        let seconds = elapsed.as_secs_f64();
        let answers = Timings(self.orders.0.clone() + &self.refusals.0);
        Report {
            connections,
            seconds,
            orders: self.orders.count(),
            orders_per_second: self.orders.count() as f64 / seconds,
            refusals: self.codes,
            answers_per_second: answers.count() as f64 / seconds,
            latency_ms: answers.in_ms(),
            order_latency_ms: self.orders.in_ms(),
            refusal_latency_ms: self.refusals.in_ms(),
            unsent,
            broken_connections,
        }
    }
}
