//! Counting requests in fixed windows of the clock, in bounded memory, with room for other nodes' counts.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::time::Duration;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tillroll_events::Timestamp;

const SHARDS: usize = 16;
/// Fills a table of 8,192 places without making it grow.
const SUBJECTS_IN_A_SHARD: usize = 7_168;

/// So many requests in each window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rate {
    Off,
    Of(NonZeroU32, Duration),
}

pub(super) struct Limiter<K> {
    most: u32,
    pub(super) window: Duration,
    picker: RandomState,
    shards: [Mutex<Shard<K>>; SHARDS],
}

struct Shard<K> {
    window: i64,
    tallies: HashMap<K, Tally>,
    /// Whose counts the other nodes should be told.
    news: HashSet<K>,
}

#[derive(Default)]
struct Tally {
    own: u32,
    others: u32,
}

/// This node's count for one subject in one window.
pub(super) struct News<K> {
    pub(super) subject: K,
    pub(super) window: i64,
    pub(super) own: u32,
}

impl<K: Clone + Eq + Hash> Limiter<K> {
    pub(super) fn new(rate: Rate) -> Option<Self> {
        let Rate::Of(most, window) = rate else { return None };
        let shard =
            |_| Mutex::new(Shard { window: 0, tallies: HashMap::default(), news: HashSet::default() });
        Some(Self {
            most: most.get(),
            window,
            picker: RandomState::default(),
            shards: std::array::from_fn(shard),
        })
    }

    /// Counts a request, or says how long it is until the next window.
    pub(super) fn admit(&self, subject: &K, clock: impl FnOnce() -> Timestamp) -> Result<(), Duration> {
        let shard = &mut *self.shard(subject).lock();
        // Read under the lock, or two threads could take the shard back and forth between windows.
        let (now, length) = (clock().ms(), self.window.as_millis() as i64);
        shard.enter(now / length);
        let tally = shard.tallies.entry(subject.clone()).or_default();
        if tally.own.saturating_add(tally.others) >= self.most {
            return Err(Duration::from_millis((length - now % length) as u64));
        }
        tally.own += 1;
        // Nearly everyone in a rush stays far below their limit, and so costs Redis nothing.
        if tally.own >= self.most / 10 {
            shard.news.insert(subject.clone());
        }
        if shard.tallies.len() >= SUBJECTS_IN_A_SHARD {
            shard.forget_the_quiet();
        }
        Ok(())
    }

    pub(super) fn take_news(&self) -> Vec<News<K>> {
        let mut all = Vec::new();
        for shard in &self.shards {
            let Shard { window, tallies, news } = &mut *shard.lock();
            all.extend(news.drain().map(|subject| News {
                own: tallies[&subject].own,
                window: *window,
                subject,
            }));
        }
        all
    }

    /// Takes in what the other nodes have counted. With nothing, the news did not get out and is kept.
    pub(super) fn hear_back(&self, news: News<K>, others: Option<u32>) {
        let shard = &mut *self.shard(&news.subject).lock();
        match (shard.tallies.get_mut(&news.subject).filter(|_| shard.window == news.window), others) {
            (Some(tally), Some(others)) => tally.others = tally.others.max(others),
            (Some(_), None) => drop(shard.news.insert(news.subject)),
            (None, _) => {}
        }
    }

    fn shard(&self, subject: &K) -> &Mutex<Shard<K>> {
        &self.shards[self.picker.hash_one(subject) as usize % SHARDS]
    }
}

impl<K: Eq + Hash> Shard<K> {
    fn enter(&mut self, window: i64) {
        if std::mem::replace(&mut self.window, window) != window {
            self.tallies.clear();
            self.news.clear();
        }
    }

    /// Frees at least half, so that a flood of newcomers neither fills memory nor frees the worst callers.
    fn forget_the_quiet(&mut self) {
        let mut least = 2;
        while self.tallies.len() > SUBJECTS_IN_A_SHARD / 2 {
            self.tallies.retain(|_, tally| u64::from(tally.own) + u64::from(tally.others) >= least);
            least *= 2;
        }
        self.news.retain(|subject| self.tallies.contains_key(subject));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limiter(most: u32, seconds: u64) -> Limiter<u32> {
        Limiter::new(Rate::Of(most.try_into().unwrap(), Duration::from_secs(seconds))).unwrap()
    }

    fn admitted(limiter: &Limiter<u32>, subject: u32, tries: usize, ms: i64) -> usize {
        (0..tries).filter(|_| limiter.admit(&subject, || Timestamp::from_ms(ms)).is_ok()).count()
    }

    #[test]
    fn each_subject_gets_its_count_in_each_window() {
        let limiter = limiter(3, 10);
        assert_eq!([admitted(&limiter, 1, 9, 12_000), admitted(&limiter, 2, 9, 12_000)], [3, 3]);
        assert_eq!(limiter.admit(&1, || Timestamp::from_ms(19_999)), Err(Duration::from_millis(1)));
        assert_eq!(admitted(&limiter, 1, 9, 20_000), 3);
    }

    #[test]
    fn other_nodes_are_heard_from_a_tenth_of_the_limit_on_and_only_about_this_window() {
        let limiter = limiter(100, 1);
        admitted(&limiter, 1, 9, 0);
        assert!(limiter.take_news().is_empty());
        admitted(&limiter, 1, 1, 0);
        limiter.hear_back(limiter.take_news().remove(0), None);
        limiter.hear_back(limiter.take_news().remove(0), Some(70));
        assert_eq!(admitted(&limiter, 1, 100, 0), 20);

        let late = limiter.take_news().remove(0);
        admitted(&limiter, 1, 1, 1_000);
        limiter.hear_back(late, Some(70));
        assert_eq!(admitted(&limiter, 1, 100, 1_000), 99);
    }

    #[test]
    fn a_flood_of_newcomers_stays_bounded_and_frees_nobody_at_the_limit() {
        let limiter = limiter(5, 1);
        admitted(&limiter, 0, 5, 0);
        assert!((1..300_000).all(|subject| admitted(&limiter, subject, 1, 0) == 1));
        assert_eq!(admitted(&limiter, 0, 1, 0), 0);
        assert!(limiter.shards.iter().all(|shard| shard.lock().tallies.len() < SUBJECTS_IN_A_SHARD));
        assert!(limiter.take_news().len() < SHARDS * SUBJECTS_IN_A_SHARD);
    }
}
