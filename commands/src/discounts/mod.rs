//! Discounts: their creation, their lists of products, and their life from start to end.

mod coverage;
#[cfg(test)]
mod coverage_tests;
mod create;
mod life;
mod list;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coverage, Digest, Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, Event, ProductSet,
    Route, RunState, SellerId, Tally, Timestamp, VenueId,
};

use self::coverage::Cached;
pub(crate) use self::coverage::CoverProducts;
pub(crate) use self::create::{CreateDiscount, check_gifts, check_products, created};
pub use self::create::{Gift, NewDiscount, ProductName, create, resolve_products};
pub use self::life::{RaiseLimits, SteerDiscount, start_early};
pub(crate) use self::life::{StartActivity, started_now};
pub(crate) use self::list::{AddProduct, unlisted_of};
pub use self::list::{GetDiscountProducts, RemoveProduct, add_products};
use crate::agenda::{Agenda, Chore};
use crate::claims::Claims;
use crate::{Command, Context, Decision, Refusal, Scope, Shop, Status};

/// Lets a run of changes to a list reach the run caches together.
const LIST_SETTLING: Duration = Duration::from_millis(100);

/// A discount as its owner keeps it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) record: Discount,
    pub(crate) list: ProductSet,
    /// Given while the run caches show it as running.
    cached: Option<Cached>,
    /// When the run caches are next to be told.
    cover_at: Option<Timestamp>,
}

impl Activity {
    /// Its venue, if it covers whatever is enrolled there.
    fn whole_venue(&self) -> Option<VenueId> {
        self.record.venue_id.filter(|_| self.record.range == DiscountRange::Venue)
    }

    fn set_cover_time(&mut self, at: Option<Timestamp>, agenda: &mut Agenda) {
        let chore = Chore::CoverProducts(self.record.id);
        let timer = |at| (at, chore.clone());
        agenda.replace(self.cover_at.map(timer), at.map(timer));
        self.cover_at = at;
    }

    fn cover_by(&mut self, at: Timestamp, agenda: &mut Agenda) {
        if self.record.is_running() || self.cached.is_some() {
            self.set_cover_time(Some(self.cover_at.map_or(at, |planned| planned.min(at))), agenda);
        }
    }

    /// Has the run caches follow a change to these products, or with `None` to any.
    fn products_changed(&mut self, products: Option<&ProductSet>, at: Timestamp, agenda: &mut Agenda) {
        match (&mut self.cached, products) {
            (Some(cached), Some(products)) => cached.note_changed(products),
            (Some(cached), None) => cached.compare_all_again(),
            (None, _) => {}
        }
        self.cover_by(at + LIST_SETTLING, agenda);
    }

    /// Puts its claims and timers in force, or takes them out.
    fn set_in_force(&self, in_force: bool, claims: &mut Claims, agenda: &mut Agenda) {
        let discount = &self.record;
        if discount.state == RunState::Ended {
            return;
        }
        agenda.set(
            discount.window.starts_at,
            Chore::StartDiscount(discount.id),
            in_force && !discount.started,
        );
        agenda.set(discount.window.ends_at, Chore::EndDiscount(discount.id), in_force);
        match store_of(discount, claims) {
            Some(store) if in_force => store.claim(discount),
            Some(store) => store.release(discount),
            None => {}
        }
    }
}

/// Where a discount of a store range keeps its claims. A venue's reach its sellers by proposals instead.
fn store_of<'a>(discount: &Discount, claims: &'a mut Claims) -> Option<&'a mut crate::claims::Store> {
    discount
        .seller_id
        .as_ref()
        .filter(|_| discount.range.is_store())
        .map(|seller_id| claims.store_mut(seller_id))
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Discounts {
    by_id: HashMap<DiscountId, Activity>,
    unended_by_request: HashMap<Digest, DiscountId>,
}

impl Discounts {
    /// One that a claim or a venue stands on.
    pub(crate) fn known(&self, discount_id: DiscountId) -> &Activity {
        &self.by_id[&discount_id]
    }

    /// One that another partition has named, so that only a deposed owner can lack it.
    pub(crate) fn named_in_price(&self, discount_id: DiscountId) -> Result<&Discount, Refusal> {
        let discount = self.by_id.get(&discount_id).map(|activity| &activity.record);
        discount.ok_or_else(|| Refusal::unavailable("A discount's partition is changing hands."))
    }

    pub(crate) fn list_of(&self, discount_id: DiscountId) -> &ProductSet {
        &self.known(discount_id).list
    }

    pub(crate) fn find(&self, discount_id: DiscountId, scope: &Scope) -> Result<&Activity, Refusal> {
        let visible = self.by_id.get(&discount_id).filter(|activity| scope.may_see(activity.record.store()));
        visible.ok_or_else(|| Refusal::not_found("discount", discount_id))
    }

    pub(crate) fn managed(&self, discount_id: DiscountId, scope: &Scope) -> Result<&Activity, Refusal> {
        let activity = self.find(discount_id, scope)?;
        scope.check_manages(activity.record.store()).map(|()| activity)
    }

