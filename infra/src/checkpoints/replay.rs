//! Rebuilds a partition's state from its last checkpoint and the log entries after it.

use std::io::{self, BufReader, BufWriter};
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use tillroll_commands::PartitionState;
use tillroll_commands::runtime::UnreadableCheckpoint;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Damage, Record};

use super::pace::{Pace, Paced};
use super::store::{Checkpoint, CheckpointVersion};
use super::{Checkpoints, rows, with_timeout};
use crate::StoreError;
use crate::log::Follower;

/// A long replay saves a checkpoint whenever it has evicted this many records, so its memory stays bounded.
const MAX_EVICTED: usize = 50_000;
/// Small enough to be compressed within one spell of a paced replay.
const BUFFER_BYTES: usize = 16 << 10;
/// Bounds the wait for a store that stops answering while a checkpoint is loaded or saved.
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(2);

pub(crate) struct Replay<'a> {
    checkpoints: &'a Checkpoints,
    partition: Partition,
    /// The stored checkpoint that `save` may replace. `None` if the store is unreachable or holds a newer one.
    base: Option<CheckpointVersion>,
    follower: Follower,
    state: Box<PartitionState>,
    pace: Pace,
}

impl<'a> Replay<'a> {
    /// Replays for a take-over. If no checkpoint can be read, the replay starts at the beginning of the log.
    pub(crate) async fn start(
        checkpoints: &'a Checkpoints,
        partition: Partition,
    ) -> Result<Self, StoreError> {
        let (base, state) = match load(checkpoints, partition).await {
            Ok((version, state)) => (Some(version), state),
            Err(error) if error.is_transient() => {
                tracing::warn!(partition, %error, "replaying without a checkpoint");
                (None, Vec::new())
            }
            Err(error) => return Err(error),
        };
        Self::from_checkpoint(checkpoints, partition, base, state, Pace::Full).await
    }

    /// Replays for the checkpointer. Fails if the store is unreachable, since the result could not be saved.
    pub(crate) async fn resume(
        checkpoints: &'a Checkpoints,
        partition: Partition,
    ) -> Result<Self, StoreError> {
        let (base, state) = load(checkpoints, partition).await?;
        Self::from_checkpoint(checkpoints, partition, Some(base), state, Pace::half()).await
    }

    async fn from_checkpoint(
        checkpoints: &'a Checkpoints,
        partition: Partition,
        base: Option<CheckpointVersion>,
        state: Vec<u8>,
        pace: Pace,
    ) -> Result<Self, StoreError> {
        let restored = run_blocking(partition, move || (!state.is_empty()).then(|| decompress(&state, pace)))
            .await?
            .transpose();
        let restored = restored.unwrap_or_else(|error| {
            tracing::warn!(partition, %error, "the checkpoint cannot be used; replaying the log");
            None
        });
        let (cursor, state) = restored.unwrap_or_else(|| {
            (Cursor::default(), Box::new(PartitionState::new(checkpoints.identity.partitions)))
        });
        let end = checkpoints.log.end(partition).await?;
        if end < cursor.offset {
            return Err(StoreError::Damaged {
                partition,
                damage: Damage::ShorterThanBefore { end, was: cursor.offset },
            });
        }
        let follower = Follower::start(&*checkpoints.log, partition, cursor).await?;
        Self { checkpoints, partition, base, follower, state, pace }.read_to(end).await
    }

    pub(crate) fn cursor(&self) -> Cursor {
        self.follower.cursor()
    }

    pub(crate) fn state(&self) -> &PartitionState {
        &self.state
    }

    pub(crate) fn into_state(self) -> PartitionState {
        *self.state
    }

    pub(crate) async fn catch_up(self) -> Result<Self, StoreError> {
        let end = self.checkpoints.log.end(self.partition).await?;
        self.read_to(end).await
    }

