//! Reads a delivery's event from the log. Deliveries go out in the log's order, so each read serves several.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use tillroll_commands::webhooks::EventPointer;
use tillroll_events::Partition;
use tillroll_events::log::{Position, Record};
use tillroll_projections::{PublicEvent, public_events};
use tokio::sync::{Mutex, Semaphore};

use crate::StoreError;
use crate::log::Log;

/// The batches cached for each partition: one for new events, and some for retries, which are further back in the log.
const CACHED_BATCHES: usize = 4;
/// Reads are limited because each takes a consumer on Kafka.
const MAX_CONCURRENT_READS: usize = 4;

struct CachedRecord {
    offset: i64,
    bytes: Vec<u8>,
    /// The events are built once, because one record can cause thousands of deliveries.
    events: OnceLock<Vec<PublicEvent>>,
}

type CachedBatch = Arc<[CachedRecord]>;

pub(crate) struct EventBodies {
    log: Arc<dyn Log>,
    /// Each partition's cached batches, most recently used first.
    reads: Vec<Mutex<VecDeque<CachedBatch>>>,
    readers: Semaphore,
}

impl EventBodies {
    pub(crate) fn new(log: Arc<dyn Log>) -> Self {
        let reads = (0..log.partitions()).map(|_| Mutex::default()).collect();
        Self { log, reads, readers: Semaphore::new(MAX_CONCURRENT_READS) }
    }

    /// Returns the event's JSON, or `None` if the record yields no such event.
    pub(crate) async fn read(&self, pointer: &EventPointer) -> Result<Option<Arc<str>>, StoreError> {
        let read = self.batch_containing(pointer.partition, pointer.offset).await?;
        let Some(record) = read.iter().find(|record| record.offset == pointer.offset) else {
            return Ok(None);
        };
        let events = record.events.get_or_init(|| events_of(pointer.partition, &record.bytes));
        let event = events.iter().find(|event| event.id() == pointer.event_id);
        Ok(event.map(|event| serde_json::to_string(event).expect("events have only string keys").into()))
    }

    /// The lock is held while the log is read, so that deliveries that start together share one read.
    async fn batch_containing(&self, partition: Partition, offset: i64) -> Result<CachedBatch, StoreError> {
        let mut reads = self.reads[usize::from(partition)].lock().await;
        let kept = reads.iter().position(|read| read.iter().any(|record| record.offset == offset));
        let read = match kept.and_then(|index| reads.remove(index)) {
            Some(read) => read,
            None => {
                let _permit = self.readers.acquire().await;
                let records = self.log.look_up(partition, offset).await?.into_iter();
                records
                    .map(|(offset, bytes)| CachedRecord { offset, bytes, events: OnceLock::new() })
                    .collect()
            }
        };
        reads.push_front(read.clone());
        reads.truncate(CACHED_BATCHES);
        Ok(read)
    }
}

fn events_of(partition: Partition, bytes: &[u8]) -> Vec<PublicEvent> {
    match serde_json::from_slice(bytes) {
        Ok(Record::Data(entry)) => public_events(Position { partition, seq: entry.seq }, &entry),
        _ => Vec::new(),
    }
}
