//! Where an event is in the log.

use tillroll_events::Event;
use tillroll_events::log::{Entry, Position};

/// Larger than the number of events that fit in one record.
const VERSIONS_PER_ENTRY: u64 = 100_000;

#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub position: Position,
    pub entry: &'a Entry,
    /// The event's index in its entry.
    pub index: usize,
}

impl<'a> Origin<'a> {
    pub fn of_each(position: Position, entry: &'a Entry) -> impl Iterator<Item = (Self, &'a Event)> {
        entry.events.iter().enumerate().map(move |(index, event)| (Self { position, entry, index }, event))
    }

    /// A number that rises with every event of a partition, and so with every change to anything that it owns.
    pub fn version(self) -> u64 {
        version(self.position.seq, self.index)
    }
}

/// The version of the event at this index in this entry.
pub(crate) fn version(seq: u64, index: usize) -> u64 {
    seq.saturating_mul(VERSIONS_PER_ENTRY).saturating_add(index as u64)
}
