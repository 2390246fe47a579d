//! The flags for how safely Kafka must keep the log. They shape a new log, and a weaker one is refused.

use clap::{ArgAction, value_parser};

#[derive(clap::Args)]
pub struct DurabilityFlags {
    /// How many brokers must hold each partition of the log [default: 3, or 1 if every broker is on loopback]
    #[arg(long, env = "TILLROLL_REPLICAS", value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub replicas: Option<u16>,
    /// Whether the brokers must sync each append to the log; without it a power cut can lose orders
    #[arg(long, env = "TILLROLL_SYNC_LOG", default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    pub sync_log: bool,
}