    /// One that can still be changed.
    pub(crate) fn unended(
        &self,
        discount_id: DiscountId,
        action: &str,
        context: &Context,
    ) -> Result<&Activity, Refusal> {
        let activity = self.managed(discount_id, context.scope)?;
        match Status::at(context.now, activity.record.state, activity.record.window) {
            Status::Ended => Err(Refusal::wrong_state("discount", Status::Ended, action)),
            _ => Ok(activity),
        }
    }

    pub(crate) fn duplicate_of(&self, discount: &Discount) -> Option<&Discount> {
        self.unended_by_request.get(&discount.request).map(|first| &self.known(*first).record)
    }

    fn seller_of(&self, discount_id: DiscountId) -> &str {
        self.by_id.get(&discount_id).and_then(|activity| activity.record.store()).map_or("", SellerId::as_str)
    }

    fn changing(&mut self, discount_id: DiscountId) -> &mut Activity {
        self.by_id.get_mut(&discount_id).expect("a discount is created before it changes")
    }

    /// Follows a change to these of its venue's products, or with `None` to the window that slots count from.
    pub(crate) fn venue_changed(
        &mut self,
        discount_id: DiscountId,
        products: Option<&ProductSet>,
        at: Timestamp,
        agenda: &mut Agenda,
    ) {
        let activity = self.changing(discount_id);
        if activity.whole_venue().is_some() {
            activity.products_changed(products, at, agenda);
        }
    }

    pub(crate) fn apply(
        &mut self,
        event: &DiscountEvent,
        at: Timestamp,
        claims: &mut Claims,
        agenda: &mut Agenda,
    ) {
        match event {
            DiscountEvent::Changed { discount, .. } => self.save(discount, at, claims, agenda),
            DiscountEvent::Listed { discount_id, products } => {
                let activity = self.changing(*discount_id);
                activity.products_changed(Some(products), at, agenda);
                activity.list.add_all(products);
                if let Some(store) = store_of(&activity.record, claims) {
                    store.claim_products(&activity.record, products);
                }
            }
            DiscountEvent::Unlisted { discount_id, products } => {
                let activity = self.changing(*discount_id);
                activity.products_changed(Some(products), at, agenda);
                activity.list.remove_all(products);
                if let Some(store) = store_of(&activity.record, claims) {
                    store.release_products(*discount_id, products);
                }
            }
            DiscountEvent::Covered(coverage) => self.note_coverage(coverage, agenda),
            DiscountEvent::Compared { discount_id, changes, progress } => {
                self.changing(*discount_id).cached.get_or_insert_default().note_compared(*changes, progress)
            }
        }
    }

    fn save(&mut self, discount: &Discount, at: Timestamp, claims: &mut Claims, agenda: &mut Agenda) {
        let activity = self
            .by_id
            .entry(discount.id)
            .and_modify(|activity| {
                activity.set_in_force(false, claims, agenda);
                activity.record.clone_from(discount);
            })
            .or_insert_with(|| Activity {
                record: discount.clone(),
                list: ProductSet::default(),
                cached: None,
                cover_at: None,
            });
        activity.set_in_force(true, claims, agenda);
        activity.cover_by(at, agenda);
        if discount.state == RunState::Ended {
            self.unended_by_request.remove(&discount.request);
        } else {
            self.unended_by_request.insert(discount.request, discount.id);
        }
    }

    fn note_coverage(&mut self, coverage: &Coverage, agenda: &mut Agenda) {
        let activity = self.changing(coverage.discount.id);
        if coverage.discount.is_running() {
            activity.cached.get_or_insert_default().note_told(coverage);
        } else {
            activity.cached = None;
        }
        activity.set_cover_time(coverage.next_at, agenda);
    }
}

/// The record that creates a discount goes under its unique key.
pub(crate) fn record_key(events: &[Event]) -> Option<String> {
    events.iter().find_map(|event| match event {
        Event::Discount(DiscountEvent::Changed { change: DiscountChange::Created, discount }) => {
            Some(discount.unique_key.to_string())
        }
        _ => None,
    })
}

pub(crate) fn changed(change: DiscountChange, discount: &Discount) -> Event {
    DiscountEvent::Changed { change, discount: Box::new(discount.clone()) }.into()
}

/// A discount, and how much of its limits is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DiscountInUse {
    pub discount: Discount,
    pub tally: Tally,
}

pub(crate) fn in_use(shop: &Shop, discount: Discount) -> DiscountInUse {
    DiscountInUse { tally: shop.usage.tally(discount.id.into()), discount }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetDiscount {
    pub discount_id: DiscountId,
}

impl Command for GetDiscount {
    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<DiscountInUse>, Refusal> {
        Ok(Decision::answer(in_use(
            shop,
            shop.discounts.find(self.discount_id, context.scope)?.record.clone(),
        )))
    }
}
