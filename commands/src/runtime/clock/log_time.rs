//! What the dates on a partition's entries say about the time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{BookingPosition, ClockEvent, Day, Event, Partition, Route, StockEvent, Timestamp};

use super::{FAR_AHEAD, Spans};
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// A clock that is further past the log than this may be wrong, and is doubted until it settles.
pub(crate) const MAX_TRUSTED_GAP: Duration = Duration::from_hours(24);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LogTime {
    /// The date on the first entry.
    first: Option<Timestamp>,
    /// The latest date on any entry since the clock was last corrected.
    pub(crate) latest: Timestamp,
    /// While the clock is in doubt, the time that the log had reached before the doubt began.
    pub(crate) doubted_after: Option<Timestamp>,
    /// Every entry's date, and the creation time of every id that a horizon may forget.
    pub(crate) seen: Spans,
    /// The bookings of the first day after a long gap. They must move to another day if the gap was a clock's mistake.
    pub(super) movable_bookings: BTreeMap<BookingPosition, Day>,
    movable_until: Option<Timestamp>,
}

impl LogTime {
    pub(crate) fn note(&mut self, entry: &Entry) {
        if self.movable_until.take_if(|until| *until < entry.at).is_some() {
            self.movable_bookings.clear();
        }
        if entry.at > self.latest + MAX_TRUSTED_GAP {
            self.movable_until = Some(entry.at + MAX_TRUSTED_GAP);
        }
        self.first.get_or_insert(entry.at);
        self.latest = self.latest.max(entry.at);
        self.seen.add(entry.at);
        for (index, event) in entry.events.iter().enumerate() {
            match event {
                Event::OrderAborted(order_id) => self.seen.add(order_id.created_at()),
                Event::Stock(StockEvent::Reserved { movement, .. }) => {
                    self.seen.add(movement.hold_id.created_at())
                }
                Event::Stock(StockEvent::Tombstoned { hold_id, .. }) => self.seen.add(hold_id.created_at()),
                Event::Usage(event) => {
                    event.order.iter().for_each(|held| self.seen.add(held.order_id.created_at()))
                }
                Event::Booked(booking) if self.movable_until.is_some() => {
                    let position = BookingPosition { seq: entry.seq, index, order_id: booking.order_id };
                    self.movable_bookings.insert(position, booking.day);
                }
                _ => {}
            }
        }
    }

    /// Whether some entry is dated far ahead of `now`, and has not been corrected.
    pub(crate) fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.latest > now + FAR_AHEAD
    }

    /// Whether the entries dated after `now` look like the work of a clock that was briefly ahead. If `now` falls
    /// within the log's history, or long before all of it, the present clock is more likely to be the wrong one.
    pub(crate) fn looks_misdated(&self, now: Timestamp) -> bool {
        let ahead = self.seen.past(now + FAR_AHEAD);
        let Some(first) = ahead.first().filter(|first| first.starts_at > now + FAR_AHEAD) else {
            return false;
        };
        let length: Duration = ahead.iter().map(|span| span.ends_at.since(span.starts_at)).sum();
        if self.began_by(now) {
            length < first.starts_at.since(now)
        } else {
            self.latest.since(first.starts_at) < MAX_TRUSTED_GAP
        }
    }

    pub(crate) fn began_by(&self, now: Timestamp) -> bool {
        self.first.is_some_and(|first| first <= now)
    }
}

impl PartitionState {
    /// The latest time in the partition that is not in doubt.
    pub fn time_reached(&self) -> Timestamp {
        self.time.doubted_after.unwrap_or(self.time.latest)
    }

    pub(crate) fn apply_clock(&mut self, event: &ClockEvent, at: Timestamp) {
        match event {
            ClockEvent::Doubted { log_reached } => self.time.doubted_after = Some(*log_reached),
            ClockEvent::Trusted => self.time.doubted_after = None,
            ClockEvent::SteppedForward { from } => self.receipts.postpone(at.since(*from)),
            ClockEvent::Corrected { today } => {
                (self.time.latest, self.time.movable_until) = (at, None);
                self.time.movable_bookings.retain(|_, day| *day > *today);
                self.last_booked_day = self.last_booked_day.min(*today);
                self.receipts.date_no_later_than(at);
                self.buyers.date_strikes_no_later_than(at);
                self.archive.horizon.date_work_no_later_than(at);
            }
            ClockEvent::Rebooked { day, bookings } => {
                bookings.iter().for_each(|moved| _ = self.time.movable_bookings.remove(moved));
                self.last_booked_day = *day;
            }
        }
    }
}

/// Logs a change in how far the clock is trusted. An owner sends this to itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NoteClock {
    pub(crate) partition: Partition,
    pub(crate) event: ClockEvent,
}

impl Command for NoteClock {
    const NAME: &str = "NoteClock";

    type Reply = ();

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, _: &PartitionState, _: &mut Context) -> Result<Decision<()>, Refusal> {
        Ok(Decision::record(vec![Event::Clock(self.event)], ()))
    }
}
