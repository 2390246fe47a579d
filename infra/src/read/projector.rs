//! The loop that keeps one store up to date with the log.
//!
//! It works in rounds of one second. Each round starts from the store's own checkpoints and trusts nothing from the
//! previous one, so a store that was wiped, restored or written by someone else needs no special case.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tillroll_events::log::Cursor;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::PartitionAssignment;
use super::feed::{Feed, Subscription};
use super::lag::LagMetric;
use super::source::LogSource;
use super::store::{ReadModelKind, ReadModelStore, StoreStatus, lags};
use crate::{Progress, StoreError};

const ROUND_DURATION: Duration = Duration::from_secs(1);
/// The minimum time for which entries accumulate between writes, since a write costs far more than a row. The delay
/// grows with the size of the last batch, up to the store's own limit.
const MIN_BATCH_DELAY: Duration = Duration::from_millis(50);
const BATCH_DELAY_PER_RECORD: Duration = Duration::from_millis(4);
/// How long a round may continue after the projector is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(2);
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Projector {
    source: Arc<LogSource>,
    store: Arc<dyn ReadModelStore>,
    subscriptions: Vec<Subscription>,
    /// The store's checkpoints when it last answered.
    cursors: Vec<Cursor>,
}

/// What ends a round before its time is up.
#[derive(Clone, Copy)]
enum Until<'a> {
    CaughtUp(&'a Progress),
    Stopped(&'a CancellationToken, &'a PartitionAssignment),
}

impl Projector {
    pub fn new(source: &Arc<LogSource>, feeds: &[Arc<Feed>], store: Arc<dyn ReadModelStore>) -> Self {
        Self {
            source: source.clone(),
            store,
            subscriptions: feeds.iter().cloned().map(Subscription::new).collect(),
            cursors: vec![Cursor::default(); feeds.len()],
        }
    }

    pub async fn rebuild(
        source: &Arc<LogSource>,
        store: Arc<dyn ReadModelStore>,
        progress: &Progress,
    ) -> Result<(), StoreError> {
        let rebuilt = Self::fill_from_start(source, store.clone(), progress).await;
        if rebuilt.is_err() {
            Self::clean_up(&*store).await;
        }
        rebuilt
    }

    /// Cleans up after a failed or cancelled rebuild, retrying because the store takes a moment to notice its end. If
    /// this fails too, a running projector cleans up later.
    pub async fn clean_up(store: &dyn ReadModelStore) {
        let clear = async {
            while let Ok(false) = store.clear_abandoned_rebuild().await {
                sleep(MIN_BATCH_DELAY).await;
            }
        };
        let _ = timeout(CLEAN_UP_TIMEOUT, clear).await;
    }

    async fn fill_from_start(
        source: &Arc<LogSource>,
        store: Arc<dyn ReadModelStore>,
        progress: &Progress,
    ) -> Result<(), StoreError> {
        let mut projector = Self::new(source, &source.feeds(), store.begin_rebuild().await?);
        progress.expect(source.ends().await?.iter().sum::<i64>().unsigned_abs());
        loop {
            if let Some(reason) = projector.load_cursors().await? {
                return Err(StoreError::Unfit(format!("the read model cannot be rebuilt, because {reason}")));
            }
            if projector.round(&source.ends().await?, Until::CaughtUp(progress)).await? {
                return Ok(());
            }
        }
    }

    pub async fn follow(
        mut self,
        model: ReadModelKind,
        lag: &LagMetric,
        assignment: &PartitionAssignment,
        stop: &CancellationToken,
    ) -> Result<(), StoreError> {
        let mut last_error = None;
        while !stop.is_cancelled() {
            let outcome = tokio::select! {
                outcome = self.keep_up(model, lag, Until::Stopped(stop, assignment)) => outcome,
                () = async { stop.cancelled().await; sleep(STOP_GRACE).await } => break,
            };
            match outcome {
                Ok(()) if last_error.take().is_some() => {
                    tracing::info!(%model, "the projector is running again")
                }
                Ok(()) => {}
                Err(damage @ StoreError::Damaged { .. }) => return Err(damage),
                Err(error) => {
                    let error = error.to_string();
                    if last_error.as_ref() != Some(&error) {
                        tracing::warn!(%model, %error, "the projector is held up, and keeps trying");
                    }
                    last_error = Some(error);
                    stop.run_until_cancelled(sleep(ROUND_DURATION)).await;
                }
            }
        }
        Ok(())
    }

