//! A discount's lifecycle: started on time or early, paused, given higher limits, and ended.

use serde::{Deserialize, Serialize};
use tillroll_events::{Discount, DiscountChange, DiscountId, Limits, PartChange, Route, RunState, Timestamp};

use super::{DiscountInUse, GetDiscount, changed, in_use};
use crate::offers::coverage::check_store_discount;
use crate::offers::usage;
use crate::offers::venues::{self, Change};
use crate::{Command, Context, Decision, LifecycleAction, PartitionState, Refusal, Saga, World};

/// Starts a discount now. It then covers more time, so the overlap rule is checked again.
pub async fn start_early(
    saga: &mut Saga<'_, impl World>,
    discount_id: DiscountId,
) -> Result<DiscountInUse, Refusal> {
    match saga.query(GetDiscount { discount_id }).await?.discount.venue_id {
        None => saga.send(StartActivity { discount_id, early: true }).await,
        Some(venue_id) => Ok(venues::change(saga, venue_id, Change::StartDiscount(discount_id))
            .await?
            .into_discount()?
            .into_inner()),
    }
}

/// The discount once it has started, with its start moved to `now` if that is earlier.
pub(crate) fn started_now(discount: &Discount, now: Timestamp) -> Discount {
    let mut started = Discount { started: true, ..discount.clone() };
    started.window.starts_at = discount.window.starts_at.min(now);
    started
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StartActivity {
    pub(crate) discount_id: DiscountId,
    /// True when a user starts a store discount early. False for the timer, which starts even a discount that ended
    /// during downtime.
    pub(crate) early: bool,
}

impl Command for StartActivity {
    const NAME: &str = "StartActivity";

    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.discounts.seller_of(self.discount_id)
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<DiscountInUse>, Refusal> {
        let aggregate = match self.early {
            true => state.discounts.unended(self.discount_id, "started", context)?,
            false => state.discounts.managed(self.discount_id, context.scope)?,
        };
        let old = &aggregate.record;
        if old.started || old.state == RunState::Ended {
            return Ok(Decision::answer(in_use(state, old.clone())));
        }
        let discount = if self.early {
            started_now(old, context.now)
        } else {
            Discount { started: true, ..old.clone() }
        };
        if let Some(seller_id) = discount.store().filter(|_| discount.window != old.window) {
            check_store_discount(state, seller_id, &discount, &aggregate.list, context.now)?;
        }
        Ok(Decision::record(vec![changed(DiscountChange::Started, &discount)], in_use(state, discount)))
    }
}

/// Pauses, resumes or ends a discount. A paused discount still blocks overlapping ones, so resuming needs no check.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetDiscountState {
    pub discount_id: DiscountId,
    pub action: LifecycleAction,
}

impl Command for SetDiscountState {
    const NAME: &str = "SteerDiscount";

    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.discounts.seller_of(self.discount_id)
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<DiscountInUse>, Refusal> {
        let old = &state.discounts.managed(self.discount_id, context.scope)?.record;
        let discount = Discount { state: self.action.applied_to(old.state, "discount")?, ..old.clone() };
        let events = match self.action {
            _ if discount.state == old.state => vec![],
            LifecycleAction::Pause => vec![changed(DiscountChange::Paused, &discount)],
            LifecycleAction::Resume => vec![changed(DiscountChange::Resumed, &discount)],
            LifecycleAction::End => {
                let to_sellers = venues::notify_all_sellers(
                    state,
                    discount.venue_id,
                    PartChange::EndOffer(discount.id.into()),
                );
                [changed(DiscountChange::Ended, &discount)].into_iter().chain(to_sellers).collect()
            }
        };
        Ok(Decision::record(events, in_use(state, discount)))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaiseLimits {
    pub discount_id: DiscountId,
    /// An omitted limit stays as it is.
    pub limits: Limits,
}

impl Command for RaiseLimits {
    const NAME: &str = "RaiseLimits";

    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<DiscountInUse>, Refusal> {
        let old = &state.discounts.unended(self.discount_id, "given higher limits", context)?.record;
        let limits = usage::raised(old.limits, self.limits, ["budget", "max_uses", "max_uses_per_buyer"])?;
        let discount = Discount { limits, ..old.clone() };
        let events = if limits == old.limits {
            vec![]
        } else {
            vec![changed(DiscountChange::LimitsRaised, &discount)]
        };
        Ok(Decision::record(events, in_use(state, discount)))
    }
}
