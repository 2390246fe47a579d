//! Checks that no record's version goes back. In format 1 every version reads as 1.

use std::collections::BTreeMap;

use tillroll_events::{Event, Version};

use super::{Faults, require};
use crate::changes::Changed;

#[derive(Default)]
pub(super) struct VersionChecker {
    /// Only the records that are past their first version, which most products never are.
    latest: BTreeMap<Changed, Version>,
}

impl VersionChecker {
    pub fn record(&mut self, event: &Event, faults: &mut Faults) {
        let Some((subject, version)) = Changed::by(event) else { return };
        let latest = self.latest.get(&subject).copied().unwrap_or_default();
        require!(faults, version >= latest, "{subject} goes back from version {} to {}", latest.0, version.0);
        if version != latest {
            self.latest.insert(subject, version);
        }
    }
}
