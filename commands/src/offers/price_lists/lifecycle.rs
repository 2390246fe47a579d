//! Reading, pausing and ending a price list. Its prices follow its window, so nothing has to start it.

use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};
use tillroll_events::{Money, PriceList, PriceListChange, PriceListId, ProductId, Route, Timestamp};

use super::changed;
use crate::core::timer::{NoCall, Timer, Work};
use crate::{Command, Context, Decision, LifecycleAction, PartitionState, Query, Refusal};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetPriceList {
    pub price_list_id: PriceListId,
}

impl Query for GetPriceList {
    type Reply = PriceList;

    fn route(&self) -> Route {
        self.price_list_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<PriceList, Refusal> {
        Ok(state.price_lists.find(self.price_list_id, context.scope)?.record.clone())
    }
}

/// Reads some of the products that a list names, in order, each with its price unless the list takes a percentage off.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetPrices {
    pub price_list_id: PriceListId,
    pub after: Option<ProductId>,
    pub limit: usize,
}

impl Query for GetPrices {
    type Reply = Vec<(ProductId, Option<Money>)>;

    fn route(&self) -> Route {
        self.price_list_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Self::Reply, Refusal> {
        let entries = &state.price_lists.find(self.price_list_id, context.scope)?.entries;
        let later = entries.range((self.after.map_or(Unbounded, Excluded), Unbounded));
        Ok(later.take(self.limit).map(|(product_id, price)| (product_id.clone(), *price)).collect())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetPriceListState {
    pub price_list_id: PriceListId,
    pub action: LifecycleAction,
}

impl Command for SetPriceListState {
    const NAME: &str = "SetPriceListState";

    type Reply = PriceList;

    fn route(&self) -> Route {
        self.price_list_id.route()
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.price_lists.by_id.get(&self.price_list_id).map_or("", |list| list.record.seller_id.as_str())
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<PriceList>, Refusal> {
        let old = &state.price_lists.managed(self.price_list_id, context)?.record;
        let run_state = self.action.applied_to(old.state, "price list")?;
        if run_state == old.state {
            return Ok(Decision::answer(old.clone()));
        }
        let ended_at = self.action.ended_at(old.window, context.now);
        let list = PriceList { state: run_state, version: old.version.next(), ended_at, ..old.clone() };
        let change = match self.action {
            LifecycleAction::Pause => PriceListChange::Paused,
            LifecycleAction::Resume => PriceListChange::Resumed,
            LifecycleAction::End => PriceListChange::Ended,
        };
        Ok(Decision::record(vec![changed(change, &list, Default::default(), Default::default())], list))
    }
}

/// Ends a price list on time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PriceListTimer(pub(super) PriceListId);

impl Timer for PriceListTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(Work::command(SetPriceListState { price_list_id: self.0, action: LifecycleAction::End }))
    }

    fn irreversible_since(&self) -> Option<Timestamp> {
        Some(self.0.created_at())
    }
}
