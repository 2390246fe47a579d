//! Sums by key, for comparing what was logged with what was expected.

use std::collections::BTreeMap;

/// A key that is absent has the sum 0.
pub(super) struct Totals<K>(BTreeMap<K, i128>);

impl<K> Default for Totals<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Totals<K> {
    pub fn add(&mut self, key: K, amount: i128) {
        if amount != 0 {
            let total = self.0.entry(key).or_default();
            *total = total.saturating_add(amount);
        }
    }

    /// Each key whose sums differ, with the sum here and the sum in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a K, i128, i128)> {
        let keys = self.0.keys().chain(other.0.keys().filter(|key| !self.0.contains_key(key)));
        keys.map(|key| (key, self.of(key), other.of(key))).filter(|(_, ours, theirs)| ours != theirs)
    }

    fn of(&self, key: &K) -> i128 {
        self.0.get(key).copied().unwrap_or(0)
    }
}
