//! TLS and SASL for Kafka.

use std::path::PathBuf;

use tillroll_events::words;

use super::Brokers;
use crate::{StoreError, tls};

pub enum Encryption {
    None,
    /// TLS, trusting the CAs in this file, or else the system's.
    Tls {
        ca_file: Option<PathBuf>,
    },
}

words! {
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
            // librdkafka would say only that it could not make a client.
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
        let properties = properties.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(Self { addresses, properties })
    }
}
