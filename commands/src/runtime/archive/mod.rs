//! Keeps a partition's memory as small as its open work.
//!
//! A logged horizon evicts the finished orders, reservations and webhook deliveries that are older than it. The next
//! checkpoint writes them to the archive, and until then they stay in memory as `unarchived`. When a command needs an
//! evicted record, the owner loads it for that one decision.
//!
//! Replay never needs the archive. An evicted order's later events become archive rows beside it, so no log record
//! copies the order. A webhook delivery is small, so the entry that changes one logs it again.

mod checkpoint;
mod horizon;
mod row;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{ArchiveId, ArchiveRecord, Event, OrderEvent, Timestamp, WebhookEvent};

pub use self::checkpoint::UnreadableCheckpoint;
use self::horizon::HorizonState;
pub(crate) use self::horizon::MoveHorizon;
pub use self::row::{Archived, LateChanges, RowKey};
use crate::PartitionState;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Archive {
    pub(crate) horizon: HorizonState,
    /// The latest entry that evicted a record which only the archive now has.
    last_eviction: u64,
    /// Evicted rows that the archive is not yet known to have, each with the entry that evicted it.
    #[serde(skip)]
    unarchived: BTreeMap<RowKey, (u64, Archived)>,
}

/// The archive's answer to a lookup.
#[derive(Debug, Clone)]
pub struct Fetched {
    /// The archive holds everything that the entries up to this one evicted.
    pub watermark: u64,
    /// The rows that were found, in the order of their keys.
    pub rows: Vec<Archived>,
}

impl Archive {
    pub(crate) fn is_behind_horizon(&self, created_at: Timestamp) -> bool {
        self.horizon.has_passed(created_at)
    }

    pub(crate) fn has_evicted(&self) -> bool {
        self.last_eviction > 0 || !self.unarchived.is_empty()
    }

    /// A lookup, even one that finds nothing, counts only if the archive holds every record that this state has
    /// dropped.
    pub(crate) fn can_rely_on(&self, fetched: &Fetched) -> bool {
        fetched.watermark >= self.last_eviction
    }

    /// Rebuilds the current record from the archive's rows up to its watermark, and the later rows that are in memory.
    fn read(&self, id: ArchiveId, fetched: Option<&Fetched>) -> Option<ArchiveRecord> {
        let in_memory = self.unarchived.range((id, 0)..=(id, u64::MAX)).map(|(_, (_, row))| row);
        if self.unarchived.contains_key(&(id, 0)) {
            return row::fold(in_memory);
        }
        let Fetched { watermark, rows } = fetched?;
        // An archive that is being rebuilt still has rows from past its watermark.
        let stored = rows.iter().filter(|row| row.key().0 == id && row.key().1 <= *watermark);
        row::fold(stored.chain(in_memory.filter(|row| row.key().1 > *watermark)))
    }
}

impl PartitionState {
    fn evict(&mut self, born_before: Timestamp, entry: &Entry) {
        let evicted = (self.orders.evict(born_before).into_iter())
            .chain(self.inventory.evict(born_before))
            .chain(self.webhooks.evict(born_before));
        for record in evicted {
            self.time.seen.add(record.id().created_at());
            self.archive.unarchived.insert((record.id(), 0), (entry.seq, Archived::Whole(record)));
        }
    }

    /// Keeps an event on an evicted order as a row for the archive.
    pub(crate) fn archive_change(&mut self, event: &OrderEvent, seq: u64) {
        let order_id = event.order_id;
        assert!(self.is_evicted(order_id.into()), "an order is placed before it changes");
        let first = || (seq, Archived::Changes(LateChanges { order_id, seq, changes: Vec::new() }));
        if let (_, Archived::Changes(late)) =
            self.archive.unarchived.entry((order_id.into(), seq)).or_insert_with(first)
        {
            late.changes.push(event.change.clone());
        }
    }

    /// Returns the ids that must be looked up in the archive, because memory cannot say whether they exist.
    pub(crate) fn archived_among(&self, ids: &[ArchiveId]) -> Vec<ArchiveId> {
        let may_be_there =
            |id: &ArchiveId| self.is_evicted(*id) && !self.archive.unarchived.contains_key(&(*id, 0));
        ids.iter().copied().filter(|id| self.archive.last_eviction > 0 && may_be_there(id)).collect()
    }

    /// Loads the evicted records among `ids` into the state. The caller unloads them after one decision.
    pub(crate) fn load_evicted(
        &mut self,
        ids: &[ArchiveId],
        fetched: Option<&Fetched>,
    ) -> Vec<ArchiveRecord> {
        let mut loaded = Vec::new();
        for &id in ids {
            if self.is_evicted(id)
                && let Some(record) = self.archive.read(id, fetched)
            {
                self.recall(&record);
                loaded.push(record);
            }
        }
        loaded
    }

    pub(crate) fn unload(&mut self, loaded: &ArchiveRecord) {
        match loaded {
            ArchiveRecord::Order(order) => self.orders.remove(order.id),
            ArchiveRecord::Reservation(reservation) => self.inventory.remove(reservation),
            ArchiveRecord::Delivery { delivery, .. } => self.webhooks.remove(delivery.id),
        }
    }

    pub(crate) fn recall(&mut self, record: &ArchiveRecord) {
        match record {
            ArchiveRecord::Order(order) => self.orders.recall(order),
            ArchiveRecord::Reservation(reservation) => self.inventory.recall(reservation),
            ArchiveRecord::Delivery { delivery, body } => self.webhooks.recall(delivery, body),
        }
    }

    pub(crate) fn is_evicted(&self, id: ArchiveId) -> bool {
        self.archive.is_behind_horizon(id.created_at())
            && match id {
                ArchiveId::Order(id) => self.orders.get(id).is_none(),
                ArchiveId::Reservation(id) => !self.inventory.has_reservation(id),
                ArchiveId::Delivery(id) => !self.webhooks.has_delivery(id),
            }
    }

    /// Removes and returns the rows that the entries up to `watermark` evicted. From then on only the archive has them.
    pub fn take_evicted(&mut self, watermark: u64) -> Vec<Archived> {
        let Archive { unarchived, last_eviction, .. } = &mut self.archive;
        let leave = |(_, (seq, row))| {
            *last_eviction = u64::max(*last_eviction, seq);
            row
        };
        unarchived.extract_if(.., |_, (seq, _)| *seq <= watermark).map(leave).collect()
    }

    /// How many evicted rows are still in memory.
    pub fn evicted(&self) -> usize {
        self.archive.unarchived.len()
    }
}

/// Whether applying the event needs that record to be in memory.
pub(crate) fn needs_in_memory(event: &Event, id: ArchiveId) -> bool {
    match event {
        Event::Webhook(WebhookEvent::Updated(delivery)) => id == delivery.id.into(),
        _ => false,
    }
}
