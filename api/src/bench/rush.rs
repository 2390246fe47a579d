//! The load generator. It often shares its cores with the server, so it keeps to one thread.

use std::cell::{Cell, RefCell};
use std::num::{NonZeroU32, NonZeroUsize};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{sleep_until, timeout};

use super::connection::{Connection, Purchase};
use super::report::{Report, Results};

/// How long to wait for connections to open, and for outstanding answers once the time is up.
const GRACE: Duration = Duration::from_secs(15);
/// How long after the time is up a purchase that was due before may still be sent.
const OVERTIME: Duration = Duration::from_secs(2);

/// Where purchases are sent.
#[derive(Clone)]
pub struct Target {
    pub url: Url,
    pub bearer: String,
    /// The flash item's code.
    pub code: String,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Load {
    /// Purchases in flight at once
    #[arg(long, env = "TILLROLL_CONNECTIONS", default_value = "256")]
    pub connections: NonZeroUsize,
    /// How long a rush lasts, such as 5s or 1m
    #[arg(long, env = "TILLROLL_DURATION", default_value = "5s", value_parser = Load::parse_duration)]
    pub duration: Duration,
}

/// When purchases are sent. Each is by a new buyer.
#[derive(Debug, Clone, Copy)]
pub enum Pace {
    /// A closed loop: each connection sends again as soon as it is answered.
    ClosedLoop,
    /// A closed loop that stops after this many purchases.
    Count(u64),
    /// An open loop: purchases fall due at even intervals, and time spent waiting for a connection counts.
    PerSecond(NonZeroU32),
}

/// The live state of a rush, for benchmarks that measure something else during it.
#[derive(Default)]
pub struct RushState {
    /// Set once every connection is open.
    pub started: OnceLock<Instant>,
    pub sent: AtomicU64,
    pub orders: AtomicU64,
    pub refusals: AtomicU64,
    /// Set this to end the rush early.
    pub stop: AtomicBool,
}

impl Load {
    /// Accepts zero, unlike the server's flags, so that a benchmark can skip its warm-up.
    pub fn parse_duration(text: &str) -> Result<Duration, jiff::Error> {
        text.parse::<jiff::SignedDuration>()?.try_into()
    }

    pub async fn rush(self, target: &Target, pace: Pace, watch: Arc<RushState>) -> Result<Report> {
        let target = target.clone();
        let on_one_thread = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            LocalSet::new().block_on(&runtime, self.drive(&target, pace, watch))
        };
        tokio::task::spawn_blocking(on_one_thread).await?
    }

    async fn drive(self, target: &Target, pace: Pace, watch: Arc<RushState>) -> Result<Report> {
        let count = self.connections.get();
        let connections = timeout(GRACE, Connection::open_many(&target.url, count)).await;
        let connections = connections.context("connecting took too long")??;

        let started = *watch.started.get_or_init(Instant::now);
        let schedule = Schedule { pace, started, duration: self.duration, taken: Cell::new(0) };
        let rush = Rc::new(Rush { schedule, watch, tally: RefCell::default() });
        let (mut buyers, purchase) = (JoinSet::new(), Purchase::new(target));
        for connection in connections {
            buyers.spawn_local(Rc::clone(&rush).buy(connection, purchase.clone()));
        }
        let mut finished = 0;
        let finish = async {
            while let Some(outcome) = buyers.join_next().await {
                finished += usize::from(matches!(outcome, Ok(Ok(()))));
            }
        };
        // A connection that is still waiting at the timeout is counted as broken.
        timeout(self.duration + GRACE, finish).await.ok();

        let elapsed = started.elapsed();
        let unsent = rush.schedule.due_within(elapsed).saturating_sub(rush.watch.sent.load(Relaxed));
        Ok(rush.tally.take().report(elapsed, count, count - finished, unsent))
    }
}

struct Schedule {
    pace: Pace,
    started: Instant,
    duration: Duration,
    taken: Cell<u64>,
}

impl Schedule {
    /// When the next purchase is due, for a connection that is free `now`.
    fn take(&self, now: Instant) -> Option<Instant> {
        let (number, deadline) = (self.taken.replace(self.taken.get() + 1), self.started + self.duration);
        let due = match self.pace {
            Pace::ClosedLoop => now,
            Pace::Count(count) => (number < count).then_some(now)?,
            Pace::PerSecond(rate) => self.started + Duration::from_secs(number) / rate.get(),
        };
        (due < deadline && now < deadline + OVERTIME).then_some(due)
    }

    /// In a closed loop nothing falls due.
    fn due_within(&self, elapsed: Duration) -> u64 {
        match self.pace {
            Pace::ClosedLoop | Pace::Count(_) => 0,
            Pace::PerSecond(rate) => elapsed.min(self.duration).saturating_mul(rate.get()).as_secs(),
        }
    }
}

struct Rush {
    schedule: Schedule,
    watch: Arc<RushState>,
    tally: RefCell<Results>,
}

impl Rush {
    async fn buy(self: Rc<Self>, mut connection: Connection, mut purchase: Purchase) -> Result<()> {
        let Self { schedule, watch, tally } = &*self;
        let mut now = Instant::now();
        while !watch.stop.load(Relaxed)
            && let Some(due) = schedule.take(now)
        {
            if due > now {
                sleep_until(due.into()).await;
            }
            watch.sent.fetch_add(1, Relaxed);
            let answer = connection.exchange(purchase.by(rand::random())).await?;
            now = Instant::now();
            let is_order = tally.borrow_mut().record(&answer, now - due);
            if is_order { &watch.orders } else { &watch.refusals }.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn schedule(pace: Pace) -> Schedule {
        Schedule { pace, started: Instant::now(), duration: SECOND, taken: Cell::new(0) }
    }

    fn all_due(schedule: &Schedule, after: Duration) -> Vec<Duration> {
        let take = || schedule.take(schedule.started + after);
        std::iter::from_fn(take).map(|due| due - schedule.started).collect()
    }

    #[test]
    fn a_stall_does_not_put_off_arrivals_at_a_fixed_rate() {
        let schedule = schedule(Pace::PerSecond(NonZeroU32::new(4).unwrap()));
        assert_eq!(all_due(&schedule, SECOND), [0, 250, 500, 750].map(Duration::from_millis));
    }

    #[test]
    fn arrivals_that_were_never_sent_still_fell_due() {
        let schedule = schedule(Pace::PerSecond(NonZeroU32::new(4).unwrap()));
        assert_eq!(all_due(&schedule, SECOND + OVERTIME), []);
        assert_eq!(schedule.due_within(SECOND + OVERTIME), 4);
    }

    #[test]
    fn a_counted_rush_sends_that_many() {
        assert_eq!(all_due(&schedule(Pace::Count(3)), SECOND / 2), [SECOND / 2; 3]);
    }
}
