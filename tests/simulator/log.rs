//! A log in memory. It keeps whatever lands, but an append may land late, twice, in part or never.

use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry, Record};

use super::world::{PARTITIONS, Sim};

type Records = Vec<Vec<u8>>;

#[derive(Default)]
pub struct Log(Mutex<[Records; PARTITIONS as usize]>);

impl Log {
    pub fn records(&self) -> Vec<Records> {
        self.0.lock().to_vec()
    }

    pub fn end(&self, partition: Partition) -> i64 {
        self.0.lock()[usize::from(partition)].len() as i64
    }

    /// Moves the cursor up to `end`, and returns the entries that count.
    pub fn read(&self, partition: Partition, cursor: &mut Cursor, end: i64) -> Vec<Entry> {
        let records = &self.0.lock()[usize::from(partition)];
        let mut entries = Vec::new();
        for offset in cursor.offset..end {
            let counted =
                cursor.read(offset, &records[offset as usize]).expect("what lands is never damaged");
            if let Some(Record::Data(entry)) = counted {
                entries.push(entry);
            }
        }
        entries
    }

    fn land(&self, partition: Partition, records: &[Vec<u8>]) -> Vec<i64> {
        let first = self.end(partition);
        self.0.lock()[usize::from(partition)].extend_from_slice(records);
        (first..self.end(partition)).collect()
    }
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
