//! Ends a venue on time.

use serde::{Deserialize, Serialize};
use tillroll_events::{Timestamp, VenueId};

use super::EndVenue;
use crate::PartitionState;
use crate::core::timer::{NoCall, Timer, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct VenueTimer(pub(super) VenueId);

impl Timer for VenueTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(Work::command(EndVenue { venue_id: self.0 }))
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        Some(self.0.created_at())
    }
}
