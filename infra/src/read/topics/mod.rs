//! The public topics. Partition `n` of each is fed by partition `n` of the log, at least once.

mod clients;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use tillroll_events::Partition;
use tillroll_events::log::Cursor;
use tillroll_projections::{Topic, public_events};

use self::clients::{Clients, TopicCheckpoint, TopicCheckpoints, TopicPartition};
use super::feed::Batch;
use super::store::{ReadModelStore, StoreStatus, is_caught_up};
use crate::log::Brokers;
use crate::{Namespace, StoreError};

/// Kafka forgets offsets that have not been committed for a week, so an idle shop commits them again.
const RECOMMIT_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub struct Topics {
    brokers: Brokers,
    names: BTreeMap<Topic, String>,
    partitions: u16,
    /// The clients are created on first use, and again after any error.
    clients: Mutex<Option<Arc<Clients>>>,
    /// This round's progress.
    checkpoints: Mutex<TopicCheckpoints>,
    /// The checkpoints committed to Kafka, each with when it was first known to be there.
    committed: Mutex<BTreeMap<TopicPartition, (TopicCheckpoint, Instant)>>,
}

impl Topics {
    pub fn new(brokers: &Brokers, namespace: &Namespace, partitions: u16) -> Self {
        Self {
            brokers: brokers.clone(),
            names: Topic::ALL.iter().map(|topic| (*topic, namespace.topic(topic.as_str()))).collect(),
            partitions,
            clients: Mutex::default(),
            checkpoints: Mutex::default(),
            committed: Mutex::default(),
        }
    }

    /// Like [`ReadModelStore::status`], without disturbing a round that is under way.
    pub async fn status_without_side_effects(&self) -> Result<StoreStatus, StoreError> {
        Ok(self
            .fetch_checkpoints()
            .await?
            .map_or(StoreStatus::Missing, |checkpoints| self.status_from(&checkpoints)))
    }

    /// The projector starts from the topic that is furthest behind, and skips what the others have.
    fn status_from(&self, checkpoints: &TopicCheckpoints) -> StoreStatus {
        let mut log_ids = checkpoints.values().filter_map(|checkpoint| checkpoint.cursor.log_id);
        let log_id = log_ids.next();
        if log_ids.any(|other| Some(other) != log_id) {
            return StoreStatus::NeedsRebuild("some of its topics belong to another log");
        }
        let least = |partition| {
            let cursors = self
                .topic_partitions(partition)
                .map(|topic_partition| checkpoints.get(&topic_partition).copied().unwrap_or_default().cursor);
            Cursor { log_id, ..cursors.min_by_key(|cursor| cursor.offset).unwrap_or_default() }
        };
        StoreStatus::At((0..self.partitions).map(least).collect())
    }

    fn topic_partitions(&self, partition: Partition) -> impl Iterator<Item = TopicPartition> {
        self.names.keys().map(move |topic| (*topic, partition))
    }

    /// Returns `None` unless every topic exists.
    async fn fetch_checkpoints(&self) -> Result<Option<TopicCheckpoints>, StoreError> {
        self.blocking(Clients::checkpoints).await
    }

    fn clients(&self) -> Result<Arc<Clients>, StoreError> {
        let mut current = self.clients.lock();
        if let Some(clients) = &*current {
            return Ok(clients.clone());
        }
        let made = Clients::new(&self.brokers, self.names.clone(), self.partitions);
        Ok(current.insert(Arc::new(made.map_err(|error| self.brokers.unavailable(&error))?)).clone())
    }

    /// Old clients may remember a topic that has been deleted, or hold events that must not go out late.
    fn discard_clients(&self) {
        let clients = self.clients.lock().take();
        // Closing a client waits for its threads.
        std::thread::spawn(move || drop(clients));
    }

    async fn blocking<T: Send + 'static>(
        &self,
        call: impl Fn(&Clients) -> rdkafka::error::KafkaResult<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let clients = self.clients()?;
        self.brokers.blocking(move || call(&clients)).await.inspect_err(|_| self.discard_clients())
    }
}

impl Drop for Topics {
    fn drop(&mut self) {
        self.discard_clients();
    }
}

#[async_trait]
impl ReadModelStore for Topics {
    async fn status(&self) -> Result<StoreStatus, StoreError> {
        let Some(checkpoints) = self.fetch_checkpoints().await? else { return Ok(StoreStatus::Missing) };
        let found = self.status_from(&checkpoints);
        {
            let mut committed = self.committed.lock();
            committed.retain(|topic_partition, (checkpoint, _)| {
                checkpoints.get(topic_partition) == Some(checkpoint)
            });
            for (topic_partition, checkpoint) in &checkpoints {
                committed.entry(*topic_partition).or_insert((*checkpoint, Instant::now()));
            }
        }
        let before = std::mem::replace(&mut *self.checkpoints.lock(), checkpoints.clone());
        if before.iter().any(|(topic_partition, checkpoint)| {
            checkpoint.end > 0 && !checkpoints.contains_key(topic_partition)
        }) {
            tracing::warn!("a public topic has lost its events or its checkpoint, so it is filled again");
            self.discard_clients();
        }
        Ok(found)
    }

