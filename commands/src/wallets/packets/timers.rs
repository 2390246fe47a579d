//! Expires a red packet on time.

use serde::{Deserialize, Serialize};
use tillroll_events::{RedPacketId, Timestamp};

use super::ExpirePacket;
use crate::PartitionState;
use crate::core::timer::{FutureTimer, NoCall, Timer, Work};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PacketTimer(pub(super) RedPacketId);

impl Timer for PacketTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(Work::command(ExpirePacket { packet_id: self.0 }))
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        Some(self.0.created_at())
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_deadline(self.0.created_at())
    }
}
