//! One of the servers being compared, with the rounds that it has run.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tillroll::bench::{Load, Pace, Report, Target, Watch};
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until};

use crate::baseline::CODE;
use crate::deployment::{AMPLE_QUANTITY, Deployment, Layout};
use crate::machine::{Cpu, wait_for_lull};
use crate::options::Options;
use crate::support::{ADMIN_KEY, Namespace, Process, Storage, free_address};
use crate::table::{extremes, median, whole};

/// Five seconds after each hold, its owner asks whether the order came to be.
const AFTERMATH: Duration = Duration::from_millis(5_100);
const MANY_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(1_024).unwrap();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    Axum,
    Postgres,
    Redis,
    #[value(name = "redis-1024")]
    RedisCrowded,
    Tillroll,
    Projectors,
    #[value(name = "tillroll-1024")]
    TillrollCrowded,
    #[value(name = "partitions-16")]
    ManyPartitions,
    NonOwner,
    Embedded,
}

impl Kind {
    pub fn is_baseline(self) -> bool {
        matches!(self, Self::Axum | Self::Postgres | Self::Redis | Self::RedisCrowded)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Axum => "axum, only parsing and answering",
            Self::Postgres => "PostgreSQL, one statement",
            Self::Redis => "Redis, Lua script, `appendfsync always`",
            Self::RedisCrowded => "Redis, 1,024 connections",
            Self::Tillroll => "Tillroll on Kafka, projectors off",
            Self::Projectors => "Tillroll on Kafka, projectors on",
            Self::TillrollCrowded => "Tillroll, 1,024 connections",
            Self::ManyPartitions => "Tillroll, 16 partitions",
            Self::NonOwner => "Tillroll, through a node that does not own the item",
            Self::Embedded => "Tillroll embedded, on SQLite",
        }
    }
}

/// What a side is put through in a round.
#[derive(Clone, Copy)]
pub struct Trial {
    pub load: Load,
    pub pace: Pace,
    /// Units on sale. The baselines never run out.
    pub quantity: u64,
    pub ending: Ending,
}

/// What becomes of Tillroll's log after a round.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Discard,
    Verify,
    /// First waits for the work that Tillroll puts off, and measures it.
    Linger,
    /// Also counts its entries.
    Count,
}

impl Trial {
    pub fn flat_out(load: Load, ending: Ending) -> Self {
        Self { load, pace: Pace::FlatOut, quantity: AMPLE_QUANTITY, ending }
    }
}

pub struct Side {
    pub kind: Kind,
    pub name: String,
    pub rounds: Vec<Round>,
    contender: Contender,
}

pub struct Round {
    pub report: Report,
    /// Until the projectors had caught up.
    pub cpu: Cpu,
    /// The slowest read model's lag after each second of the rush, if there are projectors.
    pub lags: Vec<f64>,
    /// From the last answer until the projectors had caught up.
    pub catch_up: Duration,
    /// What the questions about holds and a checkpoint then took, after [`Ending::Linger`].
    pub put_off: Option<Cpu>,
    /// By command, after [`Ending::Count`].
    pub entries: BTreeMap<String, u64>,
}

// Fields drop in order, so each server stops before what it stands on.
#[expect(clippy::large_enum_variant, reason = "there are only a few")]
enum Contender {
    Baseline {
        target: Target,
        server: Process,
        _store: Store,
    },
    /// Started afresh for each round, so that its timers and checkpoints never run in another side's.
    Tillroll(Layout),
}

enum Store {
    Nothing,
    Postgres { _schema: Namespace },
    Redis { _server: Process, _folder: TempDir },
}

/// Beside Kafka's and PostgreSQL's data: /tmp may be in memory, where a sync costs nothing.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(TempDir::new_in("/var/tmp")?)
}

impl Contender {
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
        Self::baseline(&arguments, Store::Postgres { _schema: namespace }).await
    }

    /// On a Redis of its own, so that the shared one keeps its settings.
    async fn redis() -> Result<Self> {
        let (folder, address) = (folder_on_disk()?, free_address());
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
        Self::baseline(&["redis", &format!("redis://{address}")], store).await
    }
}

impl Side {
    pub async fn start(kind: Kind, options: &Options) -> Result<Self> {
        let contender = match kind {
            Kind::Axum => Contender::baseline(&["bare"], Store::Nothing).await?,
            Kind::Postgres => return Self::postgres(Self::best_pool_size(options).await?).await,
            Kind::Redis | Kind::RedisCrowded => Contender::redis().await?,
            Kind::Tillroll | Kind::TillrollCrowded | Kind::Embedded => Contender::Tillroll(Layout::PLAIN),
            Kind::Projectors => Contender::Tillroll(Layout::PROJECTING),
            Kind::ManyPartitions => Contender::Tillroll(Layout { partitions: 16, ..Layout::PLAIN }),
            Kind::NonOwner => Contender::Tillroll(Layout { nodes: 2, ..Layout::PLAIN }),
        };
        Ok(Self { kind, name: kind.name().into(), rounds: Vec::new(), contender })
    }

