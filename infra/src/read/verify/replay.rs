//! Reads a cut of the log into the audit.

use std::collections::VecDeque;

use tillroll_events::log::{Cursor, Entry};
use tillroll_events::{Partition, Timestamp};
use tillroll_projections::Audit;

use crate::log::{Follower, Log};
use crate::{Progress, StoreError};

/// Audits the entries before `ends`, showing each batch of them to `visit`, and then as few more as make
/// the cut hold every cause that it cites.
pub async fn replay(
    log: &dyn Log,
    ends: &[i64],
    progress: &Progress,
    mut visit: impl FnMut(Partition, &[Entry], &mut Audit) -> Result<(), StoreError>,
) -> Result<Audit, StoreError> {
    progress.begin("replaying the log", ends.iter().sum::<i64>().unsigned_abs());
    let (mut audit, mut tails) = (Audit::new(log.partitions()), Vec::new());
    for (partition, &end) in (0..).zip(ends) {
        let follower = Follower::start(log, partition, Cursor::default()).await?;
        tails.push(Tail {
            partition,
            end,
            follower,
            audited: 0,
            at: Timestamp::MIN,
            unaudited: VecDeque::new(),
        });
    }
    // Side by side in time, or the audit would hold a partition's every message until it met the receiver's.
    while let Some(tail) = tails.iter_mut().filter(|tail| tail.offset() < tail.end).min_by_key(|tail| tail.at)
    {
        let from = tail.offset();
        let entries = tail.follower.entries_before(tail.end).await?.unwrap_or_default();
        entries.iter().for_each(|entry| tail.audit(entry, &mut audit));
        visit(tail.partition, &entries, &mut audit)?;
        progress.advance(tail.offset().abs_diff(from));
    }
    while let Some(place) = tails.iter().position(|tail| tail.audited < audit.cited(tail.partition)) {
        match tails[place].next_beyond(log).await? {
            Some(entry) => tails[place].audit(&entry, &mut audit),
            // The audit names the citation that leads nowhere.
            None => drop(tails.swap_remove(place)),
        }
    }
    Ok(audit)
}

/// What is left of a partition.
struct Tail {
    partition: Partition,
    end: i64,
    follower: Follower,
    /// The number and the time of the last entry audited.
    audited: u64,
    at: Timestamp,
    /// Read from beyond the end.
    unaudited: VecDeque<Entry>,
}

impl Tail {
    fn offset(&self) -> i64 {
        self.follower.cursor().offset
    }

    fn audit(&mut self, entry: &Entry, audit: &mut Audit) {
        audit.record(self.partition, entry);
        (self.audited, self.at) = (entry.seq, entry.at);
    }

    async fn next_beyond(&mut self, log: &dyn Log) -> Result<Option<Entry>, StoreError> {
        while self.unaudited.is_empty()
            && let Some(entries) = self.follower.entries_before(log.end(self.partition).await?).await?
        {
            self.unaudited = entries.into();
        }
        Ok(self.unaudited.pop_front())
    }
}
