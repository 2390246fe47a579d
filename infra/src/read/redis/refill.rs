//! Finds the keys that Redis has evicted, and refills them from the log while the projectors keep running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use redis::Script;
use tillroll_events::Partition;
use tillroll_events::log::{Cursor, Entry};
use tillroll_projections::keys::{KeySlot, Keys};
use tokio::time::{Instant, sleep};

use super::{INDEX, KEYS_PER_SCAN, Redis};
use crate::StoreError;
use crate::log::Follower;
use crate::read::PartitionAssignment;
use crate::read::source::LogSource;
use crate::read::store::{ReadModelStore, StoreStatus};

const MIN_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_BETWEEN_SCANS: Duration = Duration::from_millis(50);

static FIND_LOST: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("index.lua"), include_str!("find_lost.lua"))));
static MARK_WHOLE: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!(include_str!("index.lua"), include_str!("mark_whole.lua"))));

/// A namespaced key, and how often it has been lost since it was last complete.
type Loss = (String, u64);

impl Redis {
    /// Runs forever. In a cluster, the node that projects partition 0 does this for all partitions.
    pub(in crate::read) async fn refill_evicted_keys(
        &self,
        source: &LogSource,
        assignment: &PartitionAssignment,
    ) {
        loop {
            let began = Instant::now();
            if assignment.has(0)
                && let Err(error) = self.refill_lost(source).await
            {
                // The projector meets the same outage, and logs the warning.
                tracing::debug!(%error, "cannot look for evicted keys");
            }
            // Pause at least as long as the work took, so that constant evictions cannot keep the log's readers busy.
            sleep(MIN_PAUSE.max(began.elapsed())).await;
        }
    }

    async fn refill_lost(&self, source: &LogSource) -> Result<(), StoreError> {
        let lost = self.find_lost().await?;
        if lost.is_empty() {
            return Ok(());
        }
        tracing::warn!(keys = lost.len(), "Redis has lost keys, which are filled again; check its maxmemory");
        let prefix = self.namespace.redis_key("");
        for partition in 0..self.partitions {
            let wanted = lost.iter().filter_map(|(name, _)| name.strip_prefix(&prefix)).collect();
            if !self.refill(source, partition, RefilledKeys { wanted, members: BTreeMap::new() }).await? {
                return Ok(());
            }
        }
        for some in lost.chunks(KEYS_PER_SCAN) {
            let (names, losses): (Vec<_>, Vec<_>) = some.iter().cloned().unzip();
            self.server.run::<()>(self.call(&MARK_WHOLE).key(names).arg(losses)).await?;
        }
        Ok(())
    }

    async fn find_lost(&self) -> Result<Vec<Loss>, StoreError> {
        let (index, mut scan_cursor, mut lost) = (self.namespace.redis_key(INDEX), 0, Vec::new());
        loop {
            let mut scan = redis::cmd("HSCAN");
            scan.arg(&index).arg(scan_cursor).arg("COUNT").arg(KEYS_PER_SCAN);
            let (next, entries): (u64, BTreeMap<String, i64>) = self.server.query(&scan).await?;
            let names: Vec<_> = entries.into_keys().filter(|name| !name.is_empty()).collect();
            let losses: Vec<u64> = self.server.run(self.call(&FIND_LOST).key(&names)).await?;
            lost.extend(names.into_iter().zip(losses).filter(|(_, losses)| *losses > 0));
            if next == 0 {
                return Ok(lost);
            }
            scan_cursor = next;
            sleep(PAUSE_BETWEEN_SCANS).await;
        }
    }

    /// Writes one partition's members of the lost keys, as of its checkpoint. Returns false if the whole store is being
    /// rebuilt.
    async fn refill(
        &self,
        source: &LogSource,
        partition: Partition,
        mut keys: RefilledKeys<'_>,
    ) -> Result<bool, StoreError> {
        let mut follower = Follower::start(&*source.log, partition, Cursor::default()).await?;
        loop {
            let StoreStatus::At(checkpoints) = source.check_log_id(self.status().await?).await? else {
                return Ok(false);
            };
            let checkpoint = checkpoints[usize::from(partition)];
            if checkpoint.offset < follower.cursor().offset {
                return Ok(false);
            }
            while let Some(entries) = follower.entries_before(checkpoint.offset).await? {
                keys.record(&entries);
                // The projectors share this thread.
                tokio::task::yield_now().await;
            }
            if keys.members.is_empty() {
                return Ok(true);
            }
            let members = keys.members.values().take(KEYS_PER_SCAN).flatten();
            let changes = members.map(|(slot, value)| (slot.clone(), Some(value.clone())));
            if self.apply_between(partition, checkpoint, checkpoint, changes).await? {
                keys.forget_first(KEYS_PER_SCAN);
            }
        }
    }
}

/// The members that one partition's entries have so far put into the lost keys.
struct RefilledKeys<'a> {
    wanted: BTreeSet<&'a str>,
    members: BTreeMap<&'a str, BTreeMap<KeySlot, String>>,
}

impl RefilledKeys<'_> {
    fn record(&mut self, entries: &[Entry]) {
        let mut keys = Keys::default();
        entries.iter().for_each(|entry| keys.record(entry));
        for (slot, value) in keys.into_changes() {
            let Some(key) = self.wanted.get(slot.key.as_str()) else { continue };
            let members = self.members.entry(*key).or_default();
            match value {
                Some(value) => drop(members.insert(slot, value)),
                None if slot.member.is_empty() => members.clear(),
                None => drop(members.remove(&slot)),
            }
        }
    }

    fn forget_first(&mut self, count: usize) {
        for (key, _) in std::iter::from_fn(|| self.members.pop_first()).take(count) {
            self.wanted.remove(key);
        }
    }
}
