//! What an owner records when its clock has done something other than run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Day, OrderId, Timestamp};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClockEvent {
    /// The clock is over a day past the log, which may be downtime or a mistake. What cannot be undone waits.
    Doubted { log_reached: Timestamp },
    /// The doubt is over: the clock has held its course, or has come back.
    Trusted,
    /// The clock stepped from this time to the entry's. Idempotency keys do not age by the step.
    SteppedForward { from: Timestamp },
    /// The earlier entries that are dated after this one were written by a clock that was ahead.
    Corrected { today: Day },
    /// These were booked on a day that has not come, and belong to this one instead.
    Rebooked { day: Day, bookings: Vec<BookingPosition> },
}

/// Where a booking stands in its partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct BookingPosition {
    pub seq: u64,
    /// Its place among the entry's events.
    pub index: usize,
    pub order_id: OrderId,
}
