//! Tells a saga that it is a retry, before it takes a step that a later change could send another way.

use serde::{Deserialize, Serialize};
use tillroll_events::{RequestKey, Route};

use super::ScopedKey;
use crate::{Context, PartitionState, Query, Refusal, Saga, World};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HasReceipt {
    route: Route,
    key: RequestKey,
    key_scope: String,
}

impl Query for HasReceipt {
    type Reply = bool;

    fn route(&self) -> Route {
        self.route
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<bool, Refusal> {
        state.receipts.has_succeeded(ScopedKey::new(self.key, &self.key_scope))
    }
}

impl<W: World> Saga<'_, W> {
    /// Whether a command with this route and key scope has already succeeded under the saga's idempotency key.
    pub(crate) async fn has_succeeded(&mut self, route: Route, key_scope: &str) -> Result<bool, Refusal> {
        let Some(key) = self.key() else { return Ok(false) };
        self.query(HasReceipt { route, key, key_scope: key_scope.into() }).await
    }
}
