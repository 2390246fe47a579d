//! What the HTTP layer reports to Prometheus.

use std::sync::OnceLock;
use std::time::Duration;

use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::problem::Code;

/// A status has three digits.
const STATUSES: usize = 1_000;

pub struct HttpMetrics {
    responses: Family<[(&'static str, u16); 1], Counter>,
    /// The family's counters by status, which saves each response a lock and a hash.
    by_status: Vec<OnceLock<Counter>>,
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    seconds: Histogram,
}

impl HttpMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (responses, refusals) = (Family::default(), Family::default());
        let seconds = Histogram::new(exponential_buckets(0.0005, 2.0, 15));
        registry.register("http_responses", "Responses by status", responses.clone());
        registry.register("refusals", "Problems by code", refusals.clone());
        registry.register("http_response_seconds", "How long requests took to answer", seconds.clone());
        Self { responses, by_status: vec![OnceLock::new(); STATUSES], refusals, seconds }
    }

    pub(super) fn count(&self, response: &Response, took: Duration) {
        let status = response.status().as_u16();
        let counter = || self.responses.get_or_create_owned(&[("status", status)]);
        self.by_status[usize::from(status)].get_or_init(counter).inc();
        if let Some(Code(code)) = response.extensions().get() {
            self.refusals.get_or_create(&[("code", code)]).inc();
        }
        self.seconds.observe(took.as_secs_f64());
    }
}
