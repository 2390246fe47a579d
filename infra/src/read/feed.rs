//! One partition's entries, read and parsed once for all the projectors that are near its end.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Position};
use tokio::time::{Instant, timeout_at};

use crate::StoreError;
use crate::log::{Follower, Log};

/// How far a projector may fall behind the foremost before it must read the log for itself.
const RECORDS_KEPT: i64 = 32_768;

/// The entries of one partition between two cursors.
pub struct Batch {
    pub partition: Partition,
    pub from: Cursor,
    pub to: Cursor,
    chunks: Vec<Arc<Chunk>>,
}

impl Batch {
    pub fn entries(&self) -> impl Iterator<Item = (Position, &Entry)> {
        let entries = self.chunks.iter().flat_map(|chunk| &chunk.entries);
        entries
            .filter(|entry| entry.seq > self.from.seq)
            .map(|entry| (Position { partition: self.partition, seq: entry.seq }, entry))
    }

    pub fn records(&self) -> i64 {
        self.to.offset - self.from.offset
    }
}

/// What one read returned.
struct Chunk {
    from: i64,
    to: Cursor,
    entries: Vec<Entry>,
}

pub struct Feed {
    log: Arc<dyn Log>,
    partition: Partition,
    recent: Mutex<Recent>,
    /// Driven by whichever projector is foremost.
    shared: tokio::sync::Mutex<Option<Follower>>,
}

/// Chunks that follow one another and end at `head`, the furthest offset that anyone has reached.
#[derive(Default)]
struct Recent {
    chunks: VecDeque<Arc<Chunk>>,
    head: i64,
    /// The offset that each subscription last asked for, unless it is at rest.
    wanted: Vec<Option<i64>>,
}

impl Feed {
    pub fn new(log: Arc<dyn Log>, partition: Partition) -> Self {
        Self { log, partition, recent: Mutex::default(), shared: tokio::sync::Mutex::default() }
    }

    /// Starts a new follower unless this one stands at `from`.
    async fn read(
        &self,
        follower: &mut Option<Follower>,
        from: Cursor,
        deadline: Instant,
    ) -> Result<Option<Arc<Chunk>>, StoreError> {
        follower.take_if(|follower| follower.cursor() != from);
        let current = match follower {
            Some(current) => current,
            None => follower.insert(Follower::start(&*self.log, self.partition, from).await?),
        };
        let entries = current.entries(deadline.saturating_duration_since(Instant::now())).await;
        let to = current.cursor();
        let entries = entries.inspect_err(|_| *follower = None)?;
        Ok((to != from).then(|| Arc::new(Chunk { from: from.offset, to, entries })))
    }

    async fn read_shared(&self, from: Cursor, deadline: Instant) -> Result<(), StoreError> {
        let Ok(mut shared) = timeout_at(deadline, self.shared.lock()).await else { return Ok(()) };
        let is_foremost = self.recent.lock().lead_from(from.offset);
        if is_foremost && let Some(chunk) = self.read(&mut shared, from, deadline).await? {
            self.recent.lock().push(chunk);
        }
        Ok(())
    }
}

impl Recent {
    /// `false` if the head is already past this offset.
    fn lead_from(&mut self, offset: i64) -> bool {
        if offset > self.head {
            self.chunks.clear();
            self.head = offset;
        }
        offset == self.head
    }

    fn push(&mut self, chunk: Arc<Chunk>) {
        self.head = chunk.to.offset;
        self.chunks.push_back(chunk);
    }

    /// Lets go of what nobody wants, while it is still in the processor's cache.
    fn want(&mut self, subscription: usize, offset: Option<i64>) {
        self.wanted[subscription] = offset;
        let least = self.wanted.iter().flatten().copied().min().unwrap_or(self.head);
        let floor = least.max(self.head - RECORDS_KEPT);
        while self.chunks.pop_front_if(|oldest| oldest.to.offset <= floor).is_some() {}
    }

    /// `None` if the records at this offset are no longer kept.
    fn after(&self, offset: i64) -> Option<Vec<Arc<Chunk>>> {
        let oldest = self.chunks.front().map_or(self.head, |chunk| chunk.from);
        let first = self.chunks.partition_point(|chunk| chunk.to.offset <= offset);
        (oldest <= offset).then(|| self.chunks.range(first..).cloned().collect())
    }
}

/// One projector's use of a feed.
pub struct Subscription {
    feed: Arc<Feed>,
    number: usize,
    /// Only while it is too far behind to share.
    own: Option<Follower>,
}

impl Subscription {
    pub fn new(feed: Arc<Feed>) -> Self {
        let number = {
            let wanted = &mut feed.recent.lock().wanted;
            wanted.push(Some(0));
            wanted.len() - 1
        };
        Self { feed, number, own: None }
    }

    pub fn partition(&self) -> Partition {
        self.feed.partition
    }

    /// Stops reading until the next call of [`Subscription::next`].
    pub fn rest(&mut self) {
        self.own = None;
        let mut recent = self.feed.recent.lock();
        recent.want(self.number, None);
        if recent.wanted.iter().all(Option::is_none)
            && let Ok(mut shared) = self.feed.shared.try_lock()
        {
            *shared = None;
        }
    }

    /// The records that follow `from`, unless none comes before the deadline. Safe to cancel.
    pub async fn next(&mut self, from: Cursor, deadline: Instant) -> Result<Option<Batch>, StoreError> {
        self.feed.recent.lock().want(self.number, Some(from.offset));
        while Instant::now() < deadline {
            let kept = self.feed.recent.lock().after(from.offset);
            let chunks = match kept {
                Some(chunks) => {
                    self.own = None;
                    chunks
                }
                None => Vec::from_iter(self.feed.read(&mut self.own, from, deadline).await?),
            };
            if let Some(to) = chunks.last().map(|chunk| chunk.to) {
                return Ok(Some(Batch { partition: self.feed.partition, from, to, chunks }));
            }
            self.feed.read_shared(from, deadline).await?;
        }
        Ok(None)
    }
}
