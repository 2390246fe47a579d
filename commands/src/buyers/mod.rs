//! The virtual goods that each buyer owns, and the flag that keeps a buyer who leaves orders unpaid out of flash sales.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    BuyerChange, BuyerEvent, BuyerId, Event, Owned, ProductId, Route, SellerId, Timestamp,
};

use crate::core::time::FAR_AHEAD;
use crate::{Command, Context, Decision, PartitionState, Query, Refusal};

/// The highest value of `--strikes-to-flag`. A strike is an expired order or a cancelled flash order.
pub const MAX_STRIKES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
struct Buyer {
    owned: Vec<Owned>,
    /// The times of the buyer's strikes since it was last flagged or cleared.
    strikes: VecDeque<Timestamp>,
    flagged_until: Timestamp,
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

    fn flagged_until(&self, buyer_id: &BuyerId, now: Timestamp) -> Option<Timestamp> {
        self.0.get(buyer_id).map(|buyer| buyer.flagged_until).filter(|until| now < *until)
    }

    pub(crate) fn check_unflagged(&self, buyer_id: &BuyerId, now: Timestamp) -> Result<(), Refusal> {
        self.flagged_until(buyer_id, now).map_or(Ok(()), |until| Err(Refusal::BuyerFlagged { until }))
    }

    /// The event that flags the buyer, if one more strike reaches the limit.
    pub(crate) fn flag_for_strike(&self, buyer_id: &BuyerId, context: &Context) -> Option<Event> {
        let (now, settings) = (context.now, context.settings);
        let earlier = self.0.get(buyer_id).into_iter().flat_map(|buyer| &buyer.strikes);
        let strikes = 1 + earlier.filter(|at| now.since(**at) < settings.rules.strike_window).count();
        let flag = BuyerChange::Flagged { until: now + settings.rules.flag_ttl };
        (strikes >= settings.rules.strikes_to_flag).then(|| changed(buyer_id, flag))
    }

    pub(crate) fn strike(&mut self, buyer_id: &BuyerId, at: Timestamp) {
        let strikes = &mut self.0.entry(buyer_id.clone()).or_default().strikes;
        strikes.push_front(at);
        strikes.truncate(MAX_STRIKES);
    }

    pub(crate) fn date_strikes_no_later_than(&mut self, latest: Timestamp) {
        self.0.values_mut().flat_map(|buyer| &mut buyer.strikes).for_each(|at| *at = latest.min(*at));
    }

    /// Clears the flags that only a clock that was ahead can have set, in the order of their buyers' ids.
    pub(crate) fn misdated_flags_cleared(&self, context: &Context) -> impl Iterator<Item = Event> + use<'_> {
        let latest = context.now + context.settings.rules.flag_ttl + FAR_AHEAD;
        let misdated = self.0.iter().filter(|(_, buyer)| buyer.flagged_until > latest);
        let buyer_ids: BTreeSet<_> = misdated.map(|(buyer_id, _)| buyer_id).collect();
        buyer_ids.into_iter().map(|buyer_id| changed(buyer_id, BuyerChange::FlagCleared))
    }

    /// Drops old strikes, and the buyers who then have no goods, no strikes and no flag.
    pub(crate) fn forget(&mut self, strikes_before: Timestamp, now: Timestamp) {
        self.0.retain(|_, buyer| {
            buyer.strikes.retain(|at| *at >= strikes_before);
            !buyer.owned.is_empty() || !buyer.strikes.is_empty() || now < buyer.flagged_until
        });
    }

    pub(crate) fn apply(&mut self, event: &BuyerEvent) {
        let buyer = self.0.entry(event.buyer_id.clone()).or_default();
        match &event.change {
            BuyerChange::Granted(owned) => buyer.owned.push(owned.clone()),
            BuyerChange::TakenBack(owned) => buyer.owned.retain(|other| other != owned),
            BuyerChange::Flagged { until } => {
                (buyer.flagged_until, buyer.strikes) = (*until, VecDeque::new())
            }
            BuyerChange::FlagCleared => (buyer.flagged_until, buyer.strikes) = Default::default(),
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClearFlag {
    pub buyer_id: BuyerId,
}

impl Command for ClearFlag {
    const NAME: &str = "ClearFlag";

    type Reply = ();

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let flag = state.buyers.flagged_until(&self.buyer_id, context.now);
        Ok(Decision::record(
            flag.map(|_| changed(&self.buyer_id, BuyerChange::FlagCleared)).into_iter().collect(),
            (),
        ))
    }
}
