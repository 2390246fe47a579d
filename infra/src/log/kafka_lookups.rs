//! Reads single records of the Kafka log. A new consumer costs threads and connections, so a few are kept.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use tillroll_events::Partition;

use super::brokers::REQUEST_TIMEOUT;
use super::{BYTES_PER_LOOK_UP, Brokers, Stored};

pub(super) struct Lookups {
    brokers: Brokers,
    topic: String,
    /// The pool grows to the highest number of concurrent look-ups.
    idle: Mutex<Vec<BaseConsumer>>,
}

impl Lookups {
    pub(super) fn new(brokers: &Brokers, topic: &str) -> Self {
        Self { brokers: brokers.clone(), topic: topic.into(), idle: Mutex::default() }
    }

    /// This call blocks. A consumer that fails is not returned to the pool.
    pub(super) fn read(&self, partition: Partition, offset: i64) -> KafkaResult<Vec<Stored>> {
        let idle = self.idle.lock().pop();
        let consumer = idle.map_or_else(|| self.new_consumer(), Ok)?;
        // Discard reports of connections that were lost while the consumer was idle.
        while consumer.poll(Duration::ZERO).is_some() {}
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_offset(&self.topic, partition.into(), Offset::Offset(offset))?;
        consumer.assign(&assignment)?;
        let records = receive(&consumer, partition, offset)?;
        consumer.unassign()?;
        self.idle.lock().push(consumer);
        Ok(records)
    }

    fn new_consumer(&self) -> KafkaResult<BaseConsumer> {
        self.brokers
            .consumer(&self.topic)
            .set("fetch.min.bytes", "1")
            // A fetch that waits at the partition's end holds up the next look-up.
            .set("fetch.wait.max.ms", "1")
            .set("queued.min.messages", "1")
            // The broker sends the first batch whole, however large it is.
            .set("max.partition.fetch.bytes", (BYTES_PER_LOOK_UP / 2).to_string())
            .create()
    }
}

/// Waits for the record at `first`, and takes those that came with it.
fn receive(consumer: &BaseConsumer, partition: Partition, first: i64) -> KafkaResult<Vec<Stored>> {
    let (deadline, mut records, mut bytes) = (Instant::now() + REQUEST_TIMEOUT, Vec::new(), 0);
    while bytes < BYTES_PER_LOOK_UP {
        let wait = if records.is_empty() {
            deadline.saturating_duration_since(Instant::now())
        } else {
            Duration::ZERO
        };
        let Some(message) = consumer.poll(wait).transpose()? else { break };
        if (message.partition(), message.offset()) == (partition.into(), first + records.len() as i64) {
            bytes += message.payload_len();
            records.push((message.offset(), message.payload().unwrap_or_default().to_vec()));
        }
    }
    if records.is_empty() {
        return Err(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut));
    }
    Ok(records)
}
