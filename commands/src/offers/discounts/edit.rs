//! Editing a discount. It keeps its id, its keys and its counts, and orders keep the prices that they were given.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, DiscountType, Event, Layer, Limits,
    Percent, ProductSet, Route, Timestamp, Venue,
};

use super::create::{check_funder_and_layer, check_own_products, listed};
use super::tiers::{Gift, check_own_gifts, gifts_of, tiers_with_gifts};
use super::{DiscountAggregate, DiscountInUse, GetDiscount, changed, in_use, platform, rule};
use crate::core::edit::check_unchanged;
use crate::offers::coverage::check_store_discount;
use crate::offers::targeting::{NewTargeting, ProductName, check_list_edit_fits};
use crate::offers::usage::{LimitsEdit, only_raises};
use crate::offers::venues::{self, Change};
use crate::{Command, Context, Decision, PartitionState, Refusal, Saga, World};

/// An omitted field stays as it is. `products` and `gifts` replace the old ones.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DiscountEdit {
    pub name: Option<String>,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
    pub range: Option<DiscountRange>,
    pub kind: Option<DiscountType>,
    pub rule: Option<String>,
    pub products: Option<Vec<ProductName>>,
    pub gifts: Option<Vec<Gift>>,
    pub limits: LimitsEdit,
    pub platform_funded: Option<Percent>,
    pub layer: Option<Layer>,
    pub priority: Option<i32>,
    pub targeting: NewTargeting,
}

pub async fn edit(
    saga: &mut Saga<'_, impl World>,
    discount_id: DiscountId,
    edit: DiscountEdit,
) -> Result<DiscountInUse, Refusal> {
    match saga.query(GetDiscount { discount_id }).await?.discount.venue_id {
        None => saga.send(EditDiscount { discount_id, edit }).await,
        Some(venue_id) => {
            let outcome =
                venues::change(saga, venue_id, Change::EditDiscount(discount_id, Box::new(edit))).await?;
            Ok(outcome.into_discount()?.into_inner())
        }
    }
}

/// A discount as an edit would leave it.
pub(crate) struct EditedDiscount<'a> {
    pub(crate) old: &'a DiscountAggregate,
    pub(crate) discount: Discount,
    /// The whole list, if the edit changes it.
    pub(crate) new_list: Option<ProductSet>,
}

impl DiscountEdit {
    /// Makes every check that the discount's own partition can make without knowing its products.
    pub(crate) fn checked<'a>(
        self,
        state: &'a PartitionState,
        discount_id: DiscountId,
        venue: Option<&Venue>,
        context: &Context,
    ) -> Result<EditedDiscount<'a>, Refusal> {
        let aggregate = state.discounts.unended(discount_id, "edited", context)?;
        let old = &aggregate.record;
        check_funder_and_layer(old, context.scope)?;
        let (window, slot) =
            venues::retimed(old.window, old.slot, venue, self.starts_at, self.ends_at, context.now)?;
        let mut new = Discount {
            name: self.name.unwrap_or_else(|| old.name.clone()),
            window,
            slot,
            range: self.range.unwrap_or(old.range),
            kind: self.kind.unwrap_or(old.kind),
            rule: self.rule.map_or_else(|| old.rule.clone(), |typed| rule::normalised(&typed)),
            limits: self.limits.applied_to(old.limits),
            platform_funded: self.platform_funded.unwrap_or(old.platform_funded),
            layer: self.layer.unwrap_or(old.layer),
            priority: self.priority.unwrap_or(old.priority),
            targeting: self.targeting.applied_to(&old.targeting, old.seller_id.as_ref(), !old.platform)?,
            ..old.clone()
        };
        let owner = |range: DiscountRange| (range.is_store(), range == DiscountRange::Platform);
        if owner(new.range) != owner(old.range) {
            return Err(Refusal::invalid(
                "range",
                "would give the discount another owner; create one there instead",
            ));
        }
        check_funder_and_layer(&new, context.scope)?;
        let names = self.products.or_else(|| (!new.range.has_list()).then(Vec::new));
        let new_list =
            names.map(|names| listed(&new, &names)).transpose()?.filter(|list| *list != aggregate.list);
        // A seller's partition with a faster clock may already have let orders use it.
        let is_used = state.usage.tally(discount_id.into()).issued > 0;
        if old.started || old.window.starts_at <= context.now || is_used {
            check_may_change_while_running(old, &new, new_list.is_some())?;
            new.counted_since =
                old.counted_since.or((new.is_counted() && !old.is_counted()).then_some(context.now));
            if old.is_counted() && new.limits == Limits::default() {
                new.counted_since.get_or_insert(old.id.created_at());
            }
        }
        if self.gifts.is_some() || (new.kind, &new.rule) != (old.kind, &old.rule) {
            new.tiers =
                tiers_with_gifts(&new, &self.gifts.unwrap_or_else(|| gifts_of(old)), context.settings)?;
        }
        check_against_usage(state, &new)?;
        if new != *old || new_list.is_some() {
            new.version = old.version.next();
        }
        let edited = EditedDiscount { old: aggregate, discount: new, new_list };
        check_list_edit_fits("product_ids", &edited.list_changes()).map(|()| edited)
    }
}