    pub(crate) async fn read_to(mut self, end: i64) -> Result<Self, StoreError> {
        while self.follower.wait_before(end).await? {
            let (mut follower, mut state, mut pace) = (self.follower, self.state, self.pace);
            let apply_batch = move || {
                while let Some(record) = follower.take_counting_record(end)? {
                    if let Record::Data(entry) = record {
                        state.apply(&entry);
                    }
                    pace.rest();
                }
                Ok::<_, StoreError>((follower, state))
            };
            (self.follower, self.state) = run_blocking(self.partition, apply_batch).await??;
            if self.state.evicted() >= MAX_EVICTED {
                self = self.save().await?;
            }
        }
        Ok(self)
    }

    /// Saves the state as a checkpoint. A failure to store it only makes a later replay longer, so is not an error.
    pub(crate) async fn save(mut self) -> Result<Self, StoreError> {
        let Some(replaces) = self.base.take() else {
            // Evicted records are dropped even though they cannot be stored. That is safe, because an owner does not
            // trust the archive until its watermark covers them.
            self.state.take_evicted(self.follower.cursor().seq);
            return Ok(self);
        };
        let (partition, cursor, mut state) = (self.partition, self.follower.cursor(), self.state);
        let version = CheckpointVersion { log_id: replaces.log_id.clone(), watermark: cursor.seq as i64 };
        let (watermark, mut pace) = (version.watermark, self.pace);
        let make = move || {
            let records =
                state.take_evicted(cursor.seq).iter().inspect(|_| pace.rest()).map(rows::write).unzip();
            let compressed = compress(&state, cursor, pace).expect("a vector takes any bytes");
            (state, Checkpoint { partition, replaces, watermark, state: compressed, records })
        };
        let checkpoint;
        (self.state, checkpoint) = run_blocking(partition, make).await?;
        let store = &*self.checkpoints.store;
        match with_timeout(TRANSFER_TIMEOUT, store, store.save(checkpoint)).await {
            Ok(is_saved) => self.base = is_saved.then_some(version),
            Err(error) => tracing::warn!(partition, %error, "cannot store a checkpoint"),
        }
        Ok(self)
    }
}

async fn load(
    checkpoints: &Checkpoints,
    partition: Partition,
) -> Result<(CheckpointVersion, Vec<u8>), StoreError> {
    checkpoints.watermarks().await?;
    let store = &*checkpoints.store;
    let (version, state) = with_timeout(TRANSFER_TIMEOUT, store, store.load(partition)).await?;
    checkpoints.check_log_id(&version).map(|_| (version, state))
}

fn compress(state: &PartitionState, cursor: Cursor, pace: Pace) -> io::Result<Vec<u8>> {
    let mut encoder =
        BufWriter::with_capacity(BUFFER_BYTES, Paced(GzEncoder::new(Vec::new(), Compression::fast()), pace));
    state.write_checkpoint(cursor, &mut encoder)?;
    encoder.into_inner()?.0.finish()
}

pub(super) fn decompress(
    state: &[u8],
    pace: Pace,
) -> Result<(Cursor, Box<PartitionState>), UnreadableCheckpoint> {
    let mut decoder = BufReader::with_capacity(BUFFER_BYTES, Paced(GzDecoder::new(state), pace));
    let (cursor, state) = PartitionState::read_checkpoint(&mut decoder)?;
    // Read to the end, where gzip's checksum is verified.
    io::copy(&mut decoder, &mut io::sink())
        .map_err(|error| UnreadableCheckpoint::Damaged(error.to_string()))?;
    Ok((cursor, Box::new(state)))
}

/// Runs slow work off the threads that serve requests.
async fn run_blocking<T: Send + 'static>(
    partition: Partition,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, StoreError> {
    let unreadable = |panic| StoreError::Unfit(format!("partition {partition} cannot be replayed: {panic}"));
    tokio::task::spawn_blocking(work).await.map_err(unreadable)
}
