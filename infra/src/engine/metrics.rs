//! What the owners report to Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub(super) struct Metrics {
    pub(super) records: Counter,
    pub(super) append_seconds: Histogram,
    pub(super) take_overs: Counter,
    pub(super) partitions_owned: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            records: Counter::default(),
            append_seconds: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            take_overs: Counter::default(),
            partitions_owned: Gauge::default(),
        }
    }
}

impl Metrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("log_records", "Records that this node appended to the log", self.records.clone());
        registry.register(
            "log_append_seconds",
            "How long a group of records took to be durable",
            self.append_seconds.clone(),
        );
        registry.register(
            "take_overs",
            "Times that this node took a partition over",
            self.take_overs.clone(),
        );
        registry.register(
            "partitions_owned",
            "Partitions that this node is serving",
            self.partitions_owned.clone(),
        );
    }
}
