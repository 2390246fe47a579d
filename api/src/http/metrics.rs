//! What the HTTP layer reports to Prometheus.

use std::time::Duration;

use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::problem::Code;

pub struct HttpMetrics {
    responses: Family<[(&'static str, u16); 1], Counter>,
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
        Self { responses, refusals, seconds }
    }

    pub(super) fn count(&self, response: &Response, took: Duration) {
        self.responses.get_or_create(&[("status", response.status().as_u16())]).inc();
        if let Some(Code(code)) = response.extensions().get() {
            self.refusals.get_or_create(&[("code", code)]).inc();
        }
        self.seconds.observe(took.as_secs_f64());
    }
}
