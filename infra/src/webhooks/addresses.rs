//! The addresses that no webhook is sent to: those at which a cloud hands out a machine's credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// Alibaba Cloud's and Amazon's metadata services, which are outside the link-local ranges.
const METADATA: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is a link-local or cloud metadata address, to which nothing is sent")]
pub struct ForbiddenAddress(IpAddr);

fn is_forbidden(address: IpAddr) -> bool {
    METADATA.contains(&address)
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => {
                address.is_unicast_link_local()
                    || carried_by(address).is_some_and(|v4| is_forbidden(v4.into()))
            }
        }
}

/// The IPv4 address that a mapped, compatible or NAT64 address leads to.
fn carried_by(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let is_nat64 = matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]);
    address.to_ipv4().or(is_nat64.then_some(Ipv4Addr::from_bits(address.to_bits() as u32)))
}

/// Fails if any of a name's addresses is forbidden, because a connection may try any of them.
fn check_all(addresses: impl IntoIterator<Item = IpAddr>) -> Result<(), ForbiddenAddress> {
    addresses.into_iter().find(|address| is_forbidden(*address)).map(ForbiddenAddress).map_or(Ok(()), Err)
}

/// Checks a host that is written as an address, which never reaches the [`Resolver`].
pub(super) fn check_literal(url: &Url) -> Result<(), ForbiddenAddress> {
    check_all(url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok()))
}

/// Checks the URL of a new endpoint. A name that does not resolve yet passes, as every connection is checked too.
pub async fn check_url(url: &Url) -> Result<(), ForbiddenAddress> {
    let Some(name) = url.domain() else { return check_literal(url) };
    let found = tokio::time::timeout(LOOK_UP_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
    check_all(found.into_iter().flatten().flatten().map(|socket| socket.ip()))
}

/// Checks the very addresses that a connection will use, so a name cannot change between the check and the call.
pub(super) struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            check_all(found.iter().map(SocketAddr::ip))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// These tests only parse text. None resolves a name or opens a connection.
#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &str) -> bool {
        check_literal(&Url::parse(&format!("http://{host}/hooks")).unwrap()).is_ok()
    }

    #[test]
    fn a_link_local_address_is_refused_however_it_is_written() {
        let v4 = ["169.254.0.1", "169.254.255.255:8080", "0xa9fe0001", "2851995649", "0251.0376.1"];
        let v6 = ["[fe80::1]", "[febf::1]", "[::ffff:169.254.0.1]", "[::a9fe:1]", "[64:ff9b::a9fe:1]"];
        let others = ["shop.example@169.254.0.1", "169.254.0.1.", "100.100.100.200", "[fd00:ec2::254]"];
        for host in v4.into_iter().chain(v6).chain(others) {
            assert!(!passes(host), "{host}");
        }
    }

    #[test]
    fn loopback_private_and_public_addresses_pass() {
        for host in ["127.0.0.1", "[::1]", "10.0.0.7", "[fd00::7]", "169.253.255.255", "169.255.0.0"] {
            assert!(passes(host), "{host}");
        }
    }

    #[test]
    fn a_name_is_refused_if_any_of_its_addresses_is() {
        let [public, link_local] = ["192.0.2.1", "169.254.0.1"].map(|text| text.parse::<IpAddr>().unwrap());
        assert_eq!(check_all([public]), Ok(()));
        assert_eq!(check_all([public, link_local]), Err(ForbiddenAddress(link_local)));
    }
}
