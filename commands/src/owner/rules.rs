//! Which business rules an owner decides by, and what waits while they change.

use std::sync::Arc;

use super::{Owner, Request};
use crate::registry::AnyCommand::{AdoptRules, GetRules, PrepareRules, ProposeRules};
use crate::{Settings, Shop};

/// The node's own settings, under the business rules that the log has recorded.
pub(super) fn in_force(configured: &Arc<Settings>, shop: &Shop) -> Arc<Settings> {
    match &shop.rules.in_force {
        Some(rules) => Arc::new(configured.with_rules(rules.clone())),
        None => configured.clone(),
    }
}

impl<T> Owner<T> {
    /// Whether the request cannot be decided until a change of the rules has finished.
    pub fn is_paused_for(&self, request: &Request) -> bool {
        self.is_changing_rules()
            && match request {
                Request::Command(GetRules(_) | ProposeRules(_) | PrepareRules(_) | AdoptRules(_), _)
                | Request::TakeTurn(_)
                | Request::EndTurn(_)
                | Request::Cite(_) => false,
                Request::Command(..) | Request::Glance(_) | Request::Deliver(_) => true,
            }
    }

    pub(super) fn is_changing_rules(&self) -> bool {
        self.shop.rules.prepared.is_some()
    }
}
