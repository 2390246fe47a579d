//! The loop that keeps one store up with the log.
//!
//! It works in rounds of a second. Each starts from the store's own checkpoints and trusts nothing from
//! the round before, so a store that was wiped, restored or written by someone else needs no special case.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tillroll_events::log::Cursor;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Share;
use super::feed::{Feed, Subscription};
use super::lag::Lag;
use super::source::Source;
use super::store::{Found, Model, Store, lags};
use crate::{Progress, StoreError};

const ROUND: Duration = Duration::from_secs(1);
/// How long entries gather between writes, because a write costs far more than a row. The wait is at
/// least this, and grows with each record of the last batch up to the store's own limit.
const GATHER: Duration = Duration::from_millis(50);
const GATHER_PER_RECORD: Duration = Duration::from_millis(4);
/// How long a round may go on after the order to stop.
const GRACE: Duration = Duration::from_secs(2);
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Projector {
    source: Arc<Source>,
    store: Arc<dyn Store>,
    subscriptions: Vec<Subscription>,
    /// Where the store stood when it last answered.
    cursors: Vec<Cursor>,
}

/// What ends a round before its time is up.
#[derive(Clone, Copy)]
enum Until<'a> {
    CaughtUp(&'a Progress),
    Stopped(&'a CancellationToken, &'a Share),
}

impl Projector {
    pub fn new(source: &Arc<Source>, feeds: &[Arc<Feed>], store: Arc<dyn Store>) -> Self {
        Self {
            source: source.clone(),
            store,
            subscriptions: feeds.iter().cloned().map(Subscription::new).collect(),
            cursors: vec![Cursor::default(); feeds.len()],
        }
    }

    pub async fn rebuild(
        source: &Arc<Source>,
        store: Arc<dyn Store>,
        progress: &Progress,
    ) -> Result<(), StoreError> {
        let rebuilt = Self::fill_anew(source, store.clone(), progress).await;
        if rebuilt.is_err() {
            Self::clean_up(&*store).await;
        }
        rebuilt
    }

    /// For after a rebuild has failed or been dropped, which the store takes a moment to notice. If this fails
    /// too, a running projector clears up later.
    pub async fn clean_up(store: &dyn Store) {
        let clear = async {
            while let Ok(false) = store.clear_abandoned_rebuild().await {
                sleep(GATHER).await;
            }
        };
        let _ = timeout(CLEAN_UP_TIMEOUT, clear).await;
    }

    async fn fill_anew(
        source: &Arc<Source>,
        store: Arc<dyn Store>,
        progress: &Progress,
    ) -> Result<(), StoreError> {
        let mut projector = Self::new(source, &source.feeds(), store.start_over().await?);
        progress.expect(source.ends().await?.iter().sum::<i64>().unsigned_abs());
        loop {
            if let Some(reason) = projector.look().await? {
                return Err(StoreError::Unfit(format!("the read model cannot be rebuilt, because {reason}")));
            }
            if projector.round(&source.ends().await?, Until::CaughtUp(progress)).await? {
                return Ok(());
            }
        }
    }

    pub async fn follow(
        mut self,
        model: Model,
        lag: &Lag,
        share: &Share,
        stop: &CancellationToken,
    ) -> Result<(), StoreError> {
        let mut trouble = None;
        while !stop.is_cancelled() {
            let outcome = tokio::select! {
                outcome = self.keep_up(model, lag, Until::Stopped(stop, share)) => outcome,
                () = async { stop.cancelled().await; sleep(GRACE).await } => break,
            };
            match outcome {
                Ok(()) if trouble.take().is_some() => {
                    tracing::info!(%model, "the projector is running again")
                }
                Ok(()) => {}
                Err(damage @ StoreError::Damaged { .. }) => return Err(damage),
                Err(error) => {
                    let error = error.to_string();
                    if trouble.as_ref() != Some(&error) {
                        tracing::warn!(%model, %error, "the projector is held up, and keeps trying");
                    }
                    trouble = Some(error);
                    stop.run_until_cancelled(sleep(ROUND)).await;
                }
            }
        }
        Ok(())
    }

    async fn keep_up(&mut self, model: Model, lag: &Lag, until: Until<'_>) -> Result<(), StoreError> {
        let ends = self.source.ends().await?;
        let looked = self.look().await;
        // Also when the store is down, which is when its lag matters most.
        lag.set(model, lags(&self.cursors, &ends));
        match looked? {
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

    /// Learns where the store stands, making it if it is missing. Returns why it is unfit, if it is.
    async fn look(&mut self) -> Result<Option<&'static str>, StoreError> {
        loop {
            match self.source.vet(self.store.look().await?).await? {
                Found::Nothing => {
                    self.store.create().await?;
                    // A store that is slow to show what was made must not be asked in a tight loop.
                    sleep(GATHER).await;
                }
                Found::Unfit(reason) => return Ok(Some(reason)),
                Found::At(cursors) => {
                    self.cursors = cursors;
                    return Ok(None);
                }
            }
        }
    }

    /// Says whether the store has caught up with `ends`.
    async fn round(&mut self, ends: &[i64], until: Until<'_>) -> Result<bool, StoreError> {
        let round = Round { store: &*self.store, deadline: Instant::now() + ROUND, until };
        let partitions = self.subscriptions.iter_mut().zip(&mut self.cursors).zip(ends);
        try_join_all(partitions.map(|((feed, cursor), end)| round.advance(feed, cursor, *end))).await?;
        self.store.conclude(&self.cursors, ends).await
    }
}

struct Round<'a> {
    store: &'a dyn Store,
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
        if let Until::Stopped(stop, share) = self.until
            && !share.has(feed.partition())
        {
            feed.rest();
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
                let gather = (GATHER_PER_RECORD * records).min(self.store.longest_gather()).max(GATHER);
                resume_at = self.deadline.min(Instant::now() + gather);
            }
            if self.store.write(&batch).await? {
                *cursor = batch.to;
                if let Until::CaughtUp(progress) = self.until {
                    progress.advance(batch.records().unsigned_abs());
                }
            } else {
                // Another projector has this partition in hand. The next round looks again.
                resume_at = self.deadline;
            }
        }
    }
}
