//! The rows of the archive.

use serde::{Deserialize, Serialize};
use tillroll_events::{ArchiveId, ArchiveRecord, OrderChange, OrderId};

/// A row of the archive. A replay of the log always gives the same rows, wherever it stops to store them.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Archived {
    /// A record as it stood when it was evicted.
    Whole(ArchiveRecord),
    Changes(LateChanges),
}

/// The changes that one entry made to an evicted order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LateChanges {
    pub order_id: OrderId,
    pub seq: u64,
    pub changes: Vec<OrderChange>,
}

/// A record's id, and then 0 for the whole record or the sequence number of the entry that changed it.
pub type RowKey = (ArchiveId, u64);

impl Archived {
    pub fn key(&self) -> RowKey {
        match self {
            Self::Whole(record) => (record.id(), 0),
            Self::Changes(late) => (late.order_id.into(), late.seq),
        }
    }
}

/// Applies one record's later changes to it. The rows must be in the order of their keys.
pub(super) fn fold<'a>(mut rows: impl Iterator<Item = &'a Archived>) -> Option<ArchiveRecord> {
    let Archived::Whole(whole) = rows.next()? else { return None };
    let mut record = whole.clone();
    for row in rows {
        if let (ArchiveRecord::Order(order), Archived::Changes(late)) = (&mut record, row) {
            late.changes.iter().for_each(|change| order.apply(change));
        }
    }
    Some(record)
}
