//! Keeps a partition's memory as small as its open work.
//!
//! A logged horizon evicts what is settled and old. Whoever makes the next checkpoint writes it to the archive,
//! and until then it stays at hand. A command that names something evicted borrows it for the decision.
//!
//! Replay never needs the archive. An evicted order stays out of memory, and its later events become rows beside
//! it, so no record copies the order. A webhook delivery is small, and the entry that changes it logs it again.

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
    /// The latest entry that evicted something which is now in the archive alone.
    last_eviction: u64,
    /// Evicted, each by which entry, and not yet known to be archived.
    #[serde(skip)]
    unarchived: BTreeMap<RowKey, (u64, Archived)>,
}

/// What the archive had of the ids that it was asked for.
#[derive(Debug, Clone)]
pub struct Fetched {
    /// It holds whatever the entries up to this one evicted.
    pub watermark: u64,
    /// In the order of their keys.
    pub rows: Vec<Archived>,
}

impl Archive {
    pub(crate) fn is_behind_horizon(&self, born: Timestamp) -> bool {
        self.horizon.has_passed(born)
    }

    pub(crate) fn has_evicted(&self) -> bool {
        self.last_eviction > 0 || !self.unarchived.is_empty()
    }

    /// A row, or the lack of one, means nothing in an archive that has missed an eviction.
    pub(crate) fn can_rely_on(&self, fetched: &Fetched) -> bool {
        fetched.watermark >= self.last_eviction
    }

    /// The record as it stands now: the archive's rows up to its watermark, then those that are still at hand.
    fn read(&self, id: ArchiveId, fetched: Option<&Fetched>) -> Option<ArchiveRecord> {
        let at_hand = self.unarchived.range((id, 0)..=(id, u64::MAX)).map(|(_, (_, row))| row);
        if self.unarchived.contains_key(&(id, 0)) {
            return row::fold(at_hand);
        }
        let Fetched { watermark, rows } = fetched?;
        // An archive that is being remade still has rows from past its watermark.
        let stored = rows.iter().filter(|row| row.key().0 == id && row.key().1 <= *watermark);
        row::fold(stored.chain(at_hand.filter(|row| row.key().1 > *watermark)))
    }
}

impl PartitionState {
    fn evict(&mut self, born_before: Timestamp, entry: &Entry) {
        let evicted = (self.orders.evict(born_before).into_iter())
            .chain(self.inventory.evict(born_before))
            .chain(self.webhooks.evict(born_before));
        for settled in evicted {
            self.time.seen.add(settled.id().born());
            self.archive.unarchived.insert((settled.id(), 0), (entry.seq, Archived::Whole(settled)));
        }
    }

    /// For an event on an order that has been evicted.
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

    /// Those of the ids that only the archive can tell of.
    pub(crate) fn archived_among(&self, ids: &[ArchiveId]) -> Vec<ArchiveId> {
        let may_be_there =
            |id: &ArchiveId| self.is_evicted(*id) && !self.archive.unarchived.contains_key(&(*id, 0));
        ids.iter().copied().filter(|id| self.archive.last_eviction > 0 && may_be_there(id)).collect()
    }

    /// Puts back whatever of these was evicted, for as long as one decision takes.
    pub(crate) fn borrow(&mut self, ids: &[ArchiveId], fetched: Option<&Fetched>) -> Vec<ArchiveRecord> {
        let mut borrowed = Vec::new();
        for &id in ids {
            if self.is_evicted(id)
                && let Some(settled) = self.archive.read(id, fetched)
            {
                self.recall(&settled);
                borrowed.push(settled);
            }
        }
        borrowed
    }

    pub(crate) fn give_back(&mut self, borrowed: &ArchiveRecord) {
        match borrowed {
            ArchiveRecord::Order(order) => self.orders.remove(order.id),
            ArchiveRecord::Reservation(reservation) => self.inventory.remove(reservation),
            ArchiveRecord::Delivery { delivery, .. } => self.webhooks.remove(delivery.id),
        }
    }

    pub(crate) fn recall(&mut self, settled: &ArchiveRecord) {
        match settled {
            ArchiveRecord::Order(order) => self.orders.recall(order),
            ArchiveRecord::Reservation(reservation) => self.inventory.recall(reservation),
            ArchiveRecord::Delivery { delivery, body } => self.webhooks.recall(delivery, body),
        }
    }

    pub(crate) fn is_evicted(&self, id: ArchiveId) -> bool {
        self.archive.is_behind_horizon(id.born())
            && match id {
                ArchiveId::Order(id) => self.orders.get(id).is_none(),
                ArchiveId::Reservation(id) => !self.inventory.has_reservation(id),
                ArchiveId::Delivery(id) => !self.webhooks.has_delivery(id),
            }
    }

    /// Takes out what the entries up to `watermark` evicted, which from now on is the archive's to keep.
    pub fn take_evicted(&mut self, watermark: u64) -> Vec<Archived> {
        let Archive { unarchived, last_eviction, .. } = &mut self.archive;
        let leave = |(_, (seq, row))| {
            *last_eviction = u64::max(*last_eviction, seq);
            row
        };
        unarchived.extract_if(.., |_, (seq, _)| *seq <= watermark).map(leave).collect()
    }

    /// How many rows [`PartitionState::take_evicted`] could give.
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