    async fn keep_up(
        &mut self,
        model: ReadModelKind,
        lag: &LagMetric,
        until: Until<'_>,
    ) -> Result<(), StoreError> {
        let ends = self.source.ends().await?;
        let status_result = self.load_cursors().await;
        // The lag is reported even if the store is down, which is when it matters most.
        lag.set(model, lags(&self.cursors, &ends));
        match status_result? {
            None => {
                self.round(&ends, until).await?;
                if let Err(error) = self.store.clear_abandoned_rebuild().await {
                    tracing::debug!(%model, %error, "cannot clear an abandoned rebuild away");
                }
                Ok(())
            }
            Some(reason) => {
                Self::rebuild(&self.source, self.store.clone(), &Progress::default()).await?;
                tracing::info!(%model, "rebuilt the read model, because {reason}");
                Ok(())
            }
        }
    }

    /// Reads the store's checkpoints, creating the store if it is missing. Returns the reason if it needs a rebuild.
    async fn load_cursors(&mut self) -> Result<Option<&'static str>, StoreError> {
        loop {
            match self.source.check_log_id(self.store.status().await?).await? {
                StoreStatus::Missing => {
                    self.store.create().await?;
                    // Avoid a tight loop on a store that is slow to show what was created.
                    sleep(MIN_BATCH_DELAY).await;
                }
                StoreStatus::NeedsRebuild(reason) => return Ok(Some(reason)),
                StoreStatus::At(cursors) => {
                    self.cursors = cursors;
                    return Ok(None);
                }
            }
        }
    }

    /// Runs one round, and returns whether the store has caught up with `ends`.
    async fn round(&mut self, ends: &[i64], until: Until<'_>) -> Result<bool, StoreError> {
        let round = Round { store: &*self.store, deadline: Instant::now() + ROUND_DURATION, until };
        let partitions = self.subscriptions.iter_mut().zip(&mut self.cursors).zip(ends);
        try_join_all(partitions.map(|((feed, cursor), end)| round.advance(feed, cursor, *end))).await?;
        self.store.finish_round(&self.cursors, ends).await
    }
}

struct Round<'a> {
    store: &'a dyn ReadModelStore,
    deadline: Instant,
    until: Until<'a>,
}

impl Round<'_> {
    async fn advance(
        &self,
        feed: &mut Subscription,
        cursor: &mut Cursor,
        end: i64,
    ) -> Result<(), StoreError> {
        if let Until::Stopped(stop, assignment) = self.until
            && !assignment.has(feed.partition())
        {
            feed.pause();
            stop.run_until_cancelled(sleep_until(self.deadline)).await;
            return Ok(());
        }
        let mut resume_at = Instant::now();
        loop {
            let from = *cursor;
            let feed = &mut *feed;
            let next = async move {
                sleep_until(resume_at).await;
                feed.next(from, self.deadline).await
            };
            let next = match self.until {
                Until::CaughtUp(_) if from.offset >= end => None,
                Until::CaughtUp(_) => next.await?,
                Until::Stopped(stop, _) => stop.run_until_cancelled(next).await.unwrap_or(Ok(None))?,
            };
            let Some(batch) = next else { return Ok(()) };
            if batch.to.offset >= end {
                let records = u32::try_from(batch.records()).unwrap_or(u32::MAX);
                let batch_delay =
                    (BATCH_DELAY_PER_RECORD * records).min(self.store.max_batch_delay()).max(MIN_BATCH_DELAY);
                resume_at = self.deadline.min(Instant::now() + batch_delay);
            }
            if self.store.write(&batch).await? {
                *cursor = batch.to;
                if let Until::CaughtUp(progress) = self.until {
                    progress.advance(batch.records().unsigned_abs());
                }
            } else {
                // Another projector has moved this partition's checkpoint. The next round reads it again.
                resume_at = self.deadline;
            }
        }
    }
}
