//! Checks many purchase attempts in one query, so that a rush of buyers who cannot win costs the owner little.

use serde::{Deserialize, Serialize};
use tillroll_events::{BuyerId, FlashItemId, Route};

use crate::{Context, PartitionState, Query, Refusal, Saga, World};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PurchaseAttempt {
    pub buyer_id: BuyerId,
    pub code: String,
    pub quantity: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Precheck {
    /// The buyer has held the item before, so this may be a winner's retry. Only its idempotency key can tell.
    MayHaveWon,
    MayWin,
    Loses(Refusal),
}

/// Answers in the order of the attempts. A precheck grants nothing, so it need not wait for the log.
pub async fn precheck(
    saga: &mut Saga<'_, impl World>,
    item_id: FlashItemId,
    attempts: Vec<PurchaseAttempt>,
) -> Result<Vec<Precheck>, Refusal> {
    saga.read_uncommitted(PrecheckPurchases { item_id, attempts }).await
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PrecheckPurchases {
    item_id: FlashItemId,
    attempts: Vec<PurchaseAttempt>,
}

impl Query for PrecheckPurchases {
    type Reply = Vec<Precheck>;

    fn route(&self) -> Route {
        self.item_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Self::Reply, Refusal> {
        let item = state.flash.item(self.item_id, context.scope)?;
        let precheck = |PurchaseAttempt { buyer_id, code, quantity }: &PurchaseAttempt| match item
            .buyers
            .contains_key(buyer_id)
        {
            true => Precheck::MayHaveWon,
            false => item
                .check(None, code, *quantity, context.now)
                .map_or_else(Precheck::Loses, |()| Precheck::MayWin),
        };
        Ok(self.attempts.iter().map(precheck).collect())
    }
}
