//! The one place that reads the time.

mod watch;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tillroll_commands::runtime::clock::{Clock, DEFAULT_SETTLE, Reading};
use tillroll_events::Timestamp;

pub use self::watch::watch_clock;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| Mutex::new(new_clock(DEFAULT_SETTLE)));
static IS_WRONG: AtomicBool = AtomicBool::new(false);

/// The time that this process trusts: the system's, unless that has jumped or the brokers contradict it.
pub fn now() -> Timestamp {
    read().now
}

pub(crate) fn read() -> Reading {
    // Both clocks are read under the lock, or a thread that had waited for it would see time go backwards.
    let (mut clock, elapsed) = (CLOCK.lock(), monotonic());
    clock.read(system_time(), elapsed)
}

/// Whether the brokers have contradicted the system clock for more than a moment.
pub(crate) fn is_wrong() -> bool {
    IS_WRONG.load(Ordering::Relaxed)
}

pub(crate) fn monotonic() -> Duration {
    STARTED.elapsed()
}

fn system_time() -> Timestamp {
    Timestamp::MIN + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn new_clock(settle: Duration) -> Clock {
    let elapsed = monotonic();
    Clock::new(system_time(), elapsed, settle)
}
