//! A discount's life: started by its timer or early, paused, raised, and ended.

use serde::{Deserialize, Serialize};
use tillroll_events::{Discount, DiscountChange, DiscountId, Limits, PartChange, Route, RunState, Timestamp};

use super::{DiscountInUse, GetDiscount, changed, in_use};
use crate::claims::check_store_discount;
use crate::venues::{self, Change};
use crate::{Command, Context, Decision, Refusal, Saga, Shop, Steer, World, usage};

/// An early start claims more time, so overlap is checked again.
pub async fn start_early(
    saga: &mut Saga<'_, impl World>,
    discount_id: DiscountId,
) -> Result<DiscountInUse, Refusal> {
    match saga.ask(GetDiscount { discount_id }).await?.discount.venue_id {
        None => saga.decide(StartActivity { discount_id, early: true }).await,
        Some(venue_id) => Ok(venues::change(saga, venue_id, Change::StartDiscount(discount_id))
            .await?
            .into_discount()?
            .into_inner()),
    }
}

/// The discount once it has started, which is at `now` if that is before its time.
pub(crate) fn started_now(discount: &Discount, now: Timestamp) -> Discount {
    let mut started = Discount { started: true, ..discount.clone() };
    started.window.starts_at = discount.window.starts_at.min(now);
    started
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StartActivity {
    pub(crate) discount_id: DiscountId,
    /// For a store range only. Otherwise it is the timer, which after downtime starts even what is over.
    pub(crate) early: bool,
}

impl Command for StartActivity {
    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.discounts.seller_of(self.discount_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<DiscountInUse>, Refusal> {
        let activity = match self.early {
            true => shop.discounts.unended(self.discount_id, "started", context)?,
            false => shop.discounts.managed(self.discount_id, context.scope)?,
        };
        let old = &activity.record;
        if old.started || old.state == RunState::Ended {
            return Ok(Decision::answer(in_use(shop, old.clone())));
        }
        let discount = if self.early {
            started_now(old, context.now)
        } else {
            Discount { started: true, ..old.clone() }
        };
        if let Some(seller_id) = discount.store().filter(|_| discount.window != old.window) {
            check_store_discount(shop, seller_id, &discount, &activity.list, context.now)?;
        }
        Ok(Decision::record(vec![changed(DiscountChange::Started, &discount)], in_use(shop, discount)))
    }
}

/// Ending it is EndActivity. A paused discount keeps its claims, so resuming needs no check.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SteerDiscount {
    pub discount_id: DiscountId,
    pub steer: Steer,
}

impl Command for SteerDiscount {
    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.discounts.seller_of(self.discount_id)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<DiscountInUse>, Refusal> {
        let old = &shop.discounts.managed(self.discount_id, context.scope)?.record;
        let discount = Discount { state: self.steer.applied_to(old.state, "discount")?, ..old.clone() };
        let events = match self.steer {
            _ if discount.state == old.state => vec![],
            Steer::Pause => vec![changed(DiscountChange::Paused, &discount)],
            Steer::Resume => vec![changed(DiscountChange::Resumed, &discount)],
            Steer::End => {
                let to_sellers =
                    venues::tell_all(shop, discount.venue_id, PartChange::EndOffer(discount.id.into()));
                [changed(DiscountChange::Ended, &discount)].into_iter().chain(to_sellers).collect()
            }
        };
        Ok(Decision::record(events, in_use(shop, discount)))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaiseLimits {
    pub discount_id: DiscountId,
    /// What is omitted stays as it is.
    pub limits: Limits,
}

impl Command for RaiseLimits {
    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<DiscountInUse>, Refusal> {
        let old = &shop.discounts.unended(self.discount_id, "given higher limits", context)?.record;
        let limits = usage::raised(old.limits, self.limits, ["budget", "max_uses", "max_uses_per_buyer"])?;
        let discount = Discount { limits, ..old.clone() };
        let events = if limits == old.limits {
            vec![]
        } else {
            vec![changed(DiscountChange::LimitsRaised, &discount)]
        };
        Ok(Decision::record(events, in_use(shop, discount)))
    }
}
