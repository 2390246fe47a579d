//! The connection to Redis.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ErrorKind, FromRedisValue, Pipeline, RedisError, RedisResult,
    ScriptInvocation, ServerErrorKind, TlsCertificates,
};
use tokio::sync::Mutex;

use crate::{StoreError, tls};

const SERVICE: &str = "Redis";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct RedisClient {
    client: Client,
    /// The connection is made on first use, and again after any error.
    connection: Mutex<Option<MultiplexedConnection>>,
    /// The host and port, for error messages. It holds no password.
    address: String,
}

impl RedisClient {
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let client = client(url)?;
        let address = client.get_connection_info().addr().to_string();
        Ok(Self { client, connection: Mutex::default(), address })
    }

    /// Connects once, to distinguish a server that is down from one that rejects the URL's user, password, database or
    /// TLS.
    pub async fn check_connection(&self) -> Result<(), StoreError> {
        // A missing password shows only when a command is sent.
        let ping = async { redis::cmd("PING").exec_async(&mut self.connection().await?).await };
        // The shorter timeout keeps a hung server from delaying start-up for as long as a large write may take.
        let late = || Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into());
        match tokio::time::timeout(CONNECT_TIMEOUT, ping).await.unwrap_or_else(|_| late()) {
            Err(error) if !is_outage(&error) => Err(StoreError::refused(SERVICE, &self.address, &error)),
            outcome => self.map_error(outcome).await,
        }
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        self.map_error(async { command.query_async(&mut self.connection().await?).await }.await).await
    }

    pub async fn query_all<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T, StoreError> {
        self.map_error(async { commands.query_async(&mut self.connection().await?).await }.await).await
    }

    pub async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, StoreError> {
        self.map_error(async { call.invoke_async(&mut self.connection().await?).await }.await).await
    }

    async fn connection(&self) -> RedisResult<MultiplexedConnection> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(REPLY_TIMEOUT));
        Ok(current.insert(self.client.get_multiplexed_async_connection_with_config(&config).await?).clone())
    }

    async fn map_error<T>(&self, outcome: RedisResult<T>) -> Result<T, StoreError> {
        if outcome.is_err() {
            *self.connection.lock().await = None;
        }
        outcome.map_err(|error| StoreError::unavailable(SERVICE, &self.address, &error))
    }
}

/// A `rediss://` URL may name a file of CAs, to be trusted instead of the system's.
fn client(url: &str) -> Result<Client, StoreError> {
    let client = match tls::take_parameter(url, "ssl_ca_certs") {
        (url, None) => Client::open(url),
        (url, Some(path)) => {
            let root_cert = Some(tls::read_ca_file(path.as_ref())?);
            Client::build_with_tls(url, TlsCertificates { client_tls: None, root_cert })
        }
    };
    client.map_err(|error| StoreError::Unfit(format!("the Redis URL cannot be used: {error}")))
}

fn is_outage(error: &RedisError) -> bool {
    use ServerErrorKind::{BusyLoading, MasterDown};
    // Only the error's text distinguishes a rejected certificate from a broken connection.
    error.is_io_error() && !error.to_string().contains("certificate")
        || matches!(error.kind(), ErrorKind::Server(BusyLoading | MasterDown))
        || error.code() == Some("BUSY")
        || error.detail() == Some("max number of clients reached")
}
