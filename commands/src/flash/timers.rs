//! Lists a flash item before its sale opens, and ends items and sales on time.

use serde::{Deserialize, Serialize};
use tillroll_events::{FlashItemId, FlashSaleId, Timestamp};

use super::{ListFlashItem, SetFlashItemState, SetFlashSaleState};
use crate::core::timer::{NoCall, Timer, Work};
use crate::{LifecycleAction, PartitionState};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum FlashTimer {
    ListItem(FlashItemId),
    CloseItem(FlashItemId),
    EndSale(FlashSaleId),
}

impl Timer for FlashTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(match *self {
            Self::ListItem(item_id) => Work::command(ListFlashItem { item_id }),
            Self::CloseItem(item_id) => {
                Work::command(SetFlashItemState { item_id, action: LifecycleAction::End })
            }
            Self::EndSale(sale_id) => {
                Work::command(SetFlashSaleState { sale_id, action: LifecycleAction::End })
            }
        })
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        Some(match self {
            Self::ListItem(item_id) | Self::CloseItem(item_id) => item_id.created_at(),
            Self::EndSale(sale_id) => sale_id.created_at(),
        })
    }
}
