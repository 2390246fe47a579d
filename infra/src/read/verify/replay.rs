//! Feeds a consistent cut of the log to the audit.

use std::collections::VecDeque;

use tillroll_events::log::{Cursor, Entry};
use tillroll_events::{Partition, Timestamp};
use tillroll_projections::Audit;

use crate::log::{Follower, Log};
use crate::{Progress, StoreError};

/// Audits the entries before `ends`, passing each batch to `visit`. Then audits just enough further entries to include
/// every entry that is cited.
pub async fn replay(
    log: &dyn Log,
    ends: &[i64],
    progress: &Progress,
    mut visit: impl FnMut(Partition, &[Entry], &mut Audit) -> Result<(), StoreError>,
) -> Result<Audit, StoreError> {
    progress.begin("replaying the log", ends.iter().sum::<i64>().unsigned_abs());
    let (mut audit, mut readers) = (Audit::new(log.partitions()), Vec::new());
    for (partition, &end) in (0..).zip(ends) {
        let follower = Follower::start(log, partition, Cursor::default()).await?;
        readers.push(PartitionReader {
            partition,
            end,
            follower,
            audited: 0,
            at: Timestamp::MIN,
            unaudited: VecDeque::new(),
        });
    }
    // Partitions are interleaved by time, or the audit would hold all of a partition's messages until it reached their
    // receiver.
    while let Some(reader) =
        readers.iter_mut().filter(|reader| reader.offset() < reader.end).min_by_key(|reader| reader.at)
    {
        let from = reader.offset();
        let entries = reader.follower.entries_before(reader.end).await?.unwrap_or_default();
        entries.iter().for_each(|entry| reader.audit(entry, &mut audit));
        visit(reader.partition, &entries, &mut audit)?;
        progress.advance(reader.offset().abs_diff(from));
    }
    while let Some(index) = readers.iter().position(|reader| reader.audited < audit.cited(reader.partition)) {
        match readers[index].next_beyond(log).await? {
            Some(entry) => readers[index].audit(&entry, &mut audit),
            // The audit reports the citation of an entry that does not exist.
            None => drop(readers.swap_remove(index)),
        }
    }
    Ok(audit)
}

/// The audit's progress through one partition.
struct PartitionReader {
    partition: Partition,
    end: i64,
    follower: Follower,
    /// The sequence number of the last entry audited, which was written `at`.
    audited: u64,
    at: Timestamp,
    /// Entries read from beyond `end`, and not yet audited.
    unaudited: VecDeque<Entry>,
}

impl PartitionReader {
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