    async fn postgres(pool_size: usize) -> Result<Self> {
        let (kind, contender) = (Kind::Postgres, Contender::postgres(pool_size).await?);
        Ok(Self {
            kind,
            name: format!("{}, pool of {pool_size}", kind.name()),
            rounds: Vec::new(),
            contender,
        })
    }

    async fn best_pool_size(options: &Options) -> Result<usize> {
        eprintln!("Choosing PostgreSQL's pool size");
        let brief =
            Load { duration: (options.load.duration / 8).min(Duration::from_secs(1)), ..options.load };
        let mut best = (0.0, 1);
        for &size in &options.pool_sizes {
            let mut side = Self::postgres(size).await?;
            for _ in 0..3 {
                side.rush(Trial::flat_out(brief, Ending::Discard), options).await?;
            }
            if side.rate() > best.0 {
                best = (side.rate(), size);
            }
        }
        Ok(best.1)
    }

    /// Runs one round, once the machine is quiet.
    pub async fn rush(&mut self, mut trial: Trial, options: &Options) -> Result<()> {
        if let Kind::RedisCrowded | Kind::TillrollCrowded = self.kind {
            trial.load.connections = MANY_CONNECTIONS;
        }
        let round = match &self.contender {
            Contender::Baseline { target, server, .. } => {
                self.measure(trial, target, &[server.id()], None, options).await?
            }
            Contender::Tillroll(layout) => self.rush_tillroll(*layout, trial, options).await?,
        };
        self.rounds.push(round);
        Ok(())
    }

    async fn rush_tillroll(&self, layout: Layout, trial: Trial, options: &Options) -> Result<Round> {
        let storage =
            if self.kind == Kind::Embedded { Storage::Embedded(folder_on_disk()?) } else { Storage::kafka() };
        let mut deployment = Deployment::start(storage, layout, options).await?;
        let (target, pids) = (deployment.open_sale(trial.quantity).await?, deployment.pids());
        deployment.wait_for_projectors().await?;
        let projecting = layout.projects.then_some(&deployment);
        let mut round = self.measure(trial, &target, &pids, projecting, options).await?;

        if trial.ending == Ending::Linger {
            let before = Cpu::so_far(&pids);
            tokio::join!(deployment.wait_for_checkpoints(), sleep(AFTERMATH)).0?;
            round.put_off = Some(Cpu::so_far(&pids).since(before));
        }
        deployment.nodes.clear();
        if trial.ending == Ending::Count {
            round.entries = deployment.entries_by_command().await;
        }
        if trial.ending != Ending::Discard {
            deployment.verify(&self.name).await?;
        }
        Ok(round)
    }

    async fn measure(
        &self,
        Trial { load, pace, .. }: Trial,
        target: &Target,
        pids: &[u32],
        projecting: Option<&Deployment>,
        options: &Options,
    ) -> Result<Round> {
        wait_for_lull(pids, options.longest_lull).await;
        eprint!("  {}, pid {pids:?}: ", self.name);
        let (before, watch) = (Cpu::so_far(pids), Arc::<Watch>::default());
        let rush = async { (load.rush(target, pace, watch.clone()).await, Instant::now()) };
        let ((report, ended), lags) = tokio::join!(rush, follow_lag(projecting, &watch, load.duration));
        let (report, lags) = (report?, lags?);
        eprintln!("{} orders a second", whole(report.orders_per_second));
        ensure!(report.orders > 0 && report.broken_connections == 0, "{} failed: {report:?}", self.name);
        if let Some(deployment) = projecting {
            deployment.wait_for_projectors().await?;
        }
        let (catch_up, cpu) = (ended.elapsed(), Cpu::so_far(pids).since(before));
        Ok(Round { report, cpu, lags, catch_up, put_off: None, entries: BTreeMap::new() })
    }

    pub fn median(&self, figure: fn(&Round) -> f64) -> f64 {
        median(self.rounds.iter().map(figure))
    }

    /// Orders a second.
    pub fn rate(&self) -> f64 {
        self.median(|round| round.report.orders_per_second)
    }

    pub fn rate_extremes(&self) -> (f64, f64) {
        extremes(self.rounds.iter().map(|round| round.report.orders_per_second))
    }

    /// In all its rounds.
    pub fn refused(&self) -> f64 {
        self.rounds.iter().flat_map(|round| round.report.refusals.values()).sum::<u64>() as f64
    }
}

async fn follow_lag(projecting: Option<&Deployment>, watch: &Watch, duration: Duration) -> Result<Vec<f64>> {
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

/// Returns once the rush has opened its connections.
pub async fn start_of(watch: &Watch) -> Result<Instant> {
    let asked = Instant::now();
    loop {
        if let Some(started) = watch.started.get() {
            return Ok(*started);
        }
        ensure!(asked.elapsed() < Duration::from_secs(20), "the rush did not start");
        sleep(Duration::from_millis(5)).await;
    }
}

/// A figure of one of the sides, or not a number if that side was left out.
pub fn figure_of(sides: &[Side], kind: Kind, figure: fn(&Side) -> f64) -> f64 {
    sides.iter().find(|side| side.kind == kind).map_or(f64::NAN, figure)
}
