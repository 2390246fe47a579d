//! The funnel's settings.

use std::net::IpAddr;
use std::num::NonZeroUsize;

use ipnet::IpNet;

use super::limiter::Rate;

#[derive(clap::Args)]
#[command(next_help_heading = "Sale night")]
pub struct FunnelFlags {
    /// How many flash requests one IP address may make, or off
    #[arg(long, env = "TILLROLL_IP_LIMIT", default_value = "10000/10s", value_name = "N/TIME")]
    pub(super) ip_limit: Rate,
    /// How many flash requests may be made for one buyer, or off
    #[arg(long, env = "TILLROLL_BUYER_LIMIT", default_value = "200/10s", value_name = "N/TIME")]
    pub(super) buyer_limit: Rate,
    /// How many purchases of one flash item may be tried, such as 20000/1s
    #[arg(long, env = "TILLROLL_ITEM_LIMIT", default_value = "off", value_name = "N/TIME")]
    pub(super) item_limit: Rate,
    /// Addresses or networks whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "TILLROLL_TRUSTED_PROXIES", value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    pub(super) trusted_proxies: Vec<IpNet>,
    /// How many purchases of one flash item may wait in a burst before more are told to try again
    #[arg(long, env = "TILLROLL_ITEM_QUEUE", default_value = "8192", value_name = "N")]
    pub(super) item_queue: NonZeroUsize,
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an address or a network, such as 10.0.0.7 or 10.0.0.0/8")
}
