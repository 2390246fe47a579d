//! The flags that limit flash requests.

use std::net::IpAddr;
use std::num::NonZeroUsize;

use ipnet::IpNet;

use super::flags::duration;
use crate::funnel::{FunnelSettings, Rate};

#[derive(clap::Args)]
#[command(next_help_heading = "Sale night")]
pub struct FunnelFlags {
    /// How many flash requests one IP address may make, or off
    #[arg(long, env = "TILLROLL_IP_LIMIT", default_value = "10000/10s", value_name = "N/TIME", value_parser = rate)]
    ip_limit: Rate,
    /// How many flash requests may be made for one buyer, or off
    #[arg(long, env = "TILLROLL_BUYER_LIMIT", default_value = "200/10s", value_name = "N/TIME", value_parser = rate)]
    buyer_limit: Rate,
    /// How many purchases of one flash item may be tried, such as 20000/1s
    #[arg(long, env = "TILLROLL_ITEM_LIMIT", default_value = "off", value_name = "N/TIME", value_parser = rate)]
    item_limit: Rate,
    /// Addresses or networks whose X-Forwarded-For is believed, separated by commas
    #[arg(long, env = "TILLROLL_TRUSTED_PROXIES", value_name = "NETWORKS", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// How many purchases of one flash item may wait in a burst before more are told to try again
    #[arg(long, env = "TILLROLL_ITEM_QUEUE", default_value = "8192", value_name = "N")]
    item_queue: NonZeroUsize,
}

impl From<FunnelFlags> for FunnelSettings {
    fn from(flags: FunnelFlags) -> Self {
        let FunnelFlags { ip_limit, buyer_limit, item_limit, trusted_proxies, item_queue } = flags;
        Self { ip_limit, buyer_limit, item_limit, trusted_proxies, item_queue: item_queue.get() }
    }
}

fn rate(text: &str) -> Result<Rate, &'static str> {
    let read = || {
        let (count, window) = text.split_once('/')?;
        let window = duration(window).ok().filter(|window| window.as_secs() >= 1)?;
        Some(Rate::Of(count.parse().ok()?, window))
    };
    let rate = if text == "off" { Some(Rate::Off) } else { read() };
    rate.ok_or("expected off, or a count and a time of a second or more, such as 200/10s")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an address or a network, such as 10.0.0.7 or 10.0.0.0/8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_a_count_and_a_time_or_off() {
        assert_eq!(rate("off"), Ok(Rate::Off));
        for wrong in ["", "200", "0/1s", "-1/1s", "5/0s", "5/10ms", "5/soon"] {
            assert!(rate(wrong).is_err(), "{wrong}");
        }
    }
}
