//! Keeps a wrong clock from doing anything that cannot be undone.
//!
//! A node's [`Clock`] decides which time to believe. An owner that cannot yet rely on that time holds back
//! its irreversible timers, and one that finds its log dated ahead repairs what the wrong dates would delay.

mod log_time;
mod repair;
mod rule;
mod spans;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tillroll_events::Timestamp;

pub(crate) use self::log_time::{LogTime, MAX_TRUSTED_GAP, NoteClock};
pub(crate) use self::repair::RepairDates;
pub use self::rule::{Clock, ClockFault, DEFAULT_SETTLE, Reading};
pub(crate) use self::spans::Spans;
use crate::core::time::{FAR_AHEAD, MIN_STEP};

/// Whether a wait of this `length` that ends at `until` is over. A clock that steps back does not prolong the wait.
pub(crate) fn has_run_out(until: Timestamp, length: Duration, now: Timestamp) -> bool {
    until <= now || until > now + length + MIN_STEP
}
