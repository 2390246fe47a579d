//! A candidate is one of the servers being compared: Tillroll in some layout, or a baseline.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tillroll::bench::{Load, Pace, Report, RushState, Target};
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until};

use crate::baseline::CODE;
use crate::deployment::{AMPLE_QUANTITY, Deployment, Layout};
use crate::machine::{Cpu, wait_until_idle};
use crate::options::Options;
use crate::support::{ADMIN_KEY, Namespace, Process, Storage, free_address};
use crate::table::{extremes, median, whole};

const MANY_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(1_024).unwrap();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CandidateKind {
    Axum,
    OneAppend,
    Postgres,
    Redis,
    #[value(name = "redis-1024")]
    RedisManyConnections,
    Tillroll,
    Projectors,
    #[value(name = "tillroll-1024")]
    TillrollManyConnections,
    #[value(name = "partitions-16")]
    ManyPartitions,
    NonOwner,
    Embedded,
}

impl CandidateKind {
    pub fn is_baseline(self) -> bool {
        matches!(
            self,
            Self::Axum | Self::OneAppend | Self::Postgres | Self::Redis | Self::RedisManyConnections
        )
    }

    fn name(self) -> &'static str {
        match self {
            Self::Axum => "axum, only parsing and answering",
            Self::OneAppend => "axum, one append to Kafka",
            Self::Postgres => "PostgreSQL, one statement",
            Self::Redis => "Redis, Lua script, `appendfsync always`",
            Self::RedisManyConnections => "Redis, 1,024 connections",
            Self::Tillroll => "Tillroll on Kafka, projectors off",
            Self::Projectors => "Tillroll on Kafka, projectors on",
            Self::TillrollManyConnections => "Tillroll, 1,024 connections",
            Self::ManyPartitions => "Tillroll, 16 partitions",
            Self::NonOwner => "Tillroll, through a node that does not own the item",
            Self::Embedded => "Tillroll embedded, on SQLite",
        }
    }
}

/// The load that a candidate gets in one round.
#[derive(Clone, Copy)]
pub struct RoundPlan {
    pub load: Load,
    pub pace: Pace,
    /// Units on sale. The baselines never run out.
    pub quantity: u64,
    pub after_round: AfterRound,
}

/// What is done with Tillroll's log after a round.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterRound {
    Discard,
    Verify,
    /// Waits for Tillroll's deferred work and measures it, then verifies the log.
    MeasureDeferredWork,
    /// Counts the log's entries, then verifies the log.
    CountEntries,
}

impl RoundPlan {
    pub fn flat_out(load: Load, after_round: AfterRound) -> Self {
        Self { load, pace: Pace::ClosedLoop, quantity: AMPLE_QUANTITY, after_round }
    }
}

pub struct Candidate {
    pub kind: CandidateKind,
    pub name: String,
    pub rounds: Vec<Round>,
    server_under_test: CandidateServer,
}

pub struct Round {
    pub report: Report,
    /// CPU time from the start of the round until the projectors had caught up.
    pub cpu: Cpu,
    /// The slowest read model's lag after each second of the round, if there are projectors.
    pub lags: Vec<f64>,
    /// The time from the last answer until the projectors had caught up.
    pub catch_up: Duration,
    /// CPU time for writing a checkpoint, with [`AfterRound::MeasureDeferredWork`].
    pub deferred: Option<Cpu>,
    /// The number of log entries by command, with [`AfterRound::CountEntries`].
    pub entries: BTreeMap<String, u64>,
}

// Fields drop in order, so each server stops before the store that it depends on.
#[expect(clippy::large_enum_variant, reason = "there are only a few")]
enum CandidateServer {
    Baseline {
        target: Target,
        server: Process,
        _store: Store,
    },
    /// Tillroll starts afresh for each round, so that its timers and checkpoints never run in another candidate's.
    Tillroll(Layout),
}

enum Store {
    Nothing,
    Shared { _namespace: Namespace },
    Redis { _server: Process, _folder: TempDir },
}

/// A folder beside Kafka's and PostgreSQL's data, because /tmp may be in memory, where a sync costs nothing.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(TempDir::new_in("/var/tmp")?)
}

