//! Corrects the bookings, subscriptions and flags that a wrong clock dated in the future.

use serde::{Deserialize, Serialize};
use tillroll_events::{ClockEvent, Event, Partition, Route};

use crate::{Command, Context, Decision, PartitionState, Refusal};

/// The most repairs of each kind in one record, so that the record stays small.
const REPAIRS_PER_RECORD: usize = 200;

/// An owner sends this to itself once its clock has been corrected. The reply says whether there may be more to repair.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RepairDates {
    pub(crate) partition: Partition,
}

impl Command for RepairDates {
    const NAME: &str = "RepairDates";

    type Reply = bool;

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<bool>, Refusal> {
        let mut events = Vec::from_iter(rebooked(state, context));
        events.extend(state.subscriptions.rescheduled(context).take(REPAIRS_PER_RECORD));
        events.extend(state.buyers.misdated_flags_cleared(context).take(REPAIRS_PER_RECORD));
        let found_any = !events.is_empty();
        Ok(Decision::record(events, found_any))
    }
}

fn rebooked(state: &PartitionState, context: &Context) -> Option<Event> {
    let day = state.settlement_day(context);
    let ahead = state.time.movable_bookings.iter().filter(|(_, booked_on)| **booked_on > day);
    let bookings: Vec<_> = ahead.map(|(position, _)| *position).take(REPAIRS_PER_RECORD).collect();
    (!bookings.is_empty()).then_some(Event::Clock(ClockEvent::Rebooked { day, bookings }))
}
