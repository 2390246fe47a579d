//! Connections to PostgreSQL.

use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, Runtime};
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;

use super::tls::{configure, unusable};
use crate::StoreError;

const SERVICE: &str = "PostgreSQL";
const PATIENCE: Duration = Duration::from_secs(5);
const CONNECTIONS_FOR_LISTS: usize = 8;

#[derive(Clone)]
pub struct Server {
    pool: Pool,
    /// Without the password.
    address: String,
}

impl Server {
    /// Leaves room for a writer for each partition.
    pub async fn connect(url: &str, partitions: u16) -> Result<Self, StoreError> {
        let (mut config, tls) = configure(url)?;
        // The default lets a connection to a host that has vanished hang for two hours.
        config.keepalives_idle(Duration::from_secs(15)).tcp_user_timeout(Duration::from_secs(60));
        let address = address_of(&config);
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(usize::from(partitions) + CONNECTIONS_FOR_LISTS)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(PATIENCE))
            .wait_timeout(Some(PATIENCE))
            .build();
        let server = Self { pool: pool.map_err(|error| unusable(&error))?, address };
        drop(server.client().await?);
        Ok(server)
    }

    pub async fn client(&self) -> Result<Object, StoreError> {
        self.pool.get().await.map_err(|error| StoreError::unavailable(SERVICE, &self.address, &error))
    }

    pub fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError {
        StoreError::unavailable(SERVICE, &self.address, cause)
    }

    /// Tells what an operator must mend from what may pass.
    pub fn explain<T>(&self, outcome: Result<T, tokio_postgres::Error>) -> Result<T, StoreError> {
        let address = &self.address;
        outcome.map_err(|error| match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::DEPENDENT_OBJECTS_STILL_EXIST => StoreError::Unfit(format!(
                "{SERVICE} at {address} cannot replace the read models while {}; drop that, and make it again afterwards",
                refusal.detail().unwrap_or("something depends on them"),
            )),
            _ => StoreError::unavailable(SERVICE, address, &error),
        })
    }
}

fn address_of(config: &Config) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        #[cfg(unix)]
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
    };
    format!("{host}:{}", config.get_ports().first().unwrap_or(&5432))
}
