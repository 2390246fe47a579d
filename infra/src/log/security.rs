//! TLS and SASL for Kafka.

use std::net::IpAddr;
use std::path::PathBuf;

use tillroll_events::string_enum;

use super::Brokers;
use crate::{StoreError, tls};

pub enum Encryption {
    None,
    /// TLS, trusting the CAs in this file, or else the system's.
    Tls {
        ca_file: Option<PathBuf>,
    },
}

string_enum! {
    pub enum Mechanism {
        Plain = "plain",
        ScramSha256 = "scram-sha-256",
        ScramSha512 = "scram-sha-512",
    }
}

pub struct Login {
    pub mechanism: Mechanism,
    pub user: String,
    pub password: String,
}

impl Brokers {
    pub fn secured(
        addresses: String,
        encryption: Encryption,
        login: Option<Login>,
        further_properties: &[(String, String)],
    ) -> Result<Self, StoreError> {
        let protocol = match (&encryption, &login) {
            (Encryption::None, None) => "plaintext",
            (Encryption::None, Some(_)) => "sasl_plaintext",
            (Encryption::Tls { .. }, None) => "ssl",
            (Encryption::Tls { .. }, Some(_)) => "sasl_ssl",
        };
        let mut properties = vec![("security.protocol", protocol.to_owned())];
        if let Encryption::Tls { ca_file } = encryption
            && let Some(path) = ca_file.or_else(tls::system_ca_file)
        {
            // Check the file here, because librdkafka would say only that it could not create a client.
            tls::read_ca_file(&path)?;
            properties.push(("ssl.ca.location", path.display().to_string()));
        }
        if let Some(Login { mechanism, user, password }) = login {
            let mechanism = mechanism.as_str().to_uppercase();
            properties.extend([
                ("sasl.mechanism", mechanism),
                ("sasl.username", user),
                ("sasl.password", password),
            ]);
        }
        let properties = properties.into_iter().map(|(name, value)| (name.to_owned(), value));
        let brokers =
            Self { addresses, properties: properties.chain(further_properties.iter().cloned()).collect() };
        brokers.check_password_is_protected(
            brokers.addresses.split(',').map(host_of).find(|host| !is_loopback(host)),
        )?;
        Ok(brokers)
    }

    /// Fails if a plain password would go unencrypted to `remote_host`, a broker that is not on loopback.
    pub(super) fn check_password_is_protected(&self, remote_host: Option<&str>) -> Result<(), StoreError> {
        // librdkafka takes either name for the mechanism, and its values in either case.
        let is_set = |names: &[&str], to: &str| {
            let mut given = self.properties.iter().filter(|(name, _)| names.contains(&name.as_str()));
            given.any(|(_, value)| value.eq_ignore_ascii_case(to))
        };
        let protocol = self.properties.iter().rfind(|(name, _)| name == "security.protocol");
        let is_exposed = protocol
            .is_some_and(|(_, protocol)| protocol.eq_ignore_ascii_case("sasl_plaintext"))
            && is_set(&["sasl.mechanism", "sasl.mechanisms"], "plain");
        match remote_host.filter(|_| is_exposed) {
            None => Ok(()),
            Some(host) => Err(StoreError::Unfit(format!(
                "--kafka-sasl plain would send the password to {host} in the clear; add --kafka-tls or \
                 --kafka-ca, or log in with SCRAM"
            ))),
        }
    }
}

/// Returns the host in `host`, `host:port` or `[ipv6]:port`, after any `protocol://`.
fn host_of(address: &str) -> &str {
    let address = address.rsplit("://").next().unwrap_or(address).trim();
    match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or(bracketed),
        None => address.rsplit_once(':').map_or(address, |(host, _)| host),
    }
}

/// Names are not resolved, because what they resolve to can change.
pub(super) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(addresses: &str, mechanism: Mechanism, further: &[(&str, &str)]) -> bool {
        let login = Login { mechanism, user: "ann".into(), password: "hush".into() };
        let further = Vec::from_iter(further.iter().map(|(name, value)| ((*name).into(), (*value).into())));
        Brokers::secured(addresses.into(), Encryption::None, Some(login), &further).is_ok()
    }

    #[test]
    fn a_plain_password_leaves_the_machine_only_under_tls() {
        for local in
            ["localhost", "127.0.0.1:9092, 127.8.0.1:9092", "[::1]:9092", "SASL_PLAINTEXT://localhost:1"]
        {
            assert!(is_accepted(local, Mechanism::Plain, &[]), "{local}");
        }
        for remote in ["kafka.invalid", "localhost:1,192.0.2.1:1", "localhost.invalid:1", "[2001:db8::1]:1"] {
            assert!(!is_accepted(remote, Mechanism::Plain, &[]), "{remote}");
            assert!(
                !is_accepted(remote, Mechanism::ScramSha512, &[("sasl.mechanisms", "PLAIN")]),
                "{remote}"
            );
            assert!(is_accepted(remote, Mechanism::ScramSha512, &[]), "{remote}");
            assert!(is_accepted(remote, Mechanism::Plain, &[("security.protocol", "SASL_SSL")]), "{remote}");
        }
    }
}
