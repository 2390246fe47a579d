//! A fixed-window rate limiter with bounded memory, which can include other nodes' counts. A *subject* is what is
//! limited: an IP address, a buyer or an item.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::time::Duration;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tillroll_events::Timestamp;

const SHARDS: usize = 16;
/// The most entries that a hash table of 8,192 buckets holds without growing.
const MAX_SUBJECTS_PER_SHARD: usize = 7_168;

/// A limit on the number of requests in each window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rate {
    Off,
    Of(NonZeroU32, Duration),
}

pub(super) struct Limiter<K> {
    limit: u32,
    pub(super) window: Duration,
    hasher: RandomState,
    shards: [Mutex<Shard<K>>; SHARDS],
}

struct Shard<K> {
    window: i64,
    counts: HashMap<K, RequestCount>,
    /// The subjects whose counts have yet to be sent to the other nodes.
    unshared: HashSet<K>,
}

#[derive(Default)]
struct RequestCount {
    own: u32,
    others: u32,
}

/// This node's count for one subject in one window.
pub(super) struct LocalCount<K> {
    pub(super) subject: K,
    pub(super) window: i64,
    pub(super) own: u32,
}

impl<K: Clone + Eq + Hash> Limiter<K> {
    pub(super) fn new(rate: Rate) -> Option<Self> {
        let Rate::Of(limit, window) = rate else { return None };
        let shard =
            |_| Mutex::new(Shard { window: 0, counts: HashMap::default(), unshared: HashSet::default() });
        Some(Self {
            limit: limit.get(),
            window,
            hasher: RandomState::default(),
            shards: std::array::from_fn(shard),
        })
    }

    /// Counts a request. If the subject is at its limit, returns the time until the next window instead.
    pub(super) fn admit(&self, subject: &K, clock: impl FnOnce() -> Timestamp) -> Result<(), Duration> {
        let shard = &mut *self.shard(subject).lock();
        // The clock is read under the lock, or two threads could move the shard back and forth between windows.
        let (now, length) = (clock().ms(), self.window.as_millis() as i64);
        shard.start_window(now / length);
        let count = shard.counts.entry(subject.clone()).or_default();
        if count.own.saturating_add(count.others) >= self.limit {
            return Err(Duration::from_millis((length - now % length) as u64));
        }
        count.own += 1;
        // Low counts are not shared. Nearly every buyer stays far below the limit, and so costs Redis nothing.
        if count.own >= self.limit / 10 {
            shard.unshared.insert(subject.clone());
        }
        if shard.counts.len() >= MAX_SUBJECTS_PER_SHARD {
            shard.evict_low_counts();
        }
        Ok(())
    }

    pub(super) fn take_unshared(&self) -> Vec<LocalCount<K>> {
        let mut all = Vec::new();
        for shard in &self.shards {
            let Shard { window, counts, unshared } = &mut *shard.lock();
            all.extend(unshared.drain().map(|subject| LocalCount {
                own: counts[&subject].own,
                window: *window,
                subject,
            }));
        }
        all
    }

    /// Records the other nodes' total for a subject. `None` means that the exchange failed, so `local` is sent again.
    pub(super) fn merge_remote_count(&self, local: LocalCount<K>, others: Option<u32>) {
        let shard = &mut *self.shard(&local.subject).lock();
        match (shard.counts.get_mut(&local.subject).filter(|_| shard.window == local.window), others) {
            (Some(count), Some(others)) => count.others = count.others.max(others),
            (Some(_), None) => drop(shard.unshared.insert(local.subject)),
            (None, _) => {}
        }
    }

    fn shard(&self, subject: &K) -> &Mutex<Shard<K>> {
        &self.shards[self.hasher.hash_one(subject) as usize % SHARDS]
    }
}

impl<K: Eq + Hash> Shard<K> {
    fn start_window(&mut self, window: i64) {
        if std::mem::replace(&mut self.window, window) != window {
            self.counts.clear();
            self.unshared.clear();
        }
    }

    /// Evicts at least half of the subjects, lowest counts first. A flood of new subjects therefore neither fills
    /// memory nor resets the heaviest callers.
    fn evict_low_counts(&mut self) {
        let mut min_count = 2;
        while self.counts.len() > MAX_SUBJECTS_PER_SHARD / 2 {
            self.counts.retain(|_, count| u64::from(count.own) + u64::from(count.others) >= min_count);
            min_count *= 2;
        }
        self.unshared.retain(|subject| self.counts.contains_key(subject));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limiter(limit: u32, seconds: u64) -> Limiter<u32> {
        Limiter::new(Rate::Of(limit.try_into().unwrap(), Duration::from_secs(seconds))).unwrap()
    }

    fn admitted(limiter: &Limiter<u32>, subject: u32, attempts: usize, ms: i64) -> usize {
        (0..attempts).filter(|_| limiter.admit(&subject, || Timestamp::from_ms(ms)).is_ok()).count()
    }

    #[test]
    fn each_subject_gets_its_count_in_each_window() {
        let limiter = limiter(3, 10);
        assert_eq!([admitted(&limiter, 1, 9, 12_000), admitted(&limiter, 2, 9, 12_000)], [3, 3]);
        assert_eq!(limiter.admit(&1, || Timestamp::from_ms(19_999)), Err(Duration::from_millis(1)));
        assert_eq!(admitted(&limiter, 1, 9, 20_000), 3);
    }

    #[test]
    fn counts_are_shared_from_a_tenth_of_the_limit_and_merged_only_within_their_window() {
        let limiter = limiter(100, 1);
        admitted(&limiter, 1, 9, 0);
        assert!(limiter.take_unshared().is_empty());
        admitted(&limiter, 1, 1, 0);
        limiter.merge_remote_count(limiter.take_unshared().remove(0), None);
        limiter.merge_remote_count(limiter.take_unshared().remove(0), Some(70));
        assert_eq!(admitted(&limiter, 1, 100, 0), 20);

        let late = limiter.take_unshared().remove(0);
        admitted(&limiter, 1, 1, 1_000);
        limiter.merge_remote_count(late, Some(70));
        assert_eq!(admitted(&limiter, 1, 100, 1_000), 99);
    }

    #[test]
    fn a_flood_of_newcomers_stays_bounded_and_frees_nobody_at_the_limit() {
        let limiter = limiter(5, 1);
        admitted(&limiter, 0, 5, 0);
        assert!((1..300_000).all(|subject| admitted(&limiter, subject, 1, 0) == 1));
        assert_eq!(admitted(&limiter, 0, 1, 0), 0);
        assert!(limiter.shards.iter().all(|shard| shard.lock().counts.len() < MAX_SUBJECTS_PER_SHARD));
        assert!(limiter.take_unshared().len() < SHARDS * MAX_SUBJECTS_PER_SHARD);
    }
}