fn check_may_change_while_running(old: &Discount, new: &Discount, has_new_list: bool) -> Result<(), Refusal> {
    let frozen = [
        ("starts_at", new.window.starts_at != old.window.starts_at),
        ("range", new.range != old.range),
        ("type", new.kind != old.kind),
        ("list; add or remove single products instead", has_new_list),
        ("platform_funded_percent", new.platform_funded != old.platform_funded),
        ("layer", new.layer != old.layer),
        ("priority", new.priority != old.priority),
        ("match or other segments", new.targeting != old.targeting),
    ];
    check_unchanged("discount", "past its start", frozen)
}

/// Refuses an edit that lowers a limit below what has been used.
pub(crate) fn check_against_usage(state: &PartitionState, edited: &Discount) -> Result<(), Refusal> {
    let old = state.discounts.existing(edited.id).record.limits;
    state.usage.check_limits(
        edited.id.into(),
        old,
        edited.limits,
        ["budget", "max_uses", "max_uses_per_buyer"],
    )
}

impl EditedDiscount<'_> {
    pub(crate) fn list(&self) -> &ProductSet {
        self.new_list.as_ref().unwrap_or(&self.old.list)
    }

    /// Whether the discount covers other products or times than it did, or comes under another overlap rule.
    pub(crate) fn changes_coverage(&self) -> bool {
        let coverage = |discount: &Discount| (discount.window, discount.range, discount.is_plain());
        self.new_list.is_some() || coverage(&self.discount) != coverage(&self.old.record)
    }

    /// The products that leave the list, and those that join it.
    fn list_changes(&self) -> [ProductSet; 2] {
        let Some(new) = &self.new_list else { return Default::default() };
        [(&self.old.list, new), (new, &self.old.list)]
            .map(|(from, other)| from.filtered(|seller, product| !other.contains(seller, product)))
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        let (old, new, discount_id) = (&self.old.record, &self.discount, self.discount.id);
        if new == old {
            return Vec::new();
        }
        let is_raise = only_raises(old.limits, new.limits)
            && self.new_list.is_none()
            && *new == Discount { limits: new.limits, version: new.version, ..old.clone() };
        let [unlisted, listed] = self.list_changes().map(|set| (!set.is_empty()).then_some(set));
        let mut events =
            Vec::from_iter(unlisted.map(|products| DiscountEvent::Unlisted { discount_id, products }.into()));
        events
            .push(changed(if is_raise { DiscountChange::LimitsRaised } else { DiscountChange::Edited }, new));
        events.extend(listed.map(|products| DiscountEvent::Listed { discount_id, products }.into()));
        events
    }
}

/// Edits a discount that belongs to no venue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EditDiscount {
    discount_id: DiscountId,
    edit: DiscountEdit,
}

impl Command for EditDiscount {
    const NAME: &str = "EditDiscount";

    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<DiscountInUse>, Refusal> {
        let edited = self.edit.checked(state, self.discount_id, None, context)?;
        let discount = &edited.discount;
        edited.new_list.iter().try_for_each(|list| check_own_products(state, list))?;
        if discount.gifts() != edited.old.record.gifts() {
            check_own_gifts(state, discount, context.settings)?;
        }
        if let Some(seller_id) = discount.store().filter(|_| edited.changes_coverage()) {
            check_store_discount(state, seller_id, discount, edited.list(), context.now)?;
        }
        let events = [edited.events(), platform::announcements(state, discount)].concat();
        Ok(Decision::record(events, in_use(state, edited.discount)))
    }
}
