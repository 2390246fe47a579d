//! The virtual goods that each buyer owns, and the flag that keeps a buyer who leaves orders unpaid out of flash sales.

mod flags;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerChange, BuyerEvent, BuyerId, Event, Owned, ProductId, Route, SellerId, Timestamp,
};

pub(crate) use self::flags::{AnnounceFlag, FlagTimer, receive_strike};
pub use self::flags::{ClearFlag, MAX_STRIKES};
use crate::core::timer::TimerQueue;
use crate::{Context, PartitionState, Query, Refusal};

#[derive(Default, Serialize, Deserialize)]
struct Buyer {
    owned: Vec<Owned>,
    /// The times of the buyer's strikes since it was last flagged or cleared.
    strikes: VecDeque<Timestamp>,
    flagged_until: Option<Timestamp>,
    /// The flag as the partitions other than the buyer's own have been told it.
    copied_until: Option<Timestamp>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Buyers(HashMap<BuyerId, Buyer>);

impl Buyers {
    pub(crate) fn owned_by(&self, buyer_id: &BuyerId) -> &[Owned] {
        self.0.get(buyer_id).map_or(&[], |buyer| &buyer.owned)
    }

    pub(crate) fn owned(
        &self,
        buyer_id: &BuyerId,
        seller_id: &SellerId,
        product_id: &ProductId,
    ) -> Option<&Owned> {
        self.owned_by(buyer_id)
            .iter()
            .find(|owned| (&owned.seller_id, &owned.product_id) == (seller_id, product_id))
    }

    /// Drops old strikes and flags, and the buyers who then have nothing.
    pub(crate) fn forget(
        &mut self,
        strikes_before: Timestamp,
        now: Timestamp,
        timers: &mut TimerQueue<FlagTimer>,
    ) {
        self.0.retain(|buyer_id, buyer| {
            buyer.strikes.retain(|at| *at >= strikes_before);
            let latest_flag = buyer.flagged_until.max(buyer.copied_until);
            if latest_flag.is_some_and(|until| until <= now) {
                (buyer.flagged_until, buyer.copied_until) = (None, None);
                buyer.set_flag_timer(buyer_id, timers);
            }
            !buyer.owned.is_empty() || !buyer.strikes.is_empty() || latest_flag > Some(now)
        });
    }

    pub(crate) fn apply(&mut self, event: &BuyerEvent, timers: &mut TimerQueue<FlagTimer>) {
        let buyer = self.0.entry(event.buyer_id.clone()).or_default();
        match &event.change {
            BuyerChange::Granted(owned) => buyer.owned.push(owned.clone()),
            BuyerChange::TakenBack(owned) => buyer.owned.retain(|other| other != owned),
            BuyerChange::Struck { at, .. } => self.strike(&event.buyer_id, *at),
            BuyerChange::Flagged { until } => buyer.set_flag(&event.buyer_id, Some(*until), timers),
            BuyerChange::FlagCleared => buyer.set_flag(&event.buyer_id, None, timers),
            BuyerChange::FlagCopied { until } => buyer.copied_until = *until,
        }
    }
}

pub(crate) fn changed(buyer_id: &BuyerId, change: BuyerChange) -> Event {
    BuyerEvent { buyer_id: buyer_id.clone(), change }.into()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BuyerStatus {
    /// Present while the buyer is barred from flash sales.
    pub flagged_until: Option<Timestamp>,
    pub owned: Vec<Owned>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetBuyer {
    pub buyer_id: BuyerId,
}

impl Query for GetBuyer {
    type Reply = BuyerStatus;

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<BuyerStatus, Refusal> {
        let flagged_until = state.buyers.flagged_until(&self.buyer_id, context.now);
        Ok(BuyerStatus { flagged_until, owned: state.buyers.owned_by(&self.buyer_id).to_vec() })
    }
}
