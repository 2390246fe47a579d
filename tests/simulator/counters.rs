//! Counts what happened, so that a run cannot pass by doing nothing.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Counters(Mutex<BTreeMap<&'static str, u64>>);

impl Counters {
    /// Counts `kind` if it happened, and returns `happened`. Every kind passed here must happen in some run.
    pub fn count(&self, kind: &'static str, happened: bool) -> bool {
        *self.0.lock().entry(kind).or_default() += u64::from(happened);
        happened
    }

    pub fn add(&self, other: &Self) {
        for (kind, count) in other.0.lock().iter() {
            *self.0.lock().entry(kind).or_default() += count;
        }
    }

    pub fn never_seen(&self) -> Vec<&'static str> {
        self.0.lock().iter().filter(|(_, count)| **count == 0).map(|(kind, _)| *kind).collect()
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.lock().iter().try_for_each(|(kind, count)| writeln!(formatter, "{count:>9}  {kind}"))
    }
}
