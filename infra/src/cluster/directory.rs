//! Tracks each partition's owner from the owners' announcements, so that no node has to read the whole log to find one.

use std::time::Duration;

use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use tillroll_events::log::Identity;
use tillroll_events::{LogId, Partition};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::log::Brokers;
use crate::{StoreError, now};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OwnerAddress {
    /// The epoch of the owner's claim, or zero if no owner has been announced.
    pub(crate) epoch: u64,
    pub(crate) address: String,
}

#[derive(Serialize, Deserialize)]
struct Announcement {
    log_id: LogId,
    #[serde(rename = "post")]
    owner: OwnerAddress,
}

pub(crate) struct OwnerDirectory {
    topic: String,
    log_id: LogId,
    producer: FutureProducer,
    owners: Vec<watch::Receiver<OwnerAddress>>,
}

impl OwnerDirectory {
    pub(super) fn follow(
        brokers: &Brokers,
        topic: String,
        Identity { log_id, partitions, .. }: Identity,
        stop: CancellationToken,
    ) -> Result<Self, StoreError> {
        let connect = || {
            let consumer: StreamConsumer = (brokers.consumer(&topic))
                .set("auto.offset.reset", "earliest")
                .set("fetch.min.bytes", "1")
                .set("fetch.wait.max.ms", "250")
                .create()?;
            let mut everything = TopicPartitionList::new();
            for partition in 0..partitions {
                everything.add_partition_offset(&topic, partition.into(), Offset::Beginning)?;
            }
            consumer.assign(&everything)?;
            Ok::<_, rdkafka::error::KafkaError>((consumer, brokers.producer().create()?))
        };
        let (consumer, producer) = connect().map_err(|error| brokers.unavailable(&error))?;
        let (senders, owners): (Vec<_>, _) =
            (0..partitions).map(|_| watch::channel(OwnerAddress::default())).unzip();
        tokio::spawn(async move {
            stop.run_until_cancelled(listen(&consumer, log_id, &senders)).await;
            std::thread::spawn(move || drop(consumer));
        });
        Ok(Self { topic, log_id, producer, owners })
    }

    pub(crate) fn watch_owner(&self, partition: Partition) -> watch::Receiver<OwnerAddress> {
        self.owners[usize::from(partition)].clone()
    }

    /// Publishes the partition's owner, retrying until Kafka accepts the record.
    pub(crate) async fn announce(&self, partition: Partition, owner: OwnerAddress) {
        // The key includes the epoch, because compaction keeps a key's last record, and a replaced owner's announcement
        // may arrive after its successor's.
        let key = format!("{}-{}", self.log_id, owner.epoch);
        let announcement = Announcement { log_id: self.log_id, owner };
        let bytes = serde_json::to_vec(&announcement).expect("it has only string keys");
        let record = || {
            FutureRecord::to(&self.topic)
                .partition(partition.into())
                .key(&key)
                .payload(&bytes)
                .timestamp(now().ms())
        };
        while let Err((error, _)) = self.producer.send(record(), Duration::ZERO).await {
            tracing::warn!(partition, %error, "cannot tell the other nodes who owns the partition");
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }
}

async fn listen(consumer: &StreamConsumer, log_id: LogId, senders: &[watch::Sender<OwnerAddress>]) {
    loop {
        // librdkafka reconnects by itself, and the owners already log the outage.
        let Ok(message) = consumer.recv().await else { continue };
        let announcement = serde_json::from_slice::<Announcement>(message.payload().unwrap_or_default());
        if let (Ok(Announcement { log_id: announced_log_id, owner }), Some(sender)) =
            (announcement, senders.get(message.partition() as usize))
            && announced_log_id == log_id
            && owner.epoch > sender.borrow().epoch
        {
            sender.send_replace(owner);
        }
    }
}
