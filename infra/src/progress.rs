//! How far a long job has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

/// A job's progress, updated by the job and read by whoever started it. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    stage: Mutex<&'static str>,
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// Starts a new stage, and resets the counts.
    pub fn begin(&self, stage: &'static str, steps: u64) {
        *self.0.stage.lock() = stage;
        self.0.done.store(0, Relaxed);
        self.0.total.store(steps, Relaxed);
    }

    /// The stage's name, which is empty if the job has only one stage.
    pub fn stage(&self) -> &'static str {
        *self.0.stage.lock()
    }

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

    /// The total is never less than `done`, although a log can grow while it is read.
    pub fn total(&self) -> u64 {
        self.0.total.load(Relaxed).max(self.done())
    }
}
