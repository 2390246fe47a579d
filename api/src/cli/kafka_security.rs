//! The flags for how Kafka is reached: TLS, SASL and the client's properties.

use std::path::PathBuf;

use anyhow::{Context, bail};
use tillroll_infra::log::{Brokers, Encryption, Login, Mechanism};

use super::secrets::secret;

#[derive(clap::Args)]
pub struct KafkaSecurityFlags {
    /// Reach the brokers over TLS, trusting the system's CAs
    #[arg(long, env = "TILLROLL_KAFKA_TLS")]
    kafka_tls: bool,
    /// Reach the brokers over TLS, trusting only the CAs in this PEM file
    #[arg(long, env = "TILLROLL_KAFKA_CA", value_name = "FILE")]
    kafka_ca: Option<PathBuf>,
    /// Log in to the brokers as this user, with the password in TILLROLL_KAFKA_PASSWORD
    #[arg(long, env = "TILLROLL_KAFKA_USER", value_name = "NAME")]
    kafka_user: Option<String>,
    /// How to log in: plain, scram-sha-256 or scram-sha-512 [default: scram-sha-512]
    #[arg(long, env = "TILLROLL_KAFKA_SASL", value_name = "MECHANISM", value_parser = mechanism)]
    kafka_sasl: Option<Mechanism>,
    /// Further librdkafka properties, such as client.rack=zone-a, separated by commas
    #[arg(long, env = "TILLROLL_KAFKA_PROPERTIES", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = property)]
    kafka_properties: Vec<(String, String)>,
}

impl KafkaSecurityFlags {
    pub fn brokers(&self, addresses: String) -> anyhow::Result<Brokers> {
        let encryption = match (self.kafka_tls, self.kafka_ca.clone()) {
            (false, None) => Encryption::None,
            (_, ca_file) => Encryption::Tls { ca_file },
        };
        let login = match (self.kafka_user.clone(), self.kafka_sasl, secret("TILLROLL_KAFKA_PASSWORD")?) {
            (None, None, None) => None,
            (None, ..) => bail!("--kafka-sasl and TILLROLL_KAFKA_PASSWORD need --kafka-user NAME too"),
            (Some(user), mechanism, password) => Some(Login {
                mechanism: mechanism.unwrap_or(Mechanism::ScramSha512),
                user,
                password: password.context("--kafka-user needs TILLROLL_KAFKA_PASSWORD too")?,
            }),
        };
        Ok(Brokers::secured(addresses, encryption, login, &self.kafka_properties)?)
    }
}

/// Ignores case, because Kafka's documentation writes mechanisms in capitals.
fn mechanism(text: &str) -> Result<Mechanism, <Mechanism as std::str::FromStr>::Err> {
    text.to_lowercase().parse()
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}
