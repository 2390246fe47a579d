//! Counts the requests that each layer refused. The quiz and the switches are left out, because their refusals are
//! already counted under their own codes.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

#[derive(Clone)]
pub(super) struct Metrics {
    pub(super) ip_limit: Counter,
    pub(super) buyer_limit: Counter,
    pub(super) item_limit: Counter,
    pub(super) gate: Counter,
    pub(super) queue: Counter,
}

impl Metrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let reasons = ["ip_limit", "buyer_limit", "item_limit", "gate", "queue"];
        let [ip_limit, buyer_limit, item_limit, gate, queue] =
            counters(registry, "funnel_refusals", "Requests that the funnel stopped", "reason", reasons);
        Self { ip_limit, buyer_limit, item_limit, gate, queue }
    }
}

/// Registers one counter for each value of the label, so that counting needs no look-up.
pub(super) fn counters<const N: usize>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
    values: [&'static str; N],
) -> [Counter; N] {
    let family = Family::<[(&str, &str); 1], Counter>::default();
    registry.register(name, help, family.clone());
    values.map(|value| family.get_or_create_owned(&[(label, value)]))
}
