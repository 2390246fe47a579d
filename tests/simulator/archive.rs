//! Checkpoints and the archive, in a store that is sometimes down or restored from an older copy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_commands::PartitionState;
use tillroll_commands::runtime::owner::{Archived, Fetched, Input, RowKey};
use tillroll_events::log::Cursor;
use tillroll_events::{ArchiveId, Partition};

use super::node::Signal;
use super::world::{PARTITIONS, Sim};

#[derive(Clone, Default)]
struct StoredPartition {
    cursor: Cursor,
    checkpoint: Option<Arc<[u8]>>,
    rows: BTreeMap<RowKey, Arc<Archived>>,
}

#[derive(Default)]
pub struct Archives(Mutex<[StoredPartition; PARTITIONS as usize]>);

impl Archives {
    fn of<T>(&self, partition: Partition, access: impl FnOnce(&mut StoredPartition) -> T) -> T {
        access(&mut self.0.lock()[usize::from(partition)])
    }
}

/// The cursor and state from which a replay starts.
pub fn checkpoint(sim: &Sim, partition: Partition) -> (Cursor, PartitionState) {
    let bytes = sim.archives.of(partition, |stored| stored.checkpoint.clone());
    match bytes.filter(|_| !sim.inject_fault("archive: checkpoint unreadable", 12)) {
        Some(bytes) => PartitionState::read_checkpoint(&mut &*bytes).expect("what was written can be read"),
        None => (Cursor::default(), PartitionState::new(PARTITIONS)),
    }
}

pub async fn fetch(sim: &Sim, partition: Partition, ids: &[ArchiveId]) -> Option<Fetched> {
    sim.network_delay("archive: slow").await;
    let fetched = sim.archives.of(partition, |stored| Fetched {
        watermark: stored.cursor.seq,
        rows: (ids.iter().collect::<BTreeSet<_>>().into_iter())
            .flat_map(|id| stored.rows.range((*id, 0)..=(*id, u64::MAX)))
            .map(|(_, row)| Archived::clone(row))
            .collect(),
    });
    sim.counters.count("archive: found a record", !fetched.rows.is_empty());
    let has_changed = fetched.rows.iter().any(|row| matches!(row, Archived::Changes(_)));
    sim.counters.count("archive: found an order that changed after it was archived", has_changed);
    sim.network_delay("archive: slow").await;
    (!sim.inject_fault("archive: down", 20)).then_some(fetched)
}

pub async fn keep_archiving(sim: Arc<Sim>, partition: Partition) {
    let mut old_copy = StoredPartition::default();
    loop {
        sim.sleep(sim.rng.millis(3_000..=9_000)).await;
        let Some(node) = sim.nodes.latest(partition) else { continue };
        if sim.rng.one_in(3) {
            old_copy = sim.archives.of(partition, |stored| stored.clone());
        }
        node.inbox.put(Signal::Input(Input::Archived(save(&sim, partition))));
        if sim.inject_fault("archive: put back to an older copy", 4) {
            sim.archives.of(partition, |stored| stored.clone_from(&old_copy));
        }
    }
}

/// Writes a checkpoint, archives the evicted records, and returns the new watermark.
fn save(sim: &Sim, partition: Partition) -> u64 {
    let saved = sim.archives.of(partition, |stored| stored.cursor);
    if saved.offset == sim.log.end(partition) {
        return saved.seq;
    }
    let (mut cursor, mut state) = checkpoint(sim, partition);
    sim.log.read(partition, &mut cursor, sim.log.end(partition)).iter().for_each(|entry| state.apply(entry));
    let (evicted, mut bytes) = (state.take_evicted(cursor.seq), Vec::new());
    state.write_checkpoint(cursor, &mut bytes).unwrap();
    sim.archives.of(partition, |stored| {
        stored.rows.extend(evicted.into_iter().map(|row| (row.key(), Arc::new(row))));
        (stored.cursor, stored.checkpoint) = (cursor, Some(bytes.into()));
    });
    cursor.seq
}
