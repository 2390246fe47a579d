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

use self::clients::{Clients, Mark, Marks, Place};
use super::feed::Batch;
use super::store::{Found, Store, is_caught_up};
use crate::log::Brokers;
use crate::{Namespace, StoreError};

/// Kafka forgets offsets that have not been committed for a week, so an idle shop commits them again.
const RECOMMIT: Duration = Duration::from_secs(60 * 60);

pub struct Topics {
    brokers: Brokers,
    names: BTreeMap<Topic, String>,
    partitions: u16,
    /// Made when first needed, and again after any trouble.
    clients: Mutex<Option<Arc<Clients>>>,
    /// This round's progress.
    marks: Mutex<Marks>,
    /// What Kafka has, and since when it is known to have had it.
    committed: Mutex<BTreeMap<Place, (Mark, Instant)>>,
}

impl Topics {
    pub fn new(brokers: &Brokers, namespace: &Namespace, partitions: u16) -> Self {
        Self {
            brokers: brokers.clone(),
            names: Topic::ALL.iter().map(|topic| (*topic, namespace.topic(topic.as_str()))).collect(),
            partitions,
            clients: Mutex::default(),
            marks: Mutex::default(),
            committed: Mutex::default(),
        }
    }

    /// Like [`Store::look`], without disturbing a round that is under way.
    pub async fn peek(&self) -> Result<Found, StoreError> {
        Ok(self.survey().await?.map_or(Found::Nothing, |marks| self.judge(&marks)))
    }

    /// The projector starts from the topic that is furthest behind, and skips what the others have.
    fn judge(&self, marks: &Marks) -> Found {
        let mut log_ids = marks.values().filter_map(|mark| mark.cursor.log_id);
        let log_id = log_ids.next();
        if log_ids.any(|other| Some(other) != log_id) {
            return Found::Unfit("some of its topics belong to another log");
        }
        let least = |partition| {
            let cursors =
                self.places(partition).map(|place| marks.get(&place).copied().unwrap_or_default().cursor);
            Cursor { log_id, ..cursors.min_by_key(|cursor| cursor.offset).unwrap_or_default() }
        };
        Found::At((0..self.partitions).map(least).collect())
    }

    fn places(&self, partition: Partition) -> impl Iterator<Item = Place> {
        self.names.keys().map(move |topic| (*topic, partition))
    }

    /// `None` unless every topic exists.
    async fn survey(&self) -> Result<Option<Marks>, StoreError> {
        self.blocking(Clients::marks).await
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
impl Store for Topics {
    async fn look(&self) -> Result<Found, StoreError> {
        let Some(marks) = self.survey().await? else { return Ok(Found::Nothing) };
        let found = self.judge(&marks);
        {
            let mut committed = self.committed.lock();
            committed.retain(|place, (mark, _)| marks.get(place) == Some(mark));
            for (place, mark) in &marks {
                committed.entry(*place).or_insert((*mark, Instant::now()));
            }
        }
        let before = std::mem::replace(&mut *self.marks.lock(), marks.clone());
        if before.iter().any(|(place, mark)| mark.end > 0 && !marks.contains_key(place)) {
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

    /// No checkpoint can fence a produce, so this never returns `false`. Consumers drop repeats by `id`.
    async fn write(&self, batch: &Batch) -> Result<bool, StoreError> {
        let mark_of = |place| (place, self.marks.lock().get(&place).copied().unwrap_or_default());
        let before: Marks = self.places(batch.partition).map(mark_of).collect();
        let events = batch.entries().flat_map(|(position, entry)| {
            let (before, events) = (&before, public_events(position, entry).into_iter());
            events.filter(move |event| position.seq > before[&(event.topic(), position.partition)].cursor.seq)
        });
        let published = self.clients()?.publish(batch.partition, events).await;
        let ends = published
            .map_err(|error| self.brokers.unavailable(&error))
            .inspect_err(|_| self.discard_clients())?;

        let advance = |(place @ (topic, _), Mark { cursor, end }): (Place, Mark)| {
            let cursor = if cursor.offset < batch.to.offset { batch.to } else { cursor };
            (place, Mark { cursor, end: ends.get(&topic).map_or(end, |new| end.max(*new)) })
        };
        self.marks.lock().extend(before.into_iter().map(advance));
        Ok(true)
    }

    async fn conclude(&self, reached: &[Cursor], ends: &[i64]) -> Result<bool, StoreError> {
        // Only what has changed here, because other nodes may be moving the other partitions.
        let mut due = self.marks.lock().clone();
        due.retain(|place, mark| {
            self.committed
                .lock()
                .get(place)
                .is_none_or(|(stored, at)| stored != mark || at.elapsed() >= RECOMMIT)
        });
        let copy = due.clone();
        self.blocking(move |clients| clients.commit(&copy)).await?;
        self.committed.lock().extend(due.into_iter().map(|(place, mark)| (place, (mark, Instant::now()))));
        Ok(is_caught_up(reached, ends))
    }

    /// Starts the new and the emptied topics again, and leaves the others as they are.
    async fn start_over(self: Arc<Self>) -> Result<Arc<dyn Store>, StoreError> {
        self.create().await?;
        let (marks, spans) = (self.survey().await?.unwrap_or_default(), self.blocking(Clients::spans).await?);
        let is_filled = |topic| spans.iter().any(|((of, _), span)| *of == topic && !span.is_empty());
        let (kept, blank): (Vec<_>, Vec<_>) = spans.iter().partition(|((topic, _), _)| is_filled(*topic));

        let has_lost = blank.iter().any(|(place, span)| span.end > 0 || !marks.contains_key(place));
        let can_continue = kept.iter().all(|(place, span)| span.is_empty() || marks.contains_key(place));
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
        let start = |(place, span): (&Place, &std::ops::Range<i64>)| {
            (*place, Mark { cursor: Cursor::default(), end: span.end })
        };
        let fresh: Marks = blank.into_iter().map(start).collect();
        self.blocking(move |clients| clients.commit(&fresh)).await?;
        Ok(self)
    }
}
