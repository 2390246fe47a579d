//! Which business rules an owner decides by, and what waits while they change.

use std::sync::Arc;

use super::Owner;
use crate::runtime::registry::Operation::{AdoptRules, GetRules, PrepareRules, ProposeRules};
use crate::{PartitionState, Request, Settings};

/// The node's own settings, with the business rules that the log has recorded.
pub(super) fn in_force(configured: &Arc<Settings>, state: &PartitionState) -> Arc<Settings> {
    match &state.rules.in_force {
        Some(rules) => Arc::new(configured.with_rules(rules.clone())),
        None => configured.clone(),
    }
}

impl<T> Owner<T> {
    /// Whether the request cannot be decided until a change of the rules has finished.
    pub fn is_paused_for(&self, request: &Request) -> bool {
        self.is_changing_rules()
            && match request {
                Request::Operation(GetRules(_) | ProposeRules(_) | PrepareRules(_) | AdoptRules(_), _)
                | Request::Lock(_)
                | Request::Unlock(_)
                | Request::Ping(_) => false,
                Request::Operation(..) | Request::ReadUncommitted(_) | Request::Deliver(_) => true,
            }
    }

    pub(super) fn is_changing_rules(&self) -> bool {
        self.state.rules.prepared.is_some()
    }
}
