//! Checks that each application is submitted once, and is decided at most once and as it was submitted.

use std::collections::BTreeMap;

use tillroll_events::{Application, ApplicationId, ApplicationStatus, Wanted};

use super::{Faults, require};

#[derive(Default)]
pub(super) struct ApplicationChecker {
    /// What each application asks for, until it is decided.
    known: BTreeMap<ApplicationId, Option<Box<Wanted>>>,
}

impl ApplicationChecker {
    pub fn record(&mut self, Application { id, wanted, status, .. }: &Application, faults: &mut Faults) {
        let is_pending = *status == ApplicationStatus::Pending;
        match self.known.insert(*id, is_pending.then(|| Box::new(wanted.clone()))) {
            None => require!(faults, is_pending, "{id} is {status}, but was never submitted"),
            Some(_) if is_pending => faults.note(format!("{id} is submitted twice")),
            Some(None) => faults.note(format!("{id} is decided twice")),
            Some(Some(asked)) => {
                require!(faults, *asked == *wanted, "{id} is {status} for something else than it asked for")
            }
        }
    }
}
