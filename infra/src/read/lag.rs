//! How far each projector is behind the log.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::ReadModelKind;

#[derive(Clone, Default)]
pub struct LagMetric(Family<Vec<(&'static str, String)>, Gauge>);

impl LagMetric {
    pub fn register(&self, registry: &mut Registry) {
        let help = "Records of the log that a read model has yet to take in";
        registry.register("projection_lag_records", help, self.0.clone());
    }

    /// `lags` is in partition order.
    pub fn set(&self, model: ReadModelKind, lags: impl Iterator<Item = i64>) {
        for (partition, lag) in lags.enumerate() {
            let labels = vec![("model", model.to_string()), ("partition", partition.to_string())];
            self.0.get_or_create(&labels).set(lag);
        }
    }
}
