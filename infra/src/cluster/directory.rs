//! Who serves each partition, as its owners have announced. It spares every node reading the whole log.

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

const RETRY: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Post {
    /// Zero until an owner has been heard of.
    pub(crate) epoch: u64,
    pub(crate) address: String,
}

#[derive(Serialize, Deserialize)]
struct Announcement {
    log_id: LogId,
    post: Post,
}

pub(crate) struct Directory {
    topic: String,
    log_id: LogId,
    producer: FutureProducer,
    posts: Vec<watch::Receiver<Post>>,
}

impl Directory {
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
        let (news, posts): (Vec<_>, _) = (0..partitions).map(|_| watch::channel(Post::default())).unzip();
        tokio::spawn(async move {
            stop.run_until_cancelled(listen(&consumer, log_id, &news)).await;
            std::thread::spawn(move || drop(consumer));
        });
        Ok(Self { topic, log_id, producer, posts })
    }

    pub(crate) fn post(&self, partition: Partition) -> watch::Receiver<Post> {
        self.posts[usize::from(partition)].clone()
    }

    /// Returns once it has been said, however many tries that takes.
    pub(crate) async fn announce(&self, partition: Partition, post: Post) {
        // Compaction keeps a key's last record, and a deposed owner's may come after its successor's.
        let key = format!("{}-{}", self.log_id, post.epoch);
        let announcement = Announcement { log_id: self.log_id, post };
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
            tokio::time::sleep(RETRY).await;
        }
    }
}

async fn listen(consumer: &StreamConsumer, log_id: LogId, news: &[watch::Sender<Post>]) {
    loop {
        // librdkafka reconnects by itself, and the owners' own errors tell of the outage.
        let Ok(message) = consumer.recv().await else { continue };
        let announcement = serde_json::from_slice::<Announcement>(message.payload().unwrap_or_default());
        if let (Ok(Announcement { log_id: theirs, post }), Some(news)) =
            (announcement, news.get(message.partition() as usize))
            && theirs == log_id
            && post.epoch > news.borrow().epoch
        {
            news.send_replace(post);
        }
    }
}
