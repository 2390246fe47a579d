//! Which time a node believes, given its system clock, its monotonic clock and the brokers' clock.
//!
//! Each clock is kept as an offset from the monotonic one, in milliseconds, so a step is a change of offset.

use std::time::Duration;

use tillroll_events::Timestamp;

use crate::core::time::MIN_STEP;

pub const DEFAULT_SETTLE: Duration = Duration::from_mins(10);
/// How far a node's clock may be from the brokers'. Two nodes within it are close enough to accept each other's calls.
const AGREEMENT: Duration = Duration::from_secs(25);

/// The time, and how far it can be relied on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    pub now: Timestamp,
    /// How many steps have been believed. An owner compares it to tell a step from time that has passed.
    pub steps: u32,
    /// Whether the time has run without a step for long enough, or the brokers have confirmed it from the start.
    pub is_settled: bool,
}

/// The reading of a clock that is beyond doubt.
impl From<Timestamp> for Reading {
    fn from(now: Timestamp) -> Self {
        Self { now, steps: 0, is_settled: true }
    }
}

/// A clock that is not believed, and by how many milliseconds it is ahead of the believed time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ClockFault {
    /// The system clock has stepped forward, and there are no brokers to confirm or contradict it.
    UnprovenStep(i64),
    /// The brokers contradict the system clock.
    SystemClock(i64),
    /// The brokers' clock has stepped, and the system clock has not stepped with it.
    BrokersClock(i64),
}

impl ClockFault {
    pub fn seconds_ahead(self) -> i64 {
        let (Self::UnprovenStep(ms) | Self::SystemClock(ms) | Self::BrokersClock(ms)) = self;
        ms / 1_000
    }
}

/// A clock's offset, and the monotonic time since which it has held.
#[derive(Debug, Clone, Copy)]
struct StableOffset {
    offset: i64,
    since: Duration,
}

#[derive(Debug, Clone)]
pub struct Clock {
    settle: Duration,
    believed: StableOffset,
    steps: u32,
    /// A forward step that is waiting to be believed.
    unproven: Option<StableOffset>,
    /// The offset from before the latest step back, and when that step was.
    left: Option<(StableOffset, Duration)>,
    brokers: Option<i64>,
    fault: Option<ClockFault>,
}

impl Clock {
    /// `elapsed`, here and below, is the monotonic clock. A forward step is believed after `settle`.
    pub fn new(system: Timestamp, elapsed: Duration, settle: Duration) -> Self {
        let believed = StableOffset { offset: offset(system, elapsed), since: elapsed };
        Self { settle, believed, steps: 0, unproven: None, left: None, brokers: None, fault: None }
    }

    /// Notes the brokers' time. A node that starts in disagreement with them takes their time, as the other nodes have.
    pub fn note_brokers_time(&mut self, their_time: Timestamp, elapsed: Duration) {
        let theirs = offset(their_time, elapsed);
        if self.brokers.replace(theirs).is_none() && !is_within(AGREEMENT, theirs, self.believed.offset) {
            self.believed = StableOffset { offset: theirs, since: elapsed };
        }
    }

    /// The fault that the latest reading found, if any.
    pub fn fault(&self) -> Option<ClockFault> {
        self.fault
    }

    pub fn read(&mut self, system: Timestamp, elapsed: Duration) -> Reading {
        let system = offset(system, elapsed);
        let is_confirmed = self.brokers.is_some_and(|theirs| is_within(AGREEMENT, theirs, system));
        let unproven = self.unproven.take();
        self.fault = match self.brokers {
            _ if is_confirmed => {
                self.believe(StableOffset { offset: system, since: elapsed });
                None
            }
            Some(theirs) if is_within(AGREEMENT + MIN_STEP, theirs, self.believed.offset) => {
                // Each sample of the brokers' clock differs a little, and the believed time should not jitter with it.
                if !is_within(MIN_STEP, theirs, self.believed.offset) {
                    self.believe(StableOffset { offset: theirs, since: elapsed });
                }
                Some(ClockFault::SystemClock(system - self.believed.offset))
            }
            brokers => self
                .follow_alone(system, unproven, elapsed)
                .or(brokers.map(|theirs| ClockFault::BrokersClock(theirs - self.believed.offset))),
        };
        let is_settled = elapsed >= self.believed.since + self.settle || is_confirmed && self.steps == 0;
        Reading { now: time(self.believed.offset, elapsed), steps: self.steps, is_settled }
    }

    fn follow_alone(
        &mut self,
        system: i64,
        unproven: Option<StableOffset>,
        elapsed: Duration,
    ) -> Option<ClockFault> {
        let (ahead, is_same) = (system - self.believed.offset, |course: &StableOffset| {
            is_within(MIN_STEP, course.offset, system)
        });
        if ahead <= milliseconds(MIN_STEP) {
            if !is_same(&self.believed) {
                self.left = Some((self.believed, elapsed));
            }
            self.believe(StableOffset { offset: system, since: elapsed });
            return None;
        }
        // A clock that was briefly behind and has been put right need not prove itself again.
        if let Some((course, left_at)) =
            self.left.take_if(|(left, at)| is_same(left) && elapsed < *at + self.settle)
        {
            let had_settled = left_at >= course.since + self.settle;
            self.believe(StableOffset {
                offset: system,
                since: if had_settled { course.since } else { elapsed },
            });
            return None;
        }
        let step = StableOffset {
            offset: system,
            since: unproven.filter(is_same).map_or(elapsed, |step| step.since),
        };
        if elapsed >= step.since + self.settle {
            self.believe(step);
            return None;
        }
        self.unproven = Some(step);
        Some(ClockFault::UnprovenStep(ahead))
    }

