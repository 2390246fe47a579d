//! The Kafka clients of the public topics, apart from the log's so that they never queue ahead of an order.
//!
//! A topic's checkpoints are consumer-group offsets on that same topic, with the log's cursor as their
//! metadata. They therefore outlive every other store, and Kafka deletes them with the topic.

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

const PATIENCE: Duration = Duration::from_secs(20);

/// One partition of one public topic.
pub type Place = (Topic, Partition);

pub type Marks = BTreeMap<Place, Mark>;

/// Everything in the log before `cursor` has been published before the offset `end`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mark {
    pub cursor: Cursor,
    pub end: i64,
}

pub struct Clients {
    producer: FutureProducer,
    /// Keeps the marks, and never consumes.
    consumer: BaseConsumer,
    names: BTreeMap<Topic, String>,
    partitions: u16,
}

impl Clients {
    pub fn new(brokers: &Brokers, names: BTreeMap<Topic, String>, partitions: u16) -> KafkaResult<Self> {
        let producer = brokers
            .producer()
            // Long enough for a whole batch, because the broker pays for each request.
            .set("linger.ms", "20")
            .set("queue.buffering.max.messages", "0")
            // An event that failed or timed out by itself would be overtaken by later ones.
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
            // Latest first: once it is there so are the rest, and the task is woken once.
            for (topic, delivery) in deliveries.into_iter().rev() {
                let delivery =
                    delivery.await.map_err(|_| KafkaError::Canceled)?.map_err(|(error, _)| error)?;
                ends.entry(topic).or_insert(delivery.offset + 1);
            }
            Ok(ends)
        };
        let too_slow = KafkaError::MessageProduction(RDKafkaErrorCode::MessageTimedOut);
        tokio::time::timeout(PATIENCE, delivered).await.unwrap_or(Err(too_slow))
    }

    /// The stored marks that their topics bear out, or `None` unless every topic is there in full.
    pub fn marks(&self) -> KafkaResult<Option<Marks>> {
        // Reports of lost connections would otherwise pile up.
        while self.consumer.poll(Duration::ZERO).is_some() {}
        for name in self.names.values() {
            let metadata = self.consumer.fetch_metadata(Some(name), PATIENCE)?;
            if metadata.topics().iter().all(|topic| topic.partitions().len() < self.partitions.into()) {
                return Ok(None);
            }
        }
        let stored = self.consumer.committed_offsets(self.everywhere(Offset::Invalid)?, PATIENCE)?;
        let stored = self.by_place(&stored, |found| {
            Some(Mark { cursor: serde_json::from_str(found.metadata()).ok()?, end: offset_of(found)? })
        })?;
        let ends = self.offsets(Offset::End)?;
        let is_borne_out =
            |(place, mark): &(Place, Mark)| ends.get(place).is_some_and(|end| mark.end <= *end);
        Ok(Some(stored.into_iter().filter(is_borne_out).collect()))
    }

    pub fn commit(&self, marks: &Marks) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for ((topic, partition), mark) in marks {
            let mut entry = list.add_partition(&self.names[topic], (*partition).into());
            entry.set_offset(Offset::Offset(mark.end))?;
            entry.set_metadata(serde_json::to_string(&mark.cursor).expect("a cursor is plain data"));
        }
        if marks.is_empty() { Ok(()) } else { self.consumer.commit(&list, CommitMode::Sync) }
    }

    /// The offsets that each place holds.
    pub fn spans(&self) -> KafkaResult<BTreeMap<Place, Range<i64>>> {
        let (firsts, ends) = (self.offsets(Offset::Beginning)?, self.offsets(Offset::End)?);
        Ok(ends
            .into_iter()
            .map(|(place, end)| (place, firsts.get(&place).copied().unwrap_or(0)..end))
            .collect())
    }

    /// Kafka takes the beginning and the end as special times, so one request covers every place.
    fn offsets(&self, edge: Offset) -> KafkaResult<BTreeMap<Place, i64>> {
        self.by_place(&self.consumer.offsets_for_times(self.everywhere(edge)?, PATIENCE)?, offset_of)
    }

    fn places(&self) -> impl Iterator<Item = (Place, &str)> {
        let of_topic = |(topic, name): (&Topic, _)| {
            let topic = *topic;
            (0..self.partitions).map(move |partition| ((topic, partition), String::as_str(name)))
        };
        self.names.iter().flat_map(of_topic)
    }

    fn everywhere(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for ((_, partition), name) in self.places() {
            list.add_partition_offset(name, partition.into(), offset)?;
        }
        Ok(list)
    }

    fn by_place<T>(
        &self,
        answer: &TopicPartitionList,
        read: impl Fn(&TopicPartitionListElem) -> Option<T>,
    ) -> KafkaResult<BTreeMap<Place, T>> {
        let mut values = BTreeMap::new();
        for (place @ (_, partition), name) in self.places() {
            if let Some(found) = answer.find_partition(name, partition.into()) {
                found.error()?;
                values.extend(read(&found).map(|value| (place, value)));
            }
        }
        Ok(values)
    }
}

fn offset_of(found: &TopicPartitionListElem) -> Option<i64> {
    found.offset().to_raw().filter(|offset| *offset >= 0)
}
