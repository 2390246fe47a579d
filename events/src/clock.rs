//! What an owner records when its clock jumps, or may have jumped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Day, OrderId, Timestamp};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClockEvent {
    /// The clock is over a day past the log's last entry, which may be downtime or a wrong clock. Timers with
    /// irreversible effects wait until the doubt ends.
    Doubted { log_reached: Timestamp },
    /// The doubt is over: the clock has run steadily for long enough, or has come back.
    Trusted,
    /// The clock stepped forward from `from` to the entry's time. The step does not count towards the age of
    /// idempotency keys.
    SteppedForward { from: Timestamp },
    /// The earlier entries that are dated after this one were written by a clock that was ahead.
    Corrected { today: Day },
    /// These bookings were dated on a day that has not come yet, and move to `day`.
    Rebooked { day: Day, bookings: Vec<BookingPosition> },
}

/// Where a booking is in its partition's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct BookingPosition {
    pub seq: u64,
    /// The booking's index among the entry's events.
    pub index: usize,
    pub order_id: OrderId,
}