impl CandidateServer {
    async fn baseline(arguments: &[&str], store: Store) -> Result<Self> {
        let address = free_address();
        let mut command = Command::new(std::env::current_exe()?);
        let mut server = Process::spawn(command.args(["baseline", &address.to_string()]).args(arguments));
        server.wait_until(async || TcpStream::connect(address).await.is_ok()).await;
        let url = format!("http://{address}/v1/flash-items/hot/purchases").parse()?;
        let target = Target { url, bearer: ADMIN_KEY.to_owned(), code: CODE.to_owned() };
        Ok(Self::Baseline { target, server, _store: store })
    }

    async fn postgres(pool_size: usize) -> Result<Self> {
        let namespace = Namespace::unique();
        let (url, schema) = (namespace.postgres.clone(), namespace.name.clone());
        let arguments = ["postgres", &url, &schema, &pool_size.to_string()];
        Self::baseline(&arguments, Store::Shared { _namespace: namespace }).await
    }

    /// Starts a private Redis, so that the shared one keeps its settings.
    async fn redis() -> Result<Self> {
        let (folder, address) = (folder_on_disk()?, free_address());
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--dir"])
            .arg(folder.path());
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        // A snapshot or a rewrite would run on into another candidate's round.
        command.args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
        let mut server = Process::spawn(&mut command);
        server.wait_until(async || TcpStream::connect(address).await.is_ok()).await;
        let store = Store::Redis { _server: server, _folder: folder };
        Self::baseline(&["redis", &format!("redis://{address}")], store).await
    }
}

impl Candidate {
    pub async fn start(kind: CandidateKind, options: &Options) -> Result<Self> {
        let server_under_test = match kind {
            CandidateKind::Axum => CandidateServer::baseline(&["bare"], Store::Nothing).await?,
            CandidateKind::OneAppend => {
                let namespace = Namespace::unique();
                let arguments = ["kafka", &namespace.name.clone()];
                CandidateServer::baseline(&arguments, Store::Shared { _namespace: namespace }).await?
            }
            CandidateKind::Postgres => return Self::postgres(Self::best_pool_size(options).await?).await,
            CandidateKind::Redis | CandidateKind::RedisManyConnections => CandidateServer::redis().await?,
            CandidateKind::Tillroll | CandidateKind::TillrollManyConnections | CandidateKind::Embedded => {
                CandidateServer::Tillroll(Layout::PLAIN)
            }
            CandidateKind::Projectors => CandidateServer::Tillroll(Layout::PROJECTING),
            CandidateKind::ManyPartitions => {
                CandidateServer::Tillroll(Layout { partitions: 16, ..Layout::PLAIN })
            }
            CandidateKind::NonOwner => CandidateServer::Tillroll(Layout { nodes: 2, ..Layout::PLAIN }),
        };
        Ok(Self { kind, name: kind.name().into(), rounds: Vec::new(), server_under_test })
    }

    async fn postgres(pool_size: usize) -> Result<Self> {
        let (kind, server_under_test) =
            (CandidateKind::Postgres, CandidateServer::postgres(pool_size).await?);
        Ok(Self {
            kind,
            name: format!("{}, pool of {pool_size}", kind.name()),
            rounds: Vec::new(),
            server_under_test,
        })
    }

    async fn best_pool_size(options: &Options) -> Result<usize> {
        eprintln!("Choosing PostgreSQL's pool size");
        let brief =
            Load { duration: (options.load.duration / 8).min(Duration::from_secs(1)), ..options.load };
        let mut best = (0.0, 1);
        for &size in &options.pool_sizes {
            let mut candidate = Self::postgres(size).await?;
            for _ in 0..3 {
                candidate.run_round(RoundPlan::flat_out(brief, AfterRound::Discard), options).await?;
            }
            if candidate.rate() > best.0 {
                best = (candidate.rate(), size);
            }
        }
        Ok(best.1)
    }

    /// Runs one round, once the machine is quiet.
    pub async fn run_round(&mut self, mut plan: RoundPlan, options: &Options) -> Result<()> {
        if let CandidateKind::RedisManyConnections | CandidateKind::TillrollManyConnections = self.kind {
            plan.load.connections = MANY_CONNECTIONS;
        }
        let round = match &self.server_under_test {
            CandidateServer::Baseline { target, server, .. } => {
                self.measure(plan, target, &[server.id()], None, options).await?
            }
            CandidateServer::Tillroll(layout) => self.run_tillroll_round(*layout, plan, options).await?,
        };
        self.rounds.push(round);
        Ok(())
    }

