//! What can befall a market's clock, as an embedded shop meets it.

use std::time::Duration;

use tillroll_events::Timestamp;

use super::Market;
use crate::runtime::clock::DEFAULT_SETTLE;

impl Market {
    /// With a clock that nothing has confirmed.
    pub(crate) fn start_at(&self, time: Timestamp) {
        let mut state = self.state();
        (state.now, state.clock_steps, state.is_clock_settled) = (time, 0, false);
        drop(state);
        self.restart_after(Duration::ZERO);
    }

    /// A step that is believed.
    pub(crate) fn step_clock_to(&self, time: Timestamp) {
        let mut state = self.state();
        (state.now, state.clock_steps, state.is_clock_settled) = (time, state.clock_steps + 1, false);
        drop(state);
        self.wait(Duration::ZERO);
    }

    pub(crate) fn let_clock_settle(&self) {
        self.state().is_clock_settled = true;
        self.wait(DEFAULT_SETTLE);
    }
}
