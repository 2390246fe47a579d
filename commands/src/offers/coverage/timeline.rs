//! Discounts' windows in order of their starts, so that finding those that overlap a window does not read them all.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{DiscountId, Window};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Timeline {
    by_start: Vec<(Window, DiscountId)>,
    /// The longest window's length. A window that starts more than this before another cannot reach into it.
    longest: Duration,
}

impl Timeline {
    pub(super) fn insert(&mut self, window: Window, discount_id: DiscountId) {
        let place = self.by_start.partition_point(|(other, _)| other.starts_at <= window.starts_at);
        self.by_start.insert(place, (window, discount_id));
        self.longest = self.longest.max(window.ends_at.since(window.starts_at));
    }

    pub(super) fn remove(&mut self, discount_id: DiscountId) {
        self.by_start.retain(|(_, other)| *other != discount_id);
    }

    pub(super) fn overlapping(&self, window: Window) -> impl Iterator<Item = DiscountId> {
        let first =
            self.by_start.partition_point(|(other, _)| other.starts_at < window.starts_at - self.longest);
        let candidates =
            self.by_start[first..].iter().take_while(move |(other, _)| other.starts_at < window.ends_at);
        candidates.filter(move |(other, _)| other.overlaps(window)).map(|(_, discount_id)| *discount_id)
    }
}
