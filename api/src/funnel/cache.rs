//! A short-lived, bounded cache in which concurrent misses of a key share one load.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tillroll_commands::Refusal;
use tokio::sync::OnceCell;

type Load<V> = Arc<OnceCell<Result<V, Refusal>>>;

pub(super) struct Cache<K, V> {
    fresh_for: Duration,
    capacity: usize,
    /// Each key's load, and when it began.
    loads: Mutex<HashMap<K, (Instant, Load<V>)>>,
}

impl<K: Copy + Eq + Hash, V: Clone> Cache<K, V> {
    pub(super) fn new(fresh_for: Duration, capacity: usize) -> Self {
        Self { fresh_for, capacity, loads: Mutex::default() }
    }

    /// A refusal goes to everyone who waited for that load, but is not cached.
    pub(super) async fn get(
        &self,
        key: K,
        load: impl Future<Output = Result<V, Refusal>>,
    ) -> Result<V, Refusal> {
        let loaded = self.current(key).get_or_init(|| load).await.clone();
        loaded.inspect_err(|_| drop(self.loads.lock().remove(&key)))
    }

    fn current(&self, key: K) -> Load<V> {
        let (mut loads, now) = (self.loads.lock(), Instant::now());
        if let Some((_, load)) = loads.get(&key).filter(|(began, _)| now - *began < self.fresh_for) {
            return load.clone();
        }
        if loads.len() >= self.capacity {
            loads.clear();
        }
        let load = Load::default();
        loads.insert(key, (now, load.clone()));
        load
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn misses_share_one_load_and_neither_refusals_nor_too_many_keys_are_kept() {
        let (cache, loads) = (Cache::new(Duration::from_hours(1), 4), Cell::new(0));
        let load = async || {
            tokio::task::yield_now().await;
            Ok(loads.replace(loads.get() + 1))
        };
        assert_eq!(cache.get(0, async { Err(Refusal::Busy) }).await, Err(Refusal::Busy));
        assert_eq!(join_all((0..9).map(|_| cache.get(0, load()))).await, vec![Ok(0); 9]);
        join_all((1..100).map(|key| cache.get(key, load()))).await;
        assert!(cache.loads.lock().len() <= 4);
    }
}
