//! A log in memory. It never loses a stored record, but an append may be stored late, twice, in part or never.

use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Record};

use super::world::{PARTITIONS, Sim};

type Records = Vec<Vec<u8>>;
pub type Seqs = [u64; PARTITIONS as usize];

/// A record, with the entry that it decodes to if it is valid. Every reader would get the same result, so it is worked
/// out once.
struct StoredRecord {
    bytes: Vec<u8>,
    entry: Option<Arc<Entry>>,
    after: Cursor,
}

#[derive(Default)]
pub struct Log(Mutex<[Vec<StoredRecord>; PARTITIONS as usize]>);

impl Log {
    pub fn records(&self) -> Vec<Records> {
        self.0.lock().iter().map(|stored| stored.iter().map(|each| each.bytes.clone()).collect()).collect()
    }

    pub fn end(&self, partition: Partition) -> i64 {
        self.0.lock()[usize::from(partition)].len() as i64
    }

    /// The number of each partition's latest entry.
    pub fn seqs(&self) -> Seqs {
        self.0.lock().each_ref().map(|stored| cursor_after(stored).seq)
    }

    /// Moves the cursor up to `end`, and returns the valid entries.
    pub fn read(&self, partition: Partition, cursor: &mut Cursor, end: i64) -> Vec<Arc<Entry>> {
        let stored = &self.0.lock()[usize::from(partition)][..end.max(cursor.offset) as usize];
        let (before, unread) = stored.split_at(cursor.offset as usize);
        assert_eq!(*cursor, cursor_after(before), "a cursor disagrees with the log");
        *cursor = cursor_after(stored);
        unread.iter().filter_map(|each| each.entry.clone()).collect()
    }

    /// The entry at this offset, or `None` if there is no valid entry there.
    pub fn entry_at(&self, partition: Partition, offset: i64) -> Option<Arc<Entry>> {
        self.0.lock()[usize::from(partition)].get(offset as usize)?.entry.clone()
    }

    fn store(&self, partition: Partition, records: &[Vec<u8>]) -> Vec<i64> {
        let stored = &mut self.0.lock()[usize::from(partition)];
        let store = |bytes: &Vec<u8>| {
            let mut after = cursor_after(stored);
            let entry = match after.read(after.offset, bytes).expect("what lands is never damaged") {
                Some(Record::Data(entry)) => Some(Arc::new(entry)),
                _ => None,
            };
            stored.push(StoredRecord { bytes: bytes.clone(), entry, after });
            after.offset - 1
        };
        records.iter().map(store).collect()
    }
}

fn cursor_after(stored: &[StoredRecord]) -> Cursor {
    stored.last().map(|last| last.after).unwrap_or_default()
}

/// Returns the offsets of the records, or `None` if the outcome is unknown.
pub async fn append(sim: &Arc<Sim>, partition: Partition, mut records: Records) -> Option<Vec<i64>> {
    sim.network_delay("log: slow").await;
    if sim.inject_fault("log: append lost", 300) {
        return None;
    }
    if sim.inject_fault("log: append lands after it has failed", 300) {
        store_later(sim, partition, records);
        return None;
    }
    if records.len() > 1 && sim.inject_fault("log: one record of a group lost", 40) {
        records.remove(sim.rng.in_range(0..=records.len() - 1));
        sim.log.store(partition, &records);
        return None;
    }
    if sim.inject_fault("log: append repeated at once", 50) {
        sim.log.store(partition, &records[..sim.rng.in_range(1..=records.len())]);
    }
    let offsets = sim.log.store(partition, &records);
    if sim.inject_fault("log: append repeated later", 50) {
        store_later(sim, partition, records);
    }
    sim.network_delay("log: slow").await;
    (!sim.inject_fault("log: acknowledgement lost", 300)).then_some(offsets)
}

fn store_later(sim: &Arc<Sim>, partition: Partition, records: Records) {
    sim.start(|sim| async move {
        sim.sleep(sim.rng.millis(1..=1_000)).await;
        sim.log.store(partition, &records);
    });
}
