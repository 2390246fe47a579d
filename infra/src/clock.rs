//! The one place that reads the time.

use std::time::{SystemTime, UNIX_EPOCH};

use tillroll_events::Timestamp;

pub fn now() -> Timestamp {
    Timestamp::MIN + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
