//! Connections to PostgreSQL, for the checkpoints and the read models alike.

mod tls;

use std::error::Error as _;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, PoolError, Runtime};
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;

use self::tls::{configure, unusable};
use crate::StoreError;

const SERVICE: &str = "PostgreSQL";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTIONS_FOR_READS: usize = 8;

#[derive(Clone)]
pub struct Server {
    pool: Pool,
    /// The host and port, for error messages. It holds no password.
    address: String,
}

impl Server {
    pub fn new(url: &str, writers: u16) -> Result<Self, StoreError> {
        let (mut config, tls) = configure(url)?;
        // The default lets a connection to a host that has vanished hang for two hours.
        config.keepalives_idle(Duration::from_secs(15)).tcp_user_timeout(Duration::from_secs(60));
        let address = address_of(&config);
        let pool = Pool::builder(Manager::new(config, tls))
            .max_size(usize::from(writers) + CONNECTIONS_FOR_READS)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(CONNECT_TIMEOUT))
            .build();
        Ok(Self { pool: pool.map_err(|error| unusable(&error))?, address })
    }

    /// Connects once, to distinguish a server that is down from one that rejects the URL's user, password, database or
    /// TLS.
    pub async fn check_connection(&self) -> Result<(), StoreError> {
        match self.pool.get().await {
            Ok(_) => Ok(()),
            Err(PoolError::Backend(error)) if !is_outage(&error) => {
                Err(StoreError::refused(SERVICE, &self.address, &error))
            }
            Err(error) => Err(self.unavailable(&error)),
        }
    }

    pub async fn client(&self) -> Result<Object, StoreError> {
        self.pool.get().await.map_err(|error| self.unavailable(&error))
    }

    pub fn unavailable(&self, cause: &dyn std::error::Error) -> StoreError {
        StoreError::unavailable(SERVICE, &self.address, cause)
    }

    /// Converts a driver error, separating what an operator must fix from transient failures.
    pub fn map_error<T>(&self, outcome: Result<T, tokio_postgres::Error>) -> Result<T, StoreError> {
        let address = &self.address;
        outcome.map_err(|error| match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::DEPENDENT_OBJECTS_STILL_EXIST => StoreError::Unfit(format!(
                "{SERVICE} at {address} cannot replace the read models while {}; drop that, and make it again afterwards",
                refusal.detail().unwrap_or("something depends on them"),
            )),
            _ => self.unavailable(&error),
        })
    }
}

fn is_outage(error: &tokio_postgres::Error) -> bool {
    // The SQLSTATE classes for a broken connection, a lack of resources, and starting up or shutting down.
    let is_transient =
        |state: &SqlState| ["08", "53", "57"].iter().any(|class| state.code().starts_with(class));
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    error
        .code()
        .map_or_else(|| error.is_closed() || causes.any(|cause| cause.is::<std::io::Error>()), is_transient)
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
