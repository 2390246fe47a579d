//! Pausing, resuming and ending, which are the same for every kind of promotion.

use serde::{Deserialize, Serialize};
use tillroll_events::{FlashItem, OfferRefusal, RunState, Timestamp, Window, string_enum};

use crate::Refusal;

/// What an operator can do to a promotion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LifecycleAction {
    Pause,
    Resume,
    End,
}

impl LifecycleAction {
    /// Returns the state after this action. A promotion that has ended never reopens.
    pub(crate) fn applied_to(self, state: RunState, resource: &str) -> Result<RunState, Refusal> {
        match (self, state) {
            (Self::End, _) => Ok(RunState::Ended),
            (Self::Pause, RunState::Ended) => Err(Refusal::wrong_state(resource, state, "paused")),
            (Self::Resume, RunState::Ended) => Err(Refusal::wrong_state(resource, state, "resumed")),
            (Self::Pause, _) => Ok(RunState::Paused),
            (Self::Resume, _) => Ok(RunState::Active),
        }
    }
}

string_enum! {
    /// A promotion's status at a given time. It is computed from the clock, so a late timer cannot make it wrong.
    pub enum Status {
        Scheduled = "scheduled",
        Running = "running",
        Paused = "paused",
        Ended = "ended",
    }
}

impl Status {
    pub fn at(now: Timestamp, state: RunState, window: Window) -> Self {
        match state {
            RunState::Ended => Self::Ended,
            _ if now >= window.ends_at => Self::Ended,
            RunState::Paused => Self::Paused,
            RunState::Active if now < window.starts_at => Self::Scheduled,
            RunState::Active => Self::Running,
        }
    }

    pub(crate) fn check_running(self) -> Result<(), OfferRefusal> {
        match self {
            Self::Running => Ok(()),
            Self::Scheduled => Err(OfferRefusal::NotStarted),
            Self::Paused => Err(OfferRefusal::Paused),
            Self::Ended => Err(OfferRefusal::Ended),
        }
    }

    pub fn of_item(now: Timestamp, item: &FlashItem) -> Self {
        let paused_by_sale = item.sale_paused && item.state == RunState::Active;
        Self::at(now, if paused_by_sale { RunState::Paused } else { item.state }, item.window)
    }
}

/// Refuses a new window that is empty or already over.
pub(crate) fn check_window(window: Window, now: Timestamp) -> Result<(), Refusal> {
    if window.is_empty() {
        return Err(Refusal::invalid("ends_at", "must be after starts_at"));
    }
    if window.ends_at <= now {
        return Err(Refusal::invalid("ends_at", "has already passed"));
    }
    Ok(())
}