    fn believe(&mut self, course: StableOffset) {
        if is_within(MIN_STEP, course.offset, self.believed.offset) {
            self.believed.offset = course.offset;
        } else {
            (self.believed, self.steps) = (course, self.steps.saturating_add(1));
        }
    }
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn offset(time: Timestamp, elapsed: Duration) -> i64 {
    time.ms() - milliseconds(elapsed)
}

fn time(offset: i64, elapsed: Duration) -> Timestamp {
    Timestamp::from_ms(offset + milliseconds(elapsed))
}

fn is_within(tolerance: Duration, one: i64, other: i64) -> bool {
    (one - other).abs() <= milliseconds(tolerance)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{DAY, MINUTE, SECOND, id};

    const DAY_MS: i64 = 86_400_000;

    /// A node's clock, beside the true time.
    struct Node {
        clock: Clock,
        elapsed: Duration,
    }

    impl Node {
        fn starting_days_ahead(days: i64) -> Self {
            let clock = Clock::new(Self::time(Duration::ZERO, days), Duration::ZERO, DEFAULT_SETTLE);
            Self { clock, elapsed: Duration::ZERO }
        }

        fn time(elapsed: Duration, days_ahead: i64) -> Timestamp {
            Timestamp::from_ms((id::<Timestamp>("2030-11-11T00:00:00Z") + elapsed).ms() + days_ahead * DAY_MS)
        }

        fn hears_brokers(&mut self, days_ahead: i64) {
            self.clock.note_brokers_time(Self::time(self.elapsed, days_ahead), self.elapsed);
        }

        /// How many days ahead the believed time is, and whether it is settled.
        fn after(&mut self, wait: Duration, system_days_ahead: i64) -> (i64, bool) {
            self.elapsed += wait;
            let reading = self.clock.read(Self::time(self.elapsed, system_days_ahead), self.elapsed);
            let ahead = reading.now.ms() - Self::time(self.elapsed, 0).ms();
            assert_eq!(ahead % DAY_MS, 0, "the time has not kept pace with the monotonic clock");
            (ahead / DAY_MS, reading.is_settled)
        }
    }

    #[test]
    fn a_forward_step_is_believed_only_once_it_has_held_for_ten_minutes() {
        let mut node = Node::starting_days_ahead(0);
        assert_eq!(node.after(DAY, 365), (0, true));
        assert_eq!(node.clock.fault(), Some(ClockFault::UnprovenStep(365 * DAY_MS)));
        assert_eq!(node.after(9 * MINUTE, 0), (0, true));
        assert_eq!(node.clock.fault(), None);

        assert_eq!(node.after(MINUTE, 365), (0, true));
        assert_eq!(node.after(9 * MINUTE, 2), (0, true));
        assert_eq!(node.after(10 * MINUTE - SECOND, 2), (0, true));
        assert_eq!(node.after(SECOND, 2), (2, true));
    }

    #[test]
    fn a_step_back_is_believed_at_once_and_so_is_a_prompt_return() {
        let mut node = Node::starting_days_ahead(0);
        assert_eq!(node.after(DAY, -365), (-365, false));
        assert_eq!(node.after(4 * SECOND, 0), (0, true));

        assert_eq!(node.after(DAY, -365), (-365, false));
        assert_eq!(node.after(10 * MINUTE, 0), (-365, true));
    }

    #[test]
    fn a_clock_that_goes_to_and_fro_does_not_settle() {
        let mut node = Node::starting_days_ahead(365);
        assert_eq!(node.after(9 * MINUTE, 0), (0, false));
        assert_eq!(node.after(9 * MINUTE, 365), (365, false));
    }

    #[test]
    fn a_clock_that_the_brokers_contradict_is_never_believed() {
        for days in [-365, 365] {
            let mut node = Node::starting_days_ahead(0);
            node.hears_brokers(0);
            assert_eq!(node.after(SECOND, 0), (0, true));
            assert_eq!([node.after(SECOND, days).0, node.after(DAY, days).0], [0, 0]);
            assert_eq!(node.clock.fault(), Some(ClockFault::SystemClock(days * DAY_MS)));
        }
    }

    #[test]
    fn a_step_is_believed_as_soon_as_the_brokers_agree() {
        let mut node = Node::starting_days_ahead(0);
        node.hears_brokers(0);
        assert_eq!(node.after(DAY, 2), (0, true));
        node.hears_brokers(2);
        // They may share a machine, so what cannot be undone still waits.
        assert_eq!([node.after(SECOND, 2), node.after(10 * MINUTE, 2)], [(2, false), (2, true)]);
    }

    #[test]
    fn a_node_that_starts_wrong_takes_the_brokers_time() {
        let mut node = Node::starting_days_ahead(365);
        node.hears_brokers(0);
        assert_eq!([node.after(SECOND, 365), node.after(SECOND, 0)], [(0, false), (0, true)]);
    }

    #[test]
    fn brokers_whose_clock_steps_alone_are_not_followed() {
        let mut node = Node::starting_days_ahead(0);
        node.hears_brokers(0);
        node.hears_brokers(365);
        assert_eq!(node.after(DAY, 0), (0, true));
        assert_eq!(node.clock.fault(), Some(ClockFault::BrokersClock(365 * DAY_MS)));
    }
}
