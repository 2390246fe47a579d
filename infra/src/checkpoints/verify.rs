//! Compares the checkpoints and the archive with a replay of the whole log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use tillroll_commands::PartitionState;
use tillroll_commands::runtime::owner::{Archived, RowKey};
use tillroll_events::Partition;
use tillroll_events::log::Cursor;

use super::pace::Pace;
use super::replay::decompress;
use super::{Checkpoints, UncheckedStore, rows};
use crate::log::{self, Follower, Log};
use crate::{Progress, Storage, StoreError};

const IDS_PER_FETCH: usize = 1_000;
const FAULTS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Comparison {
    checkpoints: usize,
    archived: usize,
    faults: Vec<String>,
    remedy: String,
}

impl Comparison {
    pub fn passed(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { checkpoints, archived, faults, remedy } = self;
        faults.iter().take(FAULTS_SHOWN).try_for_each(|fault| writeln!(formatter, "FAULT   {fault}"))?;
        write!(formatter, "state   checkpoints {checkpoints}, archived {archived}, ")?;
        match faults.len() {
            0 => write!(formatter, "as the log has them"),
            count => write!(formatter, "faults {count}; {remedy} to have them remade"),
        }
    }
}

/// Safe to run while a server is running.
pub async fn verify(
    storage: &Storage,
    log: Arc<dyn Log>,
    progress: &Progress,
) -> Result<Comparison, StoreError> {
    let unchecked = UncheckedStore::open(storage)?;
    let mut comparison = Comparison { remedy: unchecked.0.how_to_delete_all(), ..Comparison::default() };
    let versions = unchecked.0.versions().await?;
    if versions.iter().all(|version| version.watermark == 0) {
        return Ok(comparison);
    }
    let Some(identity) = log::identity(&*log).await? else { return Ok(comparison) };
    let checkpoints = unchecked.attach(log, identity);
    for (partition, version) in (0..).zip(versions) {
        if checkpoints.check_log_id(&version)? > 0 {
            compare(&checkpoints, partition, &mut comparison, progress).await?;
        }
    }
    Ok(comparison)
}

async fn compare(
    checkpoints: &Checkpoints,
    partition: Partition,
    comparison: &mut Comparison,
    progress: &Progress,
) -> Result<(), StoreError> {
    let (cursor, stored) = match decompress(&checkpoints.store.load(partition).await?.1, Pace::Full) {
        Ok((cursor, state)) => (cursor, ByteCounts::of(&state, cursor)),
        Err(error) => {
            // This is not a fault: owners replay the log instead, and the next checkpoint replaces this one.
            tracing::warn!(partition, %error, "the checkpoint cannot be used");
            return Ok(());
        }
    };
    progress.expect(cursor.offset as u64);
    let mut follower = Follower::start(&*checkpoints.log, partition, Cursor::default()).await?;
    let (mut state, mut evicted) = (PartitionState::new(checkpoints.identity.partitions), BTreeMap::new());
    while let Some(entries) = follower.entries_before(cursor.offset).await? {
        entries.iter().for_each(|entry| state.apply(entry));
        evicted.extend(state.take_evicted(u64::MAX).iter().map(|row| (row.key(), checksum(row))));
        progress.advance(entries.len() as u64);
    }
    comparison.checkpoints += 1;
    comparison.archived += evicted.keys().filter(|(_, seq)| *seq == 0).count();
    if ByteCounts::of(&state, follower.cursor()) != stored {
        comparison.faults.push(format!("the checkpoint of partition {partition} is not what a replay gives"));
    }

    // A record may have been changed and archived again since that checkpoint.
    let mut differing = differing(checkpoints, partition, &evicted, cursor.seq).await?;
    let end = checkpoints.log.end(partition).await?;
    while !differing.is_empty()
        && let Some(entries) = follower.entries_before(end).await?
    {
        entries.iter().for_each(|entry| state.apply(entry));
        for row in state.take_evicted(u64::MAX) {
            if differing.get(&row.key()) == Some(&Some(checksum(&row))) {
                differing.remove(&row.key());
            }
        }
    }
    let describe = |(key, found): (RowKey, Option<u32>)| match found {
        Some(_) => format!("{} is otherwise in the archive than in the log", rows::name(key)),
        None => format!("{} is missing from the archive", rows::name(key)),
    };
    comparison.faults.extend(differing.into_iter().map(describe));
    Ok(())
}

/// Returns the keys whose rows are not as expected, each with the checksum of the stored row, if any.
async fn differing(
    checkpoints: &Checkpoints,
    partition: Partition,
    expected: &BTreeMap<RowKey, u32>,
    watermark: u64,
) -> Result<BTreeMap<RowKey, Option<u32>>, StoreError> {
    let mut differing = BTreeMap::new();
    let ids: Vec<_> = expected.keys().filter(|(_, seq)| *seq == 0).map(|(id, _)| *id).collect();
    for ids in ids.chunks(IDS_PER_FETCH) {
        let fetched = checkpoints.fetch_without_timeout(partition, ids).await?;
        if fetched.watermark < watermark {
            return Err(StoreError::Unfit("the archive is being remade; verify again afterwards".into()));
        }
        let by_then = fetched.rows.iter().filter(|row| row.key().1 <= watermark);
        let found: BTreeMap<_, _> = by_then.map(|row| (row.key(), checksum(row))).collect();
        let wanted = expected.range((ids[0], 0)..=(ids[ids.len() - 1], u64::MAX)).map(|(key, _)| key);
        let wrong = wanted.chain(found.keys()).filter(|key| found.get(key) != expected.get(key));
        differing.extend(wrong.map(|key| (*key, found.get(key).copied())));
    }
    Ok(differing)
}

fn checksum(row: &Archived) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(rows::write(row).1.as_bytes());
    crc.sum()
}

/// How often each byte occurs in a checkpoint. Equal states write their hash maps in different orders, so the bytes
/// themselves cannot be compared.
#[derive(PartialEq)]
struct ByteCounts([u64; 256]);

impl ByteCounts {
    fn of(state: &PartitionState, cursor: Cursor) -> Self {
        let mut counts = Self([0; 256]);
        state.write_checkpoint(cursor, &mut counts).expect("counting cannot fail");
        counts
    }
}

impl io::Write for ByteCounts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.iter().for_each(|byte| self.0[usize::from(*byte)] += 1);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
