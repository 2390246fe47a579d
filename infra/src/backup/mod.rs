//! Backs the whole log up to one file, and restores it.
//!
//! A restored log has the same records at the same offsets, because the log holds cursors into itself. Only its id is
//! new, so that nothing derived from the old log can be mistaken for the new one's.

mod cut;
mod file;
mod restore;

use std::fmt;
use std::path::{Path, PathBuf};

use tillroll_events::log::{Cursor, Identity, Record};
use tillroll_events::{Partition, Timestamp};

use self::cut::Cut;
use self::file::Writer;
pub use self::restore::Backup;
use crate::log::{self, Follower, Log};
use crate::{Progress, Storage, StoreError, now};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("{} {error}", path.display())]
    File { path: PathBuf, error: FileError },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What is wrong with a file, worded to follow its name.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot be used: {0}")]
    Io(#[from] std::io::Error),
    #[error("is not a Tillroll backup")]
    NotABackup,
    #[error("exists and is not a Tillroll backup, so it is not replaced")]
    WouldOverwrite,
    #[error("was made by a later release; upgrade Tillroll")]
    FromLaterRelease,
    #[error("holds a record that cannot be read ({0}); if it was made by a later release, upgrade Tillroll")]
    UnknownRecord(serde_json::Error),
    #[error("is cut short")]
    Truncated,
    #[error("is damaged or was altered: {0}")]
    Altered(String),
}

impl FileError {
    fn in_file(self, path: &Path) -> BackupError {
        BackupError::File { path: path.into(), error: self }
    }
}

/// What a backup holds.
pub struct Contents {
    log: Identity,
    taken_at: Timestamp,
    entries: u64,
}

impl fmt::Display for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { log: Identity { partitions, currency, .. }, taken_at, entries } = self;
        write!(formatter, "{entries} entries as of {taken_at} ({partitions} partitions, {currency})")
    }
}

/// Copies everything that was acknowledged before the call. A server may be writing meanwhile. The file appears only
/// once it is complete.
pub async fn back_up(storage: &Storage, path: &Path, progress: &Progress) -> Result<Contents, BackupError> {
    let (log, taken_at) = (&*log::open(storage).await?, now());
    let identity = log::identity(log).await?;
    let identity =
        identity.ok_or_else(|| StoreError::Unfit("the log is empty, so there is no shop to copy".into()))?;
    let file = Writer::create(path, identity, taken_at).map_err(|error| error.in_file(path))?;
    let cursors = vec![Cursor::default(); log.partitions().into()];
    let mut copy = BackupJob { log, path, file, cut: Cut::default(), cursors, progress };

    let ends = log::ends(log).await?;
    progress.expect(ends.iter().sum::<i64>() as u64);
    for (partition, end) in (0..).zip(ends) {
        copy.extend(partition, end, |_| true).await?;
    }
    while let Some(partition) = copy.cut.first_incomplete() {
        let is_short = |cut: &Cut| cut.shortfall(partition).is_some();
        copy.extend(partition, log.end(partition).await?, is_short).await?;
        if let Some(damage) = copy.cut.shortfall(partition) {
            return Err(StoreError::Damaged { partition, damage }.into());
        }
    }

    copy.file.finish(path).map_err(|error| error.in_file(path))?;
    Ok(Contents { log: identity, taken_at, entries: copy.cursors.iter().map(|cursor| cursor.seq).sum() })
}

struct BackupJob<'a> {
    log: &'a dyn Log,
    path: &'a Path,
    file: Writer,
    cut: Cut,
    cursors: Vec<Cursor>,
    progress: &'a Progress,
}

impl BackupJob<'_> {
    /// Copies a partition's next records, up to `end` and while the cut `wants_more`.
    async fn extend(
        &mut self,
        partition: Partition,
        end: i64,
        wants_more: impl Fn(&Cut) -> bool,
    ) -> Result<(), BackupError> {
        let cursor = &mut self.cursors[usize::from(partition)];
        let mut follower = Follower::start(self.log, partition, *cursor).await?;
        while wants_more(&self.cut)
            && let Some((bytes, record)) = follower.stored_before(end).await?
        {
            if let Some(Record::Data(entry)) = &record {
                self.cut.add(partition, entry);
            }
            self.file.write(partition, record.map(|_| bytes)).map_err(|error| error.in_file(self.path))?;
            self.progress.advance(1);
        }
        *cursor = follower.cursor();
        Ok(())
    }
}
