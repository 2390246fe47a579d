//! What edits of all kinds share.

use serde::{Deserialize, Serialize};
use tillroll_events::Timestamp;

use crate::Refusal;
use crate::core::receipts::KEPT_FOR;

/// An edit of a field that can be cleared. An `Option` of an `Option` would not survive the trip between nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Patch<T> {
    #[default]
    Keep,
    Clear,
    Set(T),
}

impl<T> Patch<T> {
    pub fn applied_to(self, old: Option<T>) -> Option<T> {
        match self {
            Self::Keep => old,
            Self::Clear => None,
            Self::Set(new) => Some(new),
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Patch<U> {
        match self {
            Self::Keep => Patch::Keep,
            Self::Clear => Patch::Clear,
            Self::Set(new) => Patch::Set(change(new)),
        }
    }
}

/// Refuses an edit that changes any of these fields. Each is given with whether it would change.
pub(crate) fn check_unchanged<const N: usize>(
    resource: &str,
    state: &str,
    fields: [(&str, bool); N],
) -> Result<(), Refusal> {
    match fields.into_iter().find(|(_, is_changed)| *is_changed) {
        Some((field, _)) => Err(Refusal::wrong_state(resource, state, &format!("given another {field}"))),
        None => Ok(()),
    }
}

/// A record as it was before each of its recent edits, oldest first, so that a retry can get its first reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct BeforeEdits<T>(Vec<(Timestamp, T)>);

impl<T> Default for BeforeEdits<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> BeforeEdits<T> {
    /// Records are kept for twice as long as receipts, whose expiry a wrong clock can postpone.
    pub(crate) fn push(&mut self, at: Timestamp, record: T) {
        self.0.retain(|(edited_at, _)| at < *edited_at + 2 * KEPT_FOR);
        self.0.push((at, record));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, record)| record)
    }
}
