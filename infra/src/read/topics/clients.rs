//! The Kafka clients of the public topics. They are separate from the log's, so that events never queue ahead of an
//! order.
//!
//! A topic's checkpoints are consumer-group offsets on that same topic, with the log's cursor as their metadata. They
//! therefore outlive every other store, and Kafka deletes them with the topic.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};
use tillroll_events::Partition;
use tillroll_events::log::Cursor;
use tillroll_projections::{PublicEvent, Topic};

use crate::log::Brokers;
use crate::now;

const KAFKA_TIMEOUT: Duration = Duration::from_secs(20);

/// One partition of one public topic.
pub type TopicPartition = (Topic, Partition);

pub type TopicCheckpoints = BTreeMap<TopicPartition, TopicCheckpoint>;

/// Everything in the log before `cursor` has been published before the offset `end`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TopicCheckpoint {
    pub cursor: Cursor,
    pub end: i64,
}

pub struct Clients {
    producer: FutureProducer,
    /// This consumer only stores the checkpoints, and never consumes.
    consumer: BaseConsumer,
    names: BTreeMap<Topic, String>,
    partitions: u16,
}

impl Clients {
    pub fn new(brokers: &Brokers, names: BTreeMap<Topic, String>, partitions: u16) -> KafkaResult<Self> {
        let producer = brokers
            .producer()
            // The wait is long enough for a whole batch, because each request costs the broker.
            .set("linger.ms", "20")
            .set("queue.buffering.max.messages", "0")
            // No event may fail or time out alone, or later ones would overtake it.
            .set("enable.gapless.guarantee", "true")
            .set("message.timeout.ms", "0")
            .create()?;
        let group = format!("{}.publisher", names[&Topic::Orders]);
        let consumer = brokers.client().set("group.id", group).set("enable.auto.commit", "false").create()?;
        Ok(Self { producer, consumer, names, partitions })
    }

    /// Returns once the events are durable, with the offset that follows them in each topic.
    pub async fn publish(
        &self,
        partition: Partition,
        events: impl Iterator<Item = PublicEvent>,
    ) -> KafkaResult<BTreeMap<Topic, i64>> {
        let mut deliveries = Vec::new();
        let (mut payload, sent_at) = (Vec::new(), now().ms());
        for event in events {
            payload.clear();
            serde_json::to_writer(&mut payload, &event).expect("public events have only string keys");
            let content_type = Header { key: "content-type", value: Some("application/cloudevents+json") };
            let record = FutureRecord::to(&self.names[&event.topic()])
                .partition(partition.into())
                .timestamp(sent_at)
                .key(event.key())
                .headers(OwnedHeaders::new_with_capacity(1).insert(content_type))
                .payload(&payload);
            deliveries.push((event.topic(), self.producer.send_result(record).map_err(|(error, _)| error)?));
        }
        let delivered = async {
            let mut ends = BTreeMap::new();
            // Await the latest first: once it is delivered so are the rest, and the task is woken only once.
            for (topic, delivery) in deliveries.into_iter().rev() {
                let delivery =
                    delivery.await.map_err(|_| KafkaError::Canceled)?.map_err(|(error, _)| error)?;
                ends.entry(topic).or_insert(delivery.offset + 1);
            }
            Ok(ends)
        };
        let too_slow = KafkaError::MessageProduction(RDKafkaErrorCode::MessageTimedOut);
        tokio::time::timeout(KAFKA_TIMEOUT, delivered).await.unwrap_or(Err(too_slow))
    }

    /// Returns the stored checkpoints, leaving out any that is past its topic's end. Returns `None` if a topic or
    /// partition is missing.
    pub fn checkpoints(&self) -> KafkaResult<Option<TopicCheckpoints>> {
        // Reports of lost connections would otherwise pile up.
        while self.consumer.poll(Duration::ZERO).is_some() {}
        for name in self.names.values() {
            let metadata = self.consumer.fetch_metadata(Some(name), KAFKA_TIMEOUT)?;
            if metadata.topics().iter().all(|topic| topic.partitions().len() < self.partitions.into()) {
                return Ok(None);
            }
        }
        let stored = self.consumer.committed_offsets(self.list_all_at(Offset::Invalid)?, KAFKA_TIMEOUT)?;
        let stored = self.by_topic_partition(&stored, |found| {
            Some(TopicCheckpoint {
                cursor: serde_json::from_str(found.metadata()).ok()?,
                end: offset_of(found)?,
            })
        })?;
        let ends = self.offsets(Offset::End)?;
        let is_within_topic = |(topic_partition, checkpoint): &(TopicPartition, TopicCheckpoint)| {
            ends.get(topic_partition).is_some_and(|end| checkpoint.end <= *end)
        };
        Ok(Some(stored.into_iter().filter(is_within_topic).collect()))
    }

    pub fn commit(&self, checkpoints: &TopicCheckpoints) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for ((topic, partition), checkpoint) in checkpoints {
            let mut entry = list.add_partition(&self.names[topic], (*partition).into());
            entry.set_offset(Offset::Offset(checkpoint.end))?;
            entry.set_metadata(serde_json::to_string(&checkpoint.cursor).expect("a cursor is plain data"));
        }
        if checkpoints.is_empty() { Ok(()) } else { self.consumer.commit(&list, CommitMode::Sync) }
    }

    /// Returns the range of offsets in each partition of each topic.
    pub fn offset_ranges(&self) -> KafkaResult<BTreeMap<TopicPartition, Range<i64>>> {
        let (firsts, ends) = (self.offsets(Offset::Beginning)?, self.offsets(Offset::End)?);
        Ok(ends
            .into_iter()
            .map(|(topic_partition, end)| {
                (topic_partition, firsts.get(&topic_partition).copied().unwrap_or(0)..end)
            })
            .collect())
    }

    /// Kafka treats the beginning and the end as special timestamps, so one request covers every partition.
    fn offsets(&self, edge: Offset) -> KafkaResult<BTreeMap<TopicPartition, i64>> {
        self.by_topic_partition(
            &self.consumer.offsets_for_times(self.list_all_at(edge)?, KAFKA_TIMEOUT)?,
            offset_of,
        )
    }

    fn topic_partitions(&self) -> impl Iterator<Item = (TopicPartition, &str)> {
        let of_topic = |(topic, name): (&Topic, _)| {
            let topic = *topic;
            (0..self.partitions).map(move |partition| ((topic, partition), String::as_str(name)))
        };
        self.names.iter().flat_map(of_topic)
    }

    fn list_all_at(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for ((_, partition), name) in self.topic_partitions() {
            list.add_partition_offset(name, partition.into(), offset)?;
        }
        Ok(list)
    }

    fn by_topic_partition<T>(
        &self,
        answer: &TopicPartitionList,
        read: impl Fn(&TopicPartitionListElem) -> Option<T>,
    ) -> KafkaResult<BTreeMap<TopicPartition, T>> {
        let mut values = BTreeMap::new();
        for (topic_partition @ (_, partition), name) in self.topic_partitions() {
            if let Some(found) = answer.find_partition(name, partition.into()) {
                found.error()?;
                values.extend(read(&found).map(|value| (topic_partition, value)));
            }
        }
        Ok(values)
    }
}

fn offset_of(found: &TopicPartitionListElem) -> Option<i64> {
    found.offset().to_raw().filter(|offset| *offset >= 0)
}
