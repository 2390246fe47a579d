//! A Kafka consumer group, which only says who should work on which partition.

use std::collections::BTreeSet;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use tillroll_events::Partition;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::OWNERS_TOPIC;
use crate::log::Brokers;
use crate::{Namespace, StoreError};

const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(2);

/// It leaves the group when dropped.
pub struct Group {
    brokers: Brokers,
    name: String,
    assigned: watch::Receiver<BTreeSet<Partition>>,
    leave: DropGuard,
}

impl Group {
    pub async fn join(
        brokers: &Brokers,
        namespace: &Namespace,
        name: &str,
        partitions: u16,
    ) -> Result<Self, StoreError> {
        let (topic, name) = (namespace.topic(OWNERS_TOPIC), namespace.topic(name));
        let found = brokers.ensure_topic(&topic, partitions, &[("cleanup.policy", "compact")]).await?;
        if found != partitions {
            return Err(StoreError::Unfit(format!(
                "{topic} has {found} partitions and the log has {partitions}; delete {topic}, which holds nothing lasting"
            )));
        }
        let subscribed = || {
            let consumer: BaseConsumer = brokers
                .consumer(&topic)
                .set("group.id", &name)
                .set("auto.offset.reset", "latest")
                .set("fetch.wait.max.ms", "500")
                .set("partition.assignment.strategy", "cooperative-sticky")
                // The least that a broker allows unless told otherwise.
                .set("session.timeout.ms", "6000")
                .set("heartbeat.interval.ms", "300")
                .create()?;
            consumer.subscribe(&[&topic]).map(|()| consumer)
        };
        let consumer = subscribed().map_err(|error| brokers.unavailable(&error))?;
        let ((news, assigned), leave) = (watch::channel(BTreeSet::new()), CancellationToken::new());
        let leaving = leave.clone();
        // On a thread of its own, so that a busy node is not taken for a dead one.
        std::thread::spawn(move || keep_polling(consumer, &news, &leaving));
        Ok(Self { brokers: brokers.clone(), name, assigned, leave: leave.drop_guard() })
    }

    /// The partitions that this member should work on. It may be late to hear that one has moved.
    pub fn assigned(&self) -> watch::Receiver<BTreeSet<Partition>> {
        self.assigned.clone()
    }

    /// Returns once the broker has been told, so that the others need not wait out a session.
    pub async fn leave(&self) {
        self.leave.token().cancel();
        let mut assigned = self.assigned();
        let _ = tokio::time::timeout(PATIENCE, assigned.wait_for(|_| false)).await;
    }

    pub(crate) async fn has_members(&self) -> Result<bool, StoreError> {
        let (config, name) = (self.brokers.client(), self.name.clone());
        let look = move || -> Result<bool, KafkaError> {
            let groups = config.create::<BaseConsumer>()?.fetch_group_list(Some(&name), PATIENCE)?;
            Ok(groups.groups().iter().any(|group| !group.members().is_empty()))
        };
        self.brokers.blocking(look).await
    }
}

fn keep_polling(
    consumer: BaseConsumer,
    news: &watch::Sender<BTreeSet<Partition>>,
    leave: &CancellationToken,
) {
    while !leave.is_cancelled() {
        if let Some(Err(error)) = consumer.poll(POLL) {
            tracing::debug!(%error, "the consumer group is out of reach");
        }
        let Ok(assignment) = consumer.assignment() else { continue };
        let assigned = assignment.elements().iter().flat_map(|each| each.partition().try_into()).collect();
        if *news.borrow() != assigned {
            tracing::info!(?assigned, "the group has shared the partitions out");
            news.send_replace(assigned);
        }
    }
    news.send_replace(BTreeSet::new());
    drop(consumer);
}
