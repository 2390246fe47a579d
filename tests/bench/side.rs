//! One of the servers being compared, with the rounds that it has run.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tillroll::bench::{AMPLE_QUANTITY, Load, Report, Target, open_sale};
use tokio::net::TcpStream;

use crate::baseline::CODE;
use crate::support::process::{Process, free_address};
use crate::support::server::{ADMIN_KEY, Server};
use crate::support::storage::{Namespace, Storage};
use crate::support::waiting::eventually;

pub struct Side {
    pub name: String,
    pub rounds: Vec<Round>,
    contender: Contender,
}

pub struct Round {
    pub report: Report,
    /// In log records, summed over the projectors, when the rush ended.
    pub projection_lag: Option<u64>,
}

// Fields drop in order, so each server stops before what it stands on.
enum Contender {
    Baseline { target: Target, _server: Process, _store: Store },
    Tillroll { server: Server, storage: Storage, projects: bool },
}

enum Store {
    Nothing,
    Postgres { _schema: Namespace },
    Redis { _server: Process, _folder: TempDir },
}

impl Side {
    pub async fn bare() -> Result<Self> {
        Self::baseline("axum, only parsing and answering", &["bare"], Store::Nothing).await
    }

    pub async fn postgres(pool_size: usize) -> Result<Self> {
        let namespace = Namespace::unique();
        let (url, schema) = (namespace.postgres.clone(), namespace.name.clone());
        let arguments = ["postgres", &url, &schema, &pool_size.to_string()];
        let name = format!("PostgreSQL, one statement, pool of {pool_size}");
        Self::baseline(&name, &arguments, Store::Postgres { _schema: namespace }).await
    }

    /// On a Redis of its own, so that the shared one keeps its settings.
    pub async fn redis() -> Result<Self> {
        // Beside Kafka's and PostgreSQL's data: /tmp may be in memory, where a sync costs nothing.
        let (folder, address) = (TempDir::new_in("/var/tmp")?, free_address());
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--dir"])
            .arg(folder.path());
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        // A snapshot or a rewrite would run on into another side's round.
        command.args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
        let mut server = Process::spawn(&mut command);
        server.wait_until(async || TcpStream::connect(address).await.is_ok()).await;
        let store = Store::Redis { _server: server, _folder: folder };
        Self::baseline(
            "Redis, Lua script, `appendfsync always`",
            &["redis", &format!("redis://{address}")],
            store,
        )
        .await
    }

    pub async fn tillroll_without_projectors() -> Self {
        Self::tillroll("Tillroll on Kafka, projectors off", false).await
    }

    pub async fn tillroll_with_projectors() -> Self {
        Self::tillroll("Tillroll on Kafka, projectors on", true).await
    }

    async fn baseline(name: &str, arguments: &[&str], store: Store) -> Result<Self> {
        let address = free_address();
        let mut command = Command::new(std::env::current_exe()?);
        let mut server = Process::spawn(command.args(["baseline", &address.to_string()]).args(arguments));
        server.wait_until(async || TcpStream::connect(address).await.is_ok()).await;
        let url = format!("http://{address}/v1/flash-items/hot/purchases").parse()?;
        let target = Target { url, bearer: ADMIN_KEY.to_owned(), code: CODE.to_owned() };
        let contender = Contender::Baseline { target, _server: server, _store: store };
        Ok(Self { name: name.to_owned(), rounds: Vec::new(), contender })
    }

    async fn tillroll(name: &str, projects: bool) -> Self {
        let roles = if projects { "api,flash,projector" } else { "api,flash" };
        let storage = Storage::kafka();
        // Nobody pays, and orders that expired would do so in another side's round.
        let server = Server::start(&storage, &["--roles", roles, "--order-ttl", "12h"]).await;
        Self {
            name: name.to_owned(),
            rounds: Vec::new(),
            contender: Contender::Tillroll { server, storage, projects },
        }
    }

    /// Runs one round, and returns once the machine is quiet again.
    pub async fn rush(&mut self, load: Load) -> Result<()> {
        let mut projection_lag = None;
        let report = match &self.contender {
            Contender::Baseline { target, .. } => load.rush(target).await?,
            Contender::Tillroll { server, projects, .. } => {
                let report =
                    load.rush(&open_sale(&server.url.parse()?, ADMIN_KEY, AMPLE_QUANTITY).await?).await?;
                if *projects {
                    projection_lag = server.projection_lag().await;
                    wait_for_projectors(server).await;
                }
                report
            }
        };
        eprintln!("  {:>7.0} a second  {}", report.orders_per_second, self.name);
        ensure!(report.orders > 0 && report.broken_connections == 0, "{} failed: {report:?}", self.name);
        self.rounds.push(Round { report, projection_lag });
        Ok(())
    }

    pub fn median(&self, figure: impl Fn(&Round) -> f64) -> f64 {
        let mut figures: Vec<_> = self.rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
    }

    /// Orders a second.
    pub fn rate(&self) -> f64 {
        self.median(|round| round.report.orders_per_second)
    }

    pub async fn verify(self) -> Result<()> {
        let Contender::Tillroll { storage, .. } = &self.contender else { return Ok(()) };
        println!("\n`tillroll verify` on {}:", self.name);
        // Not through `Storage::run`, whose patience is meant for a test's short log.
        let status = tokio::process::Command::from(storage.command(&["verify"])).status().await?;
        ensure!(status.success(), "verify failed");
        Ok(())
    }
}

/// A backlog may take any time to clear, as long as it shrinks.
async fn wait_for_projectors(server: &Server) {
    let fresh_lag = async || {
        // The metric is sampled once a second.
        tokio::time::sleep(Duration::from_millis(1_200)).await;
        server.projection_lag().await
    };
    let mut backlog = u64::MAX;
    while backlog > 0 {
        backlog = eventually(fresh_lag, |lag| lag.is_some_and(|lag| lag < backlog)).await.unwrap();
    }
}