    async fn run_tillroll_round(&self, layout: Layout, plan: RoundPlan, options: &Options) -> Result<Round> {
        let storage = if self.kind == CandidateKind::Embedded {
            Storage::Embedded(folder_on_disk()?)
        } else {
            Storage::kafka()
        };
        let mut deployment = Deployment::start(storage, layout, options).await?;
        let (target, pids) = (deployment.open_sale(plan.quantity).await?, deployment.pids());
        deployment.wait_for_projectors().await?;
        let projecting = layout.projects.then_some(&deployment);
        let mut round = self.measure(plan, &target, &pids, projecting, options).await?;

        if plan.after_round == AfterRound::MeasureDeferredWork {
            let before = Cpu::so_far(&pids);
            deployment.wait_for_checkpoints().await?;
            round.deferred = Some(Cpu::so_far(&pids).since(before));
        }
        deployment.nodes.clear();
        if plan.after_round == AfterRound::CountEntries {
            round.entries = deployment.entries_by_command().await;
        }
        if plan.after_round != AfterRound::Discard {
            deployment.verify(&self.name).await?;
        }
        Ok(round)
    }

    async fn measure(
        &self,
        RoundPlan { load, pace, .. }: RoundPlan,
        target: &Target,
        pids: &[u32],
        projecting: Option<&Deployment>,
        options: &Options,
    ) -> Result<Round> {
        wait_until_idle(pids, options.longest_lull).await;
        eprint!("  {}, pid {pids:?}: ", self.name);
        let (before, watch) = (Cpu::so_far(pids), Arc::<RushState>::default());
        let rush = async { (load.rush(target, pace, watch.clone()).await, Instant::now()) };
        let ((report, ended), lags) = tokio::join!(rush, follow_lag(projecting, &watch, load.duration));
        let (report, lags) = (report?, lags?);
        eprintln!("{} orders a second", whole(report.orders_per_second));
        ensure!(report.orders > 0 && report.broken_connections == 0, "{} failed: {report:?}", self.name);
        if let Some(deployment) = projecting {
            deployment.wait_for_projectors().await?;
        }
        let (catch_up, cpu) = (ended.elapsed(), Cpu::so_far(pids).since(before));
        Ok(Round { report, cpu, lags, catch_up, deferred: None, entries: BTreeMap::new() })
    }

    pub fn median(&self, figure: fn(&Round) -> f64) -> f64 {
        median(self.rounds.iter().map(figure))
    }

    /// The median of the rounds' orders a second.
    pub fn rate(&self) -> f64 {
        self.median(|round| round.report.orders_per_second)
    }

    pub fn rate_extremes(&self) -> (f64, f64) {
        extremes(self.rounds.iter().map(|round| round.report.orders_per_second))
    }

    /// The number of refusals in all rounds.
    pub fn refused(&self) -> f64 {
        self.rounds.iter().flat_map(|round| round.report.refusals.values()).sum::<u64>() as f64
    }
}

async fn follow_lag(
    projecting: Option<&Deployment>,
    watch: &RushState,
    duration: Duration,
) -> Result<Vec<f64>> {
    let mut lags = Vec::new();
    if let Some(deployment) = projecting {
        let started = start_of(watch).await?;
        for second in 1..=duration.as_secs() {
            sleep_until((started + Duration::from_secs(second)).into()).await;
            lags.push(deployment.projection_lag().await?);
        }
    }
    Ok(lags)
}

/// Waits until the load generator has opened its connections, and returns that instant.
pub async fn start_of(watch: &RushState) -> Result<Instant> {
    let asked = Instant::now();
    loop {
        if let Some(started) = watch.started.get() {
            return Ok(*started);
        }
        ensure!(asked.elapsed() < Duration::from_secs(20), "the rush did not start");
        sleep(Duration::from_millis(5)).await;
    }
}

/// A figure of one candidate, or NaN if that candidate was left out.
pub fn figure_of(candidates: &[Candidate], kind: CandidateKind, figure: fn(&Candidate) -> f64) -> f64 {
    candidates.iter().find(|candidate| candidate.kind == kind).map_or(f64::NAN, figure)
}
