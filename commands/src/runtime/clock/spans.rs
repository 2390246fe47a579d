//! A set of instants in bounded space. It may contain more than was put in, and never less.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{Timestamp, Window};

use super::FAR_AHEAD;

const MIN_GAP: Duration = FAR_AHEAD;
const MAX_SPANS: usize = 32;

/// Spans of time in order, with gaps between them.
#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Spans(Vec<Window>);

impl Spans {
    pub(crate) fn add(&mut self, at: Timestamp) {
        let place = self.0.partition_point(|span| span.ends_at + MIN_GAP <= at);
        match self.0.get_mut(place) {
            Some(span) if span.starts_at <= at + MIN_GAP => *span = joined(*span, Window::instant(at)),
            _ => self.0.insert(place, Window::instant(at)),
        }
        if self.0.get(place + 1).is_some_and(|next| next.starts_at <= self.0[place].ends_at + MIN_GAP) {
            self.close_gap_after(place);
        }
        if self.0.len() > MAX_SPANS {
            // A corrected clock lands in a gap that is wide for its distance from `at`, so such gaps are kept.
            let width = |place: &usize| {
                let (from, to) = (self.0[*place].ends_at, self.0[*place + 1].starts_at);
                to.since(from).as_millis() * 1_000_000 / at.since(from).max(to.since(at)).as_millis()
            };
            let narrowest = (0..MAX_SPANS).min_by_key(width).expect("there are gaps");
            self.close_gap_after(narrowest);
        }
    }

    fn close_gap_after(&mut self, place: usize) {
        let next = self.0.remove(place + 1);
        self.0[place] = joined(self.0[place], next);
    }

    /// The spans that end after the instant.
    pub(crate) fn past(&self, instant: Timestamp) -> &[Window] {
        &self.0[self.0.partition_point(|span| span.ends_at <= instant)..]
    }

    /// Where the span that contains the instant would end, if the instant were added.
    pub(crate) fn end_of_span_with(&self, instant: Timestamp) -> Timestamp {
        let mut spans = self.clone();
        spans.add(instant);
        spans.past(instant).first().map_or(instant, |span| span.ends_at)
    }
}

fn joined(one: Window, other: Window) -> Window {
    Window { starts_at: one.starts_at.min(other.starts_at), ends_at: one.ends_at.max(other.ends_at) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::DAY;

    fn contains(spans: &Spans, instant: Timestamp) -> bool {
        spans.past(instant).first().is_some_and(|span| span.contains(instant))
    }

    proptest! {
        #[test]
        fn nothing_that_was_added_is_lost(minutes in prop::collection::vec(0..20_000u64, 0..200)) {
            let instants = minutes.into_iter().map(|minute| Timestamp::MIN + Duration::from_mins(minute));
            let mut spans = Spans::default();
            instants.clone().for_each(|instant| spans.add(instant));
            prop_assert!(spans.0.len() <= MAX_SPANS);
            prop_assert!(spans.0.is_sorted_by(|one, next| one.ends_at < next.starts_at));
            prop_assert!(instants.into_iter().all(|instant| contains(&spans, instant)));
        }
    }

    #[test]
    fn a_recent_leap_stays_a_gap_after_years_of_longer_ones() {
        let (mut spans, today) = (Spans::default(), Timestamp::MIN + 7_000 * DAY);
        (0..=1_000).for_each(|week| spans.add(Timestamp::MIN + 7 * week * DAY));
        spans.add(today + 2 * DAY);
        assert!(!contains(&spans, today + DAY));
    }
}
