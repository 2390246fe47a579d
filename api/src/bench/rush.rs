//! The load generator. It often shares its cores with the server, so it keeps to one thread.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::timeout;

use super::connection::Connection;
use super::report::{Report, Tally};

/// How long connecting may take, and the answers that are still owed when the time is up.
const GRACE: Duration = Duration::from_secs(15);

/// Where purchases are sent.
#[derive(Clone)]
pub struct Target {
    pub url: Url,
    pub bearer: String,
    /// The flash item's code.
    pub code: String,
}

/// A closed loop: each connection sends a purchase by a new buyer as soon as its last is answered.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Load {
    /// Purchases in flight at once
    #[arg(long, env = "TILLROLL_CONNECTIONS", default_value = "256")]
    pub connections: NonZeroUsize,
    /// How long a rush lasts, such as 5s or 1m
    #[arg(long, env = "TILLROLL_DURATION", default_value = "5s", value_parser = Load::parse_duration)]
    pub duration: Duration,
}

impl Load {
    pub fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
        text.parse::<jiff::SignedDuration>()?.try_into()
    }

    pub async fn rush(self, target: &Target) -> Result<Report> {
        let target = target.clone();
        let on_one_thread = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            LocalSet::new().block_on(&runtime, self.drive(&target))
        };
        tokio::task::spawn_blocking(on_one_thread).await?
    }

    async fn drive(self, target: &Target) -> Result<Report> {
        let connections =
            timeout(GRACE, self.connect(target)).await.context("connecting took too long")??;

        let tally = Rc::new(RefCell::new(Tally::default()));
        let started = Instant::now();
        let mut buyers = JoinSet::new();
        for connection in connections {
            buyers.spawn_local(buy_until(started + self.duration, connection, Rc::clone(&tally)));
        }
        let mut finished = 0;
        let finish = async {
            while let Some(outcome) = buyers.join_next().await {
                finished += usize::from(matches!(outcome, Ok(Ok(()))));
            }
        };
        // A connection that is still waiting then is counted as broken.
        timeout(self.duration + GRACE, finish).await.ok();

        Ok(tally.take().report(started.elapsed(), self.connections.get(), self.connections.get() - finished))
    }

    async fn connect(self, target: &Target) -> Result<Vec<Connection>> {
        let addresses = target.url.socket_addrs(|| None)?;
        let mut connections = Vec::new();
        while connections.len() < self.connections.get() {
            let connection = Connection::open(&addresses, target).await;
            connections.push(connection.with_context(|| {
                format!("cannot open connection {} to {}", connections.len() + 1, target.url.authority())
            })?);
        }
        Ok(connections)
    }
}

async fn buy_until(deadline: Instant, mut connection: Connection, tally: Rc<RefCell<Tally>>) -> Result<()> {
    let mut sent = Instant::now();
    while sent < deadline {
        let answer = connection.buy_as(rand::random()).await?;
        let answered = Instant::now();
        tally.borrow_mut().record(&answer, answered - sent);
        sent = answered;
    }
    Ok(())
}
