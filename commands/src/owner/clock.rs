//! What an owner does when its clock is in doubt, has stepped, or turns out to have been ahead.

use tillroll_events::{ClockEvent, Timestamp};

use super::{Envelope, Listed, Owner};
use crate::archive::MoveHorizon;
use crate::clock::{
    FAR_AHEAD, LONGEST_PLAIN_GAP, NoteClock, Reading, RepairDates, SMALLEST_STEP, bring_timers_forward,
};

/// How the clock stands to a partition's log.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ClockStatus {
    Trusted,
    /// What cannot be undone waits for the clock to settle.
    FarPastLog,
    /// Nothing waits, and the log's dates have not been corrected.
    BehindLog,
}

/// What an owner remembers of its clock.
#[derive(Default)]
pub(super) struct ClockMemory {
    last: Option<Reading>,
    /// The latest time that the owner has seen, on its clock or in any partition.
    reached: Timestamp,
    is_repairing: bool,
}

impl<T> Owner<T> {
    /// Tells a new owner how far the other partitions had come, so that being idle does not look like downtime.
    pub fn note_time_reached(&mut self, reached: Timestamp) {
        self.clock.reached = self.clock.reached.max(reached);
    }

    pub fn clock_status(&self) -> ClockStatus {
        if self.shop.time.doubted_after.is_some() {
            ClockStatus::FarPastLog
        } else if self.clock.last.is_some_and(|last| self.shop.time.is_ahead_of(last.now)) {
            ClockStatus::BehindLog
        } else {
            ClockStatus::Trusted
        }
    }

    /// Comes before every input, so that nothing is decided at a time that has not been looked at.
    pub(super) fn follow_clock(&mut self, reading: Reading) {
        let now = reading.now;
        match self.clock.last.replace(reading) {
            None if !self.shop.time.seen.past(now + SMALLEST_STEP).is_empty() => self.catch_up_with(now),
            Some(last) if now + SMALLEST_STEP < last.now => {
                (self.serving_since, self.retries) = (now, Default::default());
                self.catch_up_with(now);
            }
            Some(last) if last.steps != reading.steps => self.step_forward(last.now, now),
            _ => {}
        }
        if self.may_correct(reading) {
            self.note_clock(ClockEvent::Corrected { today: now.day_in(&self.settings.zone) }, now);
            self.clock.reached = now;
            self.catch_up_with(now);
        }
        self.weigh_doubt(reading);
        if self.shop.archive.horizon.is_after(now) {
            self.move_horizon(reading);
        }
    }

    /// For when things may have been dated by a clock that was ahead of `now`.
    fn catch_up_with(&mut self, now: Timestamp) {
        bring_timers_forward(&mut self.shop, now);
        self.clock.is_repairing = !self.shop.time.seen.past(now + FAR_AHEAD).is_empty();
    }

    fn step_forward(&mut self, last: Timestamp, now: Timestamp) {
        // Providers get their grace again, as they do after downtime.
        self.serving_since = now;
        let from = last.max(self.shop.time.latest);
        if from + SMALLEST_STEP < now && self.shop.receipts.first_expiry().is_some() {
            self.note_clock(ClockEvent::SteppedForward { from }, now);
        }
    }

    /// A clock that has just gone back may be the wrong one. It prevails over the log once it has settled, or at
    /// once if it has returned from a time that was in doubt, or if it started in a gap in the log's dates.
    fn may_correct(&self, Reading { now, steps, is_settled }: Reading) -> bool {
        let time = &self.shop.time;
        let has_returned = time.doubted_after.is_some_and(|reached| reached <= now + FAR_AHEAD);
        time.is_ahead_of(now)
            && (is_settled || has_returned || steps == 0 && time.began_by(now))
            && time.looks_misdated(now)
    }

    fn weigh_doubt(&mut self, Reading { now, is_settled, .. }: Reading) {
        let reached = self.clock.reached.max(self.shop.time_reached());
        self.clock.reached = reached.max(now);
        let is_doubtful = |reached| !is_settled && now > reached + LONGEST_PLAIN_GAP;
        match self.shop.time.doubted_after {
            None if reached > Timestamp::MIN && is_doubtful(reached) => {
                self.note_clock(ClockEvent::Doubted { log_reached: reached }, now);
            }
            Some(reached) if !is_doubtful(reached) => {
                self.note_clock(ClockEvent::Trusted, now);
                self.shop.agenda.release_held_back();
            }
            _ => {}
        }
    }

    pub(super) fn repair_dates(&mut self, now: Timestamp) {
        if self.clock.is_repairing && !self.shop.time.is_ahead_of(now) {
            let repair = RepairDates { partition: self.partition }.wrap();
            let (reply, _) = self.execute(repair, Envelope::SYSTEM, Vec::new(), now);
            self.clock.is_repairing = reply.ok().and_then(RepairDates::unwrap_reply).unwrap_or(false);
        }
    }

    pub(super) fn move_horizon(&mut self, Reading { now, is_settled, .. }: Reading) {
        let command = MoveHorizon { partition: self.partition, may_forget_keys: is_settled };
        if command.next(&self.shop, now, &self.settings).is_some() {
            let _ = self.execute(command.wrap(), Envelope::SYSTEM, Vec::new(), now);
        }
    }

    fn note_clock(&mut self, event: ClockEvent, now: Timestamp) {
        let note = NoteClock { partition: self.partition, event }.wrap();
        let _ = self.execute(note, Envelope::SYSTEM, Vec::new(), now);
    }
}
