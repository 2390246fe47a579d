//! The funnel's settings.

use ipnet::IpNet;

use super::Rate;

pub struct FunnelSettings {
    pub ip_limit: Rate,
    pub buyer_limit: Rate,
    pub item_limit: Rate,
    /// The proxies whose `X-Forwarded-For` is trusted.
    pub trusted_proxies: Vec<IpNet>,
    /// How many purchases of one item may wait in a burst.
    pub item_queue: usize,
}
