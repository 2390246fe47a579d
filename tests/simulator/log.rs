//! A log in memory. It keeps whatever lands, but an append may land late, twice, in part or never.

use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Record};

use super::world::{PARTITIONS, Sim};

type Records = Vec<Vec<u8>>;

/// A record, and what the log's rule makes of it. That is the same for every reader, so it is worked out once.
struct Landed {
    bytes: Vec<u8>,
    entry: Option<Arc<Entry>>,
    after: Cursor,
}

#[derive(Default)]
pub struct Log(Mutex<[Vec<Landed>; PARTITIONS as usize]>);

impl Log {
    pub fn records(&self) -> Vec<Records> {
        self.0.lock().iter().map(|landed| landed.iter().map(|each| each.bytes.clone()).collect()).collect()
    }

    pub fn end(&self, partition: Partition) -> i64 {
        self.0.lock()[usize::from(partition)].len() as i64
    }

    /// Moves the cursor up to `end`, and returns the entries that count.
    pub fn read(&self, partition: Partition, cursor: &mut Cursor, end: i64) -> Vec<Arc<Entry>> {
        let landed = &self.0.lock()[usize::from(partition)][..end.max(cursor.offset) as usize];
        let (before, unread) = landed.split_at(cursor.offset as usize);
        assert_eq!(*cursor, cursor_after(before), "a cursor disagrees with the log");
        *cursor = cursor_after(landed);
        unread.iter().filter_map(|each| each.entry.clone()).collect()
    }

    /// `None` unless an entry that counts is there.
    pub fn entry_at(&self, partition: Partition, offset: i64) -> Option<Arc<Entry>> {
        self.0.lock()[usize::from(partition)].get(offset as usize)?.entry.clone()
    }

    fn land(&self, partition: Partition, records: &[Vec<u8>]) -> Vec<i64> {
        let landed = &mut self.0.lock()[usize::from(partition)];
        let land = |bytes: &Vec<u8>| {
            let mut after = cursor_after(landed);
            let entry = match after.read(after.offset, bytes).expect("what lands is never damaged") {
                Some(Record::Data(entry)) => Some(Arc::new(entry)),
                _ => None,
            };
            landed.push(Landed { bytes: bytes.clone(), entry, after });
            after.offset - 1
        };
        records.iter().map(land).collect()
    }
}

fn cursor_after(landed: &[Landed]) -> Cursor {
    landed.last().map(|last| last.after).unwrap_or_default()
}

/// The offsets of the records, or `None` if the outcome is unknown.
pub async fn append(sim: &Arc<Sim>, partition: Partition, mut records: Records) -> Option<Vec<i64>> {
    sim.travel("log: slow").await;
    if sim.strikes("log: append lost", 300) {
        return None;
    }
    if sim.strikes("log: append lands after it has failed", 300) {
        land_later(sim, partition, records);
        return None;
    }
    if records.len() > 1 && sim.strikes("log: one record of a group lost", 40) {
        records.remove(sim.dice.within(0..=records.len() - 1));
        sim.log.land(partition, &records);
        return None;
    }
    if sim.strikes("log: append repeated at once", 50) {
        sim.log.land(partition, &records[..sim.dice.within(1..=records.len())]);
    }
    let offsets = sim.log.land(partition, &records);
    if sim.strikes("log: append repeated later", 50) {
        land_later(sim, partition, records);
    }
    sim.travel("log: slow").await;
    (!sim.strikes("log: acknowledgement lost", 300)).then_some(offsets)
}

fn land_later(sim: &Arc<Sim>, partition: Partition, records: Records) {
    sim.start(|sim| async move {
        sim.sleep(sim.dice.millis(1..=1_000)).await;
        sim.log.land(partition, &records);
    });
}
