//! The log: partitions of records that can only be appended to, on Kafka or in SQLite.

mod brokers;
mod kafka;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Identity, Record};

pub use self::brokers::Brokers;
use self::kafka::KafkaLog;
use self::sqlite::SqliteLog;
use crate::{Storage, StoreError};

/// A record's key and bytes, ready to append.
pub type Outgoing = (String, Vec<u8>);

/// A record's offset and bytes, as they were read.
pub type Stored = (i64, Vec<u8>);

#[async_trait]
pub trait Log: Send + Sync {
    fn partitions(&self) -> u16;

    /// The offset that the next record would get. Right after a fault it may be too low.
    async fn end(&self, partition: Partition) -> Result<i64, StoreError>;

    async fn reader(&self, partition: Partition, offset: i64) -> Result<Box<dyn Reader>, StoreError>;

    /// Returns once the records are durable, with the offset of each. After an error, any may have landed.
    async fn append(&self, partition: Partition, records: Vec<Outgoing>) -> Result<Vec<i64>, StoreError>;
}

#[async_trait]
pub trait Reader: Send {
    /// The next records, or none if `wait` passes first.
    async fn next(&mut self, wait: Duration) -> Result<Vec<Stored>, StoreError>;
}

/// How a log is made if it does not exist.
#[derive(Debug, Clone, Copy)]
pub struct NewLog {
    pub partitions: u16,
    /// Whether a broker syncs every append to disk. SQLite always does.
    pub sync: bool,
}

/// Opens the log in order to write to it, creating it if need be.
pub async fn open_or_create(storage: &Storage, new: NewLog) -> Result<Arc<dyn Log>, StoreError> {
    connect(storage, Some(new)).await
}

/// Opens a log that exists, beside whatever server is writing to it.
pub async fn open(storage: &Storage) -> Result<Arc<dyn Log>, StoreError> {
    connect(storage, None).await
}

async fn connect(storage: &Storage, new: Option<NewLog>) -> Result<Arc<dyn Log>, StoreError> {
    Ok(match storage {
        Storage::Embedded { data_dir } => Arc::new(SqliteLog::open(data_dir, new)?),
        Storage::Cluster { kafka, namespace, .. } => {
            Arc::new(KafkaLog::open(kafka, namespace.topic("tillroll.log"), new).await?)
        }
    })
}

/// What the first claim on the first partition says of the log, unless nobody has made one yet.
pub async fn identity(log: &dyn Log) -> Result<Option<Identity>, StoreError> {
    let end = log.end(0).await?;
    let mut follower = Follower::start(log, 0, Cursor::default()).await?;
    while let Some(records) = follower.records_before(end).await? {
        if let Some(Record::Claim(claim)) = records.first() {
            return Ok(Some(claim.log));
        }
    }
    Ok(None)
}

/// Reads one partition from a cursor on, and yields only the records that count.
pub struct Follower {
    partition: Partition,
    cursor: Cursor,
    reader: Box<dyn Reader>,
    unread: std::vec::IntoIter<Stored>,
}

impl Follower {
    /// How long a record that is known to exist may take to arrive.
    const PATIENCE: Duration = Duration::from_secs(30);

    pub async fn start(log: &dyn Log, partition: Partition, cursor: Cursor) -> Result<Self, StoreError> {
        let reader = log.reader(partition, cursor.offset).await?;
        Ok(Self { partition, cursor, reader, unread: Vec::new().into_iter() })
    }

    /// Stands just past everything that has been returned. After an error, start a new follower.
    pub fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// The next batch, which is empty if `wait` passes first or if it held no entry that counts.
    pub async fn entries(&mut self, wait: Duration) -> Result<Vec<Entry>, StoreError> {
        self.fill(wait).await?;
        self.judge(i64::MAX).map(only_entries)
    }

    /// The next batch below `end`, an offset that the partition is known to have reached; `None` once there.
    pub async fn entries_before(&mut self, end: i64) -> Result<Option<Vec<Entry>>, StoreError> {
        Ok(self.records_before(end).await?.map(only_entries))
    }

    /// Like [`Follower::entries_before`], with the claims as well.
    pub async fn records_before(&mut self, end: i64) -> Result<Option<Vec<Record>>, StoreError> {
        if self.cursor.offset >= end {
            return Ok(None);
        }
        self.fill(Self::PATIENCE).await?;
        if self.unread.len() == 0 {
            let cause = format!("offset {} did not arrive within {:?}", self.cursor.offset, Self::PATIENCE);
            let address = format!("partition {}", self.partition);
            return Err(StoreError::Unavailable { service: "the log", address, cause });
        }
        self.judge(end).map(Some)
    }

    async fn fill(&mut self, wait: Duration) -> Result<(), StoreError> {
        if self.unread.len() == 0 {
            self.unread = self.reader.next(wait).await?.into_iter();
        }
        Ok(())
    }

    fn judge(&mut self, end: i64) -> Result<Vec<Record>, StoreError> {
        let mut records = Vec::with_capacity(self.unread.len());
        while self.cursor.offset < end
            && let Some((offset, bytes)) = self.unread.next()
        {
            let counted = self.cursor.read(offset, &bytes);
            records
                .extend(counted.map_err(|damage| StoreError::Damaged { partition: self.partition, damage })?);
        }
        Ok(records)
    }
}

fn only_entries(records: Vec<Record>) -> Vec<Entry> {
    let entry = |record| match record {
        Record::Data(entry) => Some(entry),
        Record::Claim(_) => None,
    };
    records.into_iter().filter_map(entry).collect()
}
