//! How far a long job has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counted by a job and read by whoever started it. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Adds to the total, so that a job may announce its work piece by piece.
    pub fn expect(&self, steps: u64) {
        self.0.total.fetch_add(steps, Relaxed);
    }

    pub fn advance(&self, steps: u64) {
        self.0.done.fetch_add(steps, Relaxed);
    }

    pub fn done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// Never less than what is done: a log grows while it is read.
    pub fn total(&self) -> u64 {
        self.0.total.load(Relaxed).max(self.done())
    }
}
