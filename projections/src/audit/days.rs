//! Checks that a partition's settlement day never goes back, and that a booking moves only off a day in the future.

use std::collections::BTreeMap;

use tillroll_events::{Booking, BookingPosition, ClockEvent, Day, Partition};

use super::{Faults, require};

#[derive(Default)]
pub(super) struct SettlementDayChecker(BTreeMap<Partition, Days>);

#[derive(Default)]
struct Days {
    latest: Day,
    /// The sequence number of each day's first entry with a booking.
    first_entries: BTreeMap<u64, Day>,
    has_been_corrected: bool,
}

impl SettlementDayChecker {
    pub fn record(&mut self, here: Partition, seq: u64, booking: &Booking, faults: &mut Faults) {
        let (&Booking { day, order_id, .. }, days) = (booking, self.0.entry(here).or_default());
        let last = days.latest;
        require!(faults, day >= last, "{order_id} is booked on {day}, after a booking on {last}");
        days.latest = day.max(last);
        if days.day_of(seq) != Some(day) {
            days.first_entries.insert(seq, day);
        }
    }

    pub fn record_clock(&mut self, here: Partition, event: &ClockEvent, faults: &mut Faults) {
        let days = self.0.entry(here).or_default();
        match event {
            ClockEvent::Corrected { today } => {
                (days.latest, days.has_been_corrected) = (days.latest.min(*today), true)
            }
            ClockEvent::Rebooked { day, bookings } => {
                require!(faults, *day >= days.latest, "bookings move to {day}, which is closed");
                for BookingPosition { seq, order_id, .. } in bookings {
                    let was_ahead = days.has_been_corrected && days.day_of(*seq) > Some(*day);
                    require!(faults, was_ahead, "{order_id} moves to {day}, but was not booked ahead of it");
                }
                days.latest = days.latest.max(*day);
            }
            ClockEvent::Doubted { .. } | ClockEvent::Trusted | ClockEvent::SteppedForward { .. } => {}
        }
    }
}

impl Days {
    fn day_of(&self, seq: u64) -> Option<Day> {
        self.first_entries.range(..=seq).next_back().map(|(_, day)| *day)
    }
}
