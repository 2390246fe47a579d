//! A partition's state, from its last checkpoint and the entries after it.

use std::io::{self, BufReader, BufWriter};
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use tillroll_commands::PartitionState;
use tillroll_commands::runtime::UnreadableCheckpoint;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Damage, Record};

use super::store::{Checkpoint, Mark};
use super::{Checkpoints, rows, within};
use crate::StoreError;
use crate::log::Follower;

/// A long replay stops to save when it has evicted this many, so that it never holds its whole history.
const MAX_EVICTED: usize = 50_000;
const BUFFER_BYTES: usize = 64 << 10;
/// For a store that stops answering in the middle of a checkpoint.
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(2);

pub(crate) struct Replay<'a> {
    checkpoints: &'a Checkpoints,
    partition: Partition,
    /// The stored checkpoint that this may replace. None if the store is out of reach or has moved on.
    base: Option<Mark>,
    follower: Follower,
    state: Box<PartitionState>,
}

impl<'a> Replay<'a> {
    /// Without a checkpoint that can be read, it starts at the log's beginning.
    pub(crate) async fn start(
        checkpoints: &'a Checkpoints,
        partition: Partition,
    ) -> Result<Self, StoreError> {
        let (base, state) = match load(checkpoints, partition).await {
            Ok((mark, state)) => (Some(mark), state),
            Err(error) if error.is_passing() => {
                tracing::warn!(partition, %error, "replaying without a checkpoint");
                (None, Vec::new())
            }
            Err(error) => return Err(error),
        };
        Self::from_checkpoint(checkpoints, partition, base, state).await
    }

    /// For making a checkpoint, which is not worth a replay that could not be stored.
    pub(crate) async fn resume(
        checkpoints: &'a Checkpoints,
        partition: Partition,
    ) -> Result<Self, StoreError> {
        let (base, state) = load(checkpoints, partition).await?;
        Self::from_checkpoint(checkpoints, partition, Some(base), state).await
    }

    async fn from_checkpoint(
        checkpoints: &'a Checkpoints,
        partition: Partition,
        base: Option<Mark>,
        state: Vec<u8>,
    ) -> Result<Self, StoreError> {
        let restored =
            apart(partition, move || (!state.is_empty()).then(|| unpack(&state))).await?.transpose();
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
        Self { checkpoints, partition, base, follower, state }.read_to(end).await
    }

    pub(crate) fn cursor(&self) -> Cursor {
        self.follower.cursor()
    }

    pub(crate) fn state(&self) -> &PartitionState {
        &self.state
    }

    pub(crate) fn into_shop(self) -> PartitionState {
        *self.state
    }

    pub(crate) async fn catch_up(self) -> Result<Self, StoreError> {
        let end = self.checkpoints.log.end(self.partition).await?;
        self.read_to(end).await
    }

    pub(crate) async fn read_to(mut self, end: i64) -> Result<Self, StoreError> {
        while self.follower.wait_before(end).await? {
            let (mut follower, mut state) = (self.follower, self.state);
            let apply_batch = move || {
                for record in follower.judge(end)? {
                    if let Record::Data(entry) = record {
                        state.apply(&entry);
                    }
                }
                Ok::<_, StoreError>((follower, state))
            };
            (self.follower, self.state) = apart(self.partition, apply_batch).await??;
            if self.state.evicted() >= MAX_EVICTED {
                self = self.save().await?;
            }
        }
        Ok(self)
    }

    /// A checkpoint that cannot be stored costs only time, so that is no error.
    pub(crate) async fn save(mut self) -> Result<Self, StoreError> {
        let Some(replaces) = self.base.take() else {
            // What cannot be stored is let go all the same. The watermark keeps its loss from being believed.
            self.state.take_evicted(self.follower.cursor().seq);
            return Ok(self);
        };
        let (partition, cursor, mut state) = (self.partition, self.follower.cursor(), self.state);
        let mark = Mark { log_id: replaces.log_id.clone(), watermark: cursor.seq as i64 };
        let watermark = mark.watermark;
        let make = move || {
            let records = state.take_evicted(cursor.seq).iter().map(rows::write).unzip();
            let packed = pack(&state, cursor).expect("a vector takes any bytes");
            (state, Checkpoint { partition, replaces, watermark, state: packed, records })
        };
        let checkpoint;
        (self.state, checkpoint) = apart(partition, make).await?;
        let store = &*self.checkpoints.store;
        match within(TRANSFER_TIMEOUT, store, store.save(checkpoint)).await {
            Ok(is_saved) => self.base = is_saved.then_some(mark),
            Err(error) => tracing::warn!(partition, %error, "cannot store a checkpoint"),
        }
        Ok(self)
    }
}

async fn load(checkpoints: &Checkpoints, partition: Partition) -> Result<(Mark, Vec<u8>), StoreError> {
    checkpoints.watermarks().await?;
    let store = &*checkpoints.store;
    let (mark, state) = within(TRANSFER_TIMEOUT, store, store.load(partition)).await?;
    checkpoints.vet(&mark).map(|_| (mark, state))
}

fn pack(state: &PartitionState, cursor: Cursor) -> io::Result<Vec<u8>> {
    let mut packer = BufWriter::with_capacity(BUFFER_BYTES, GzEncoder::new(Vec::new(), Compression::fast()));
    state.write_checkpoint(cursor, &mut packer)?;
    packer.into_inner()?.finish()
}

pub(super) fn unpack(state: &[u8]) -> Result<(Cursor, Box<PartitionState>), UnreadableCheckpoint> {
    let mut unpacker = BufReader::with_capacity(BUFFER_BYTES, GzDecoder::new(state));
    let (cursor, state) = PartitionState::read_checkpoint(&mut unpacker)?;
    // The checksum comes last.
    io::copy(&mut unpacker, &mut io::sink())
        .map_err(|error| UnreadableCheckpoint::Damaged(error.to_string()))?;
    Ok((cursor, Box::new(state)))
}

/// Does long work away from the threads that serve requests.
async fn apart<T: Send + 'static>(
    partition: Partition,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, StoreError> {
    let unreadable = |panic| StoreError::Unfit(format!("partition {partition} cannot be replayed: {panic}"));
    tokio::task::spawn_blocking(work).await.map_err(unreadable)
}