    async fn create(&self) -> Result<(), StoreError> {
        for name in self.names.values() {
            let (found, needed) =
                (self.brokers.ensure_topic(name, self.partitions, &[]).await?, self.partitions);
            if found < needed {
                return Err(StoreError::Unfit(format!(
                    "the topic {name} has {found} partitions, and needs as many as the log, which has {needed}"
                )));
            }
        }
        self.discard_clients();
        Ok(())
    }

    /// A checkpoint cannot fence a Kafka producer, so this never returns false. Consumers drop duplicates by `id`.
    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let checkpoint_of = |topic_partition| {
            (topic_partition, self.checkpoints.lock().get(&topic_partition).copied().unwrap_or_default())
        };
        let before: TopicCheckpoints = self.topic_partitions(batch.partition).map(checkpoint_of).collect();
        let events = batch.entries().flat_map(|(position, entry)| {
            let (before, events) = (&before, public_events(position, entry).into_iter());
            events.filter(move |event| position.seq > before[&(event.topic(), position.partition)].cursor.seq)
        });
        let published = self.clients()?.publish(batch.partition, events).await;
        let ends = published
            .map_err(|error| self.brokers.unavailable(&error))
            .inspect_err(|_| self.discard_clients())?;

        let advance = |(topic_partition @ (topic, _), TopicCheckpoint { cursor, end }): (
            TopicPartition,
            TopicCheckpoint,
        )| {
            let cursor = if cursor.offset < batch.to.offset { batch.to } else { cursor };
            (
                topic_partition,
                TopicCheckpoint { cursor, end: ends.get(&topic).map_or(end, |new| end.max(*new)) },
            )
        };
        self.checkpoints.lock().extend(before.into_iter().map(advance));
        Ok(true)
    }

    async fn finish_round(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        // Commit only what has changed here, because other nodes may be advancing the other partitions.
        let mut due = self.checkpoints.lock().clone();
        due.retain(|topic_partition, checkpoint| {
            self.committed
                .lock()
                .get(topic_partition)
                .is_none_or(|(stored, at)| stored != checkpoint || at.elapsed() >= RECOMMIT_INTERVAL)
        });
        let copy = due.clone();
        self.blocking(move |clients| clients.commit(&copy)).await?;
        self.committed.lock().extend(
            due.into_iter()
                .map(|(topic_partition, checkpoint)| (topic_partition, (checkpoint, Instant::now()))),
        );
        Ok(is_caught_up(reached, ends))
    }

    /// Resets the checkpoints of new and emptied topics, and leaves the others as they are.
    async fn begin_rebuild(self: Arc<Self>) -> Result<Arc<dyn ReadModelStore>, StoreError> {
        self.create().await?;
        let (checkpoints, offset_ranges) = (
            self.fetch_checkpoints().await?.unwrap_or_default(),
            self.blocking(Clients::offset_ranges).await?,
        );
        let is_filled = |topic| offset_ranges.iter().any(|((of, _), span)| *of == topic && !span.is_empty());
        let (kept, blank): (Vec<_>, Vec<_>) =
            offset_ranges.iter().partition(|((topic, _), _)| is_filled(*topic));

        let has_lost = blank
            .iter()
            .any(|(topic_partition, span)| span.end > 0 || !checkpoints.contains_key(topic_partition));
        let can_continue = kept
            .iter()
            .all(|(topic_partition, span)| span.is_empty() || checkpoints.contains_key(topic_partition));
        let is_allowed = kept.is_empty() || has_lost && can_continue;
        if !is_allowed {
            let filled = self.names.iter().filter(|(topic, _)| is_filled(**topic));
            let names: Vec<_> = filled.map(|(_, name)| name.as_str()).collect();
            return Err(StoreError::Unfit(format!(
                "a rebuild writes only to new or empty topics, and there are events in {}; delete a topic to \
                 have it filled again, which a running server does by itself",
                names.join(" and "),
            )));
        }
        let start = |(topic_partition, span): (&TopicPartition, &std::ops::Range<i64>)| {
            (*topic_partition, TopicCheckpoint { cursor: Cursor::default(), end: span.end })
        };
        let fresh: TopicCheckpoints = blank.into_iter().map(start).collect();
        self.blocking(move |clients| clients.commit(&fresh)).await?;
        Ok(self)
    }
}
