//! A connection to an SQLite file, for the log, the checkpoints and the read models alike.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::StoreError;

#[derive(Clone)]
pub struct SharedConnection {
    path: Arc<str>,
    connection: Arc<Mutex<Connection>>,
}

/// What a power cut may cost.
#[derive(Clone, Copy)]
pub enum MayLose {
    Nothing,
    LastTransactions,
}

impl SharedConnection {
    pub fn open(file: &Path, may_lose: MayLose) -> Result<Self, StoreError> {
        let synchronous = match may_lose {
            MayLose::Nothing => "FULL",
            MayLose::LastTransactions => "NORMAL",
        };
        let path: Arc<str> = file.to_string_lossy().into();
        let connection = Connection::open(file).map_err(|error| unavailable(&path, &error))?;
        connection.set_prepared_statement_cache_capacity(256);
        let shared = Self { path, connection: Arc::new(Mutex::new(connection)) };
        let settings = format!(
            "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = {synchronous};"
        );
        shared.call(|connection| connection.execute_batch(&settings))?;
        Ok(shared)
    }

    pub fn call<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(&mut self.connection.lock()).map_err(|error| unavailable(&self.path, &error))
    }

    /// Like [`Self::call`], away from the threads that serve requests.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let shared = self.clone();
        let finished = tokio::task::spawn_blocking(move || shared.call(work)).await;
        finished.map_err(|error| unavailable(&self.path, &error))?
    }
}

fn unavailable(path: &str, cause: &dyn std::error::Error) -> StoreError {
    StoreError::unavailable("SQLite", path, cause)
}
