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
mod timers;

use std::time::Duration;

use tillroll_events::Timestamp;

pub(crate) use self::log_time::{LONGEST_PLAIN_GAP, LogTime, NoteClock};
pub(crate) use self::repair::RepairDates;
pub(crate) use self::rule::SMALLEST_STEP;
pub use self::rule::{Clock, ClockFault, DEFAULT_SETTLE, Reading};
pub(crate) use self::spans::Spans;
pub(crate) use self::timers::bring_timers_forward;

/// A date that is less far ahead than this is left to pass by itself.
pub(crate) const FAR_AHEAD: Duration = Duration::from_hours(1);

/// Whether a wait of that length, which ends `until`, is over. A clock that steps back does not prolong it.
pub(crate) fn has_run_out(until: Timestamp, length: Duration, now: Timestamp) -> bool {
    until <= now || until > now + length + SMALLEST_STEP
}
