//! A seller's shipping rule.

use serde::{Deserialize, Serialize};
use tillroll_events::{Route, SellerId, ShippingEvent, ShippingRule};

use crate::{Command, Context, Decision, PartitionState, Query, Refusal};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetShippingRule {
    pub seller_id: SellerId,
}

impl Query for GetShippingRule {
    type Reply = ShippingRule;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<ShippingRule, Refusal> {
        let missing = || Refusal::not_found("shipping rule", format!("at seller {}", self.seller_id));
        state.inventory.shipping_rule(&self.seller_id).ok_or_else(missing)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetShippingRule {
    pub seller_id: SellerId,
    /// `None` removes the rule.
    pub rule: Option<ShippingRule>,
}

impl Command for SetShippingRule {
    const NAME: &str = "SetShippingRule";

    type Reply = ();

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { seller_id, rule } = self;
        context.scope.check_manages(Some(&seller_id))?;
        let is_changed = state.inventory.shipping_rule(&seller_id) != rule;
        Ok(Decision::record(Vec::from_iter(is_changed.then(|| ShippingEvent { seller_id, rule }.into())), ()))
    }
}
