//! How far each projector is behind the log.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Model;

#[derive(Clone, Default)]
pub struct Lag(Family<Vec<(&'static str, String)>, Gauge>);

impl Lag {
    pub fn register(&self, registry: &mut Registry) {
        let help = "Records of the log that a read model has yet to take in";
        registry.register("projection_lag_records", help, self.0.clone());
    }

    /// Takes each partition's lag, in order.
    pub fn set(&self, model: Model, lags: impl Iterator<Item = i64>) {
        for (partition, lag) in lags.enumerate() {
            let labels = vec![("model", model.to_string()), ("partition", partition.to_string())];
            self.0.get_or_create(&labels).set(lag);
        }
    }
}
