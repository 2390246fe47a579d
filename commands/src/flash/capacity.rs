//! How many more items a sale can take.
//!
//! An item is added by its seller's owner, and the sale hears of it afterwards. Those who add therefore take turns
//! at reading the sale's room, and the sale itself ends any item that reaches it when it is full.

use serde::{Deserialize, Serialize};
use tillroll_events::{FlashSale, FlashSaleId, Route};

use super::Sale;
use crate::core::protocol::AdvisoryLock;
use crate::core::saga::LockGuard;
use crate::{Context, PartitionState, Query, Refusal, Saga, World};

/// Pausing a sale tells every open item in one record, which must stay well under Kafka's size limit.
pub(super) const MAX_OPEN_ITEMS: usize = 5_000;
/// A sale's page and its live figures read the ended items too.
const MAX_ITEMS: usize = 20_000;
/// With more room than this, single items are added without waiting for a turn.
const AMPLE_ROOM: usize = 1_024;

/// A sale, and how many items it has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SaleCapacity {
    pub sale: FlashSale,
    open: usize,
    ended: usize,
}

impl SaleCapacity {
    pub(super) fn of(sale: &Sale) -> Self {
        let ended = sale.ended.len();
        Self { sale: sale.record.clone(), open: sale.entries.len() - ended, ended }
    }

    /// Once that many more have been added.
    pub fn after(&self, added: usize) -> Self {
        Self { open: self.open + added, ..self.clone() }
    }

    pub(super) fn is_ample(&self) -> bool {
        self.after(AMPLE_ROOM).check().is_ok()
    }

    /// Whether one more fits.
    pub(super) fn check(&self) -> Result<(), Refusal> {
        let limit = if self.open >= MAX_OPEN_ITEMS {
            format!("{MAX_OPEN_ITEMS} open items")
        } else if self.open + self.ended >= MAX_ITEMS {
            format!("{MAX_ITEMS} items, ended ones included")
        } else {
            return Ok(());
        };
        let reason = format!("A sale can have {limit}. Put the rest in another with the same times.");
        Err(Refusal::LimitExceeded { reason })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetSaleCapacity {
    pub sale_id: FlashSaleId,
}

impl Query for GetSaleCapacity {
    type Reply = SaleCapacity;

    fn route(&self) -> Route {
        self.sale_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<SaleCapacity, Refusal> {
        Ok(SaleCapacity::of(state.flash.sale(self.sale_id)?))
    }
}

/// The turn to read a sale's room and add items to it.
pub struct SaleLock<'a, W>(LockGuard<'a, W>);

impl<'a, W: World> SaleLock<'a, W> {
    pub async fn take(saga: &Saga<'a, W>, sale_id: FlashSaleId) -> Result<Self, Refusal> {
        saga.lock(AdvisoryLock::Sale(sale_id), 1).await.map(Self)
    }

    pub async fn end(mut self) {
        self.0.end_with(&Ok(())).await;
    }
}
