//! What the owners report to Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tillroll_events::Partition;

pub(super) struct Metrics {
    pub(super) records: Counter,
    pub(super) append_seconds: Histogram,
    pub(super) take_overs: Counter,
    pub(super) forwarded: Counter,
    pub(super) archive_reads: Counter,
    pub(super) checkpoint_lag: Gauge,
    pub(super) clock_doubts: Gauge,
    pub(super) rules_overruled: Gauge,
    owned: Family<[(&'static str, Partition); 1], Gauge>,
}

impl Metrics {
    pub(super) fn new(partitions: u16) -> Self {
        let (records, take_overs, forwarded, archive_reads, checkpoint_lag, rules_overruled, owned) =
            Default::default();
        let append_seconds = Histogram::new(exponential_buckets(0.0005, 2.0, 15));
        let metrics = Self {
            records,
            append_seconds,
            take_overs,
            forwarded,
            archive_reads,
            checkpoint_lag,
            clock_doubts: Gauge::default(),
            rules_overruled,
            owned,
        };
        (0..partitions).for_each(|partition| metrics.set_owned(partition, false));
        metrics
    }

    pub(super) fn set_owned(&self, partition: Partition, is_owned: bool) {
        self.owned.get_or_create(&[("partition", partition)]).set(is_owned.into());
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        for (name, help, counter) in [
            ("log_records", "Records that this node appended to the log", &self.records),
            ("take_overs", "Times that this node took a partition over", &self.take_overs),
            ("forwarded", "Calls that this node made to other nodes", &self.forwarded),
            ("archive_reads", "Requests that had to wait for the archive", &self.archive_reads),
        ] {
            registry.register(name, help, counter.clone());
        }
        let append_seconds = self.append_seconds.clone();
        registry.register(
            "log_append_seconds",
            "How long a group of records took to be durable",
            append_seconds,
        );
        registry.register(
            "partition_owned",
            "Whether this node is serving the partition",
            self.owned.clone(),
        );
        let help = "Business-rule flags of this node that differ from the rules in force";
        registry.register("rules_overruled", help, self.rules_overruled.clone());
        let help = "Entries of this node's partitions that came after their checkpoints";
        registry.register("checkpoint_lag", help, self.checkpoint_lag.clone());
        let help = "Partitions of this node whose logs are far from its clock";
        registry.register("clock_doubts", help, self.clock_doubts.clone());
    }
}
