//! A discount's lifecycle: started on time or early, paused, and ended.

use serde::{Deserialize, Serialize};
use tillroll_events::{Discount, DiscountChange, DiscountId, Layer, PartChange, Route, RunState, Timestamp};

use super::{DiscountInUse, GetDiscount, changed, in_use, platform};
use crate::offers::coverage::check_store_discount;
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
    let mut started = Discount { started: true, version: discount.version.next(), ..discount.clone() };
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
            false => state.discounts.managed(self.discount_id, context)?,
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
        let old = &state.discounts.managed(self.discount_id, context)?.record;
        let run_state = self.action.applied_to(old.state, "discount")?;
        if run_state == old.state {
            return Ok(Decision::answer(in_use(state, old.clone())));
        }
        if run_state == RunState::Active && old.layer > Layer::FIRST && context.scope.seller().is_some() {
            return Err(Refusal::forbidden("Only an admin resumes a discount in a layer above 1."));
        }
        let ended_at = self.action.ended_at(old.window, context.now);
        let discount = Discount { state: run_state, version: old.version.next(), ended_at, ..old.clone() };
        let events = match self.action {
            LifecycleAction::Pause => vec![changed(DiscountChange::Paused, &discount)],
            LifecycleAction::Resume => vec![changed(DiscountChange::Resumed, &discount)],
            LifecycleAction::End => {
                let to_sellers = venues::notify_all_sellers(
                    state,
                    discount.venue_id,
                    PartChange::EndOffer(discount.id.into()),
                );
                [
                    vec![changed(DiscountChange::Ended, &discount)],
                    to_sellers,
                    platform::announcements(state, &discount),
                ]
                .concat()
            }
        };
        Ok(Decision::record(events, in_use(state, discount)))
    }
}
