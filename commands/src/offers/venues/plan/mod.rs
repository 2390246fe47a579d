//! Plans a change: the venue's own events, and what each seller must change in its part of the venue.

mod edits;
mod limits;

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    ApplicationId, Coupon, CouponChange, Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange,
    Event, OfferId, PartChange, ProductId, ProductSet, ProposalKey, SellerId, Timestamp, VenueEvent, Window,
};

use super::change::VenuePlan;
use super::enrolment::needs_approval;
use super::{Change, Outcome, VenueAggregate, slot};
use crate::offers::coupons::{self, NewCoupon};
use crate::offers::coverage::{Conflicts, Propose};
use crate::offers::discounts::{self, NewDiscount, in_use, relisted, started_now, unlisted_of};
use crate::{Context, Found, PartitionState, Refusal};

/// A plan while it is being made.
struct PlanBuilder<'a> {
    state: &'a PartitionState,
    aggregate: &'a VenueAggregate,
    now: Timestamp,
    events: Vec<Event>,
    /// The changes for every seller. `to_each` has those for particular sellers.
    to_all: Vec<PartChange>,
    to_each: BTreeMap<SellerId, Vec<PartChange>>,
    conflicts: Conflicts,
    /// Whether the plan creates or edits a discount, which may make it larger.
    sets_terms: bool,
}

pub(super) fn make(
    state: &PartitionState,
    aggregate: &VenueAggregate,
    change: Change,
    dry_run: bool,
    context: &mut Context,
) -> Result<VenuePlan, Refusal> {
    // A seller may bring its own products to the platform's venue, and do nothing else there.
    if !matches!(change, Change::Enrol { .. }) {
        context.scope.check_manages(aggregate.record.seller_id.as_ref())?;
    } else if needs_approval(&aggregate.record, context.scope) && !dry_run {
        // The venue's enrolment was open when the seller's request read it.
        return Err(Refusal::AttemptAbandoned);
    }
    let (events, to_all, to_each, conflicts, sets_terms) = Default::default();
    let mut builder =
        PlanBuilder { state, aggregate, now: context.now, events, to_all, to_each, conflicts, sets_terms };
    let outcome = match change {
        Change::Edit(edit) => builder.edit_venue(edit, context),
        Change::Enrol { products, starts_at, ends_at, granting } => {
            builder.enrol(&products, starts_at, ends_at, granting, context)
        }
        Change::AddDiscount(new) => builder.add_discount(*new, context),
        Change::EditDiscount(discount_id, edit) => builder.edit_discount(discount_id, *edit, context),
        Change::StartDiscount(discount_id) => builder.start(discount_id, context),
        Change::List(discount_id, products) => builder.list(discount_id, &products, context),
        Change::AddCoupon(new) => builder.add_coupon(*new, context),
        Change::EditCoupon(coupon_id, edit) => builder.edit_coupon(coupon_id, *edit, context),
    }?;
    builder.into_plan(outcome, dry_run, context)
}

fn discount_offer(discount: &Discount) -> PartChange {
    PartChange::Offer {
        offer_id: discount.id.into(),
        window: discount.window,
        has_list: discount.range.has_list(),
        may_overlap: !discount.is_plain(),
    }
}

/// A coupon with no start or no end outlasts its venue on that side, and applies only where the two windows overlap.
fn coupon_offer(coupon: &Coupon, venue: Window) -> PartChange {
    let (window, has_list) = (coupon.window.shared_with(venue), !coupon.products.is_empty());
    PartChange::Offer { offer_id: coupon.id.into(), window, has_list, may_overlap: false }
}

impl<'a> PlanBuilder<'a> {
    fn discounts(&self) -> impl Iterator<Item = &'a Discount> + use<'a> {
        let state = self.state;
        self.aggregate
            .offers
            .iter()
            .filter_map(|offer_id| offer_id.discount())
            .map(|id| &state.discounts.existing(id).record)
    }

    fn coupons(&self) -> impl Iterator<Item = &'a Coupon> + use<'a> {
        let state = self.state;
        self.aggregate
            .offers
            .iter()
            .filter_map(|offer_id| offer_id.coupon())
            .map(|id| state.coupons.existing(id))
    }

    fn add_for_each_seller(
        &mut self,
        products: &ProductSet,
        change: impl Fn(BTreeSet<ProductId>) -> PartChange,
    ) {
        for (seller_id, products) in products.by_seller() {
            self.to_each.entry(seller_id.clone()).or_default().push(change(products.clone()));
        }
    }

    fn add_listed(&mut self, offer_id: OfferId, products: &ProductSet) {
        self.add_for_each_seller(products, |products| PartChange::List { offer_id, products });
    }

    /// Tells each seller whose gifts for the discount are not the `old` ones.
    fn replace_gifts(&mut self, discount: &Discount, old: &ProductSet) {
        let new = discount.gifts();
        let (old, new) = (old.by_seller(), new.by_seller());
        for seller_id in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            if old.get(seller_id) != new.get(seller_id) {
                let products = new.get(seller_id).cloned().unwrap_or_default();
                self.to_each
                    .entry(seller_id.clone())
                    .or_default()
                    .push(PartChange::Gifts { discount_id: discount.id, products });
            }
        }
    }

    /// Checks the overlap rule among the venue's own plain discounts.
    fn check_among<'b>(
        &mut self,
        discount: &Discount,
        list: &ProductSet,
        others: impl Iterator<Item = &'b Discount>,
    ) {
        let window = discount.window.from(self.now);
        let others = others.filter(|other| discount.is_plain() && other.is_plain());
        for other in others.filter(|other| other.id != discount.id && other.window.overlaps(window)) {
            if discount.range == DiscountRange::Venue || other.range == DiscountRange::Venue {
                self.conflicts.add(other.id, None, []);
                continue;
            }
            let theirs = self.state.discounts.list_of(other.id).by_seller();
            for (seller_id, own) in list.by_seller() {
                let mut shared =
                    theirs.get(seller_id).into_iter().flat_map(|listed| own.intersection(listed)).peekable();
                if shared.peek().is_some() {
                    self.conflicts.add(other.id, Some(seller_id), shared);
                }
            }
        }
    }

    fn about(&self, discount: Discount) -> Outcome {
        Outcome::Discount(Box::new(self.found(in_use(self.state, discount))))
    }

    fn found<T>(&self, subject: T) -> Found<T> {
        if self.events.is_empty() { Found::Existing(subject) } else { Found::New(subject) }
    }

    fn enrol(
        &mut self,
        products: &ProductSet,
        starts_at: Option<Timestamp>,
        ends_at: Option<Timestamp>,
        granting: Option<ApplicationId>,
        context: &Context,
    ) -> Result<Outcome, Refusal> {
        let (aggregate, venue) = (self.aggregate, &self.aggregate.record);
        context.check_version(venue.version)?;
        for seller_id in products.by_seller().keys() {
            context.scope.check_manages(Some(seller_id))?;
            if let Some(own) = venue.seller_id.as_ref().filter(|own| *own != seller_id) {
                return Err(Refusal::invalid("seller_id", format!("the venue is seller {own}'s")));
            }
        }
        let slot = slot(venue, starts_at, ends_at, self.now)?;
        let is_new = |seller_id: &_, product_id: &_| {
            // An approval must reach its seller, even if the products have been enrolled since it applied.
            granting.is_some()
                || !aggregate.enrolled.contains(seller_id, product_id)
                || aggregate.slot_of(seller_id, product_id) != slot
        };
        let products = products.filtered(is_new);
        if !products.is_empty() {
            self.add_for_each_seller(&products, |products| PartChange::Enrol { slot, products });
            self.to_each.values_mut().for_each(|changes| changes.extend(granting.map(PartChange::Approve)));
            self.events.push(VenueEvent::Enrolled { venue_id: venue.id, slot, products }.into());
        }
        Ok(Outcome::Venue(self.found(venue.clone())))
    }

    fn add_discount(&mut self, new: NewDiscount, context: &mut Context) -> Result<Outcome, Refusal> {
        let venue = &self.aggregate.record;
        // Each seller checks its own products when it is asked.
        let (discount, list) = new.checked(Some(venue), venue.id.route(), context, |_| Ok(()))?;
        if let Some(first) = self.state.discounts.duplicate_of(&discount) {
            return Ok(self.about(first.clone()));
        }
        self.check_room_for_offer()?;
        self.check_among(&discount, &list, self.discounts());
        self.to_all.push(discount_offer(&discount));
        self.add_listed(discount.id.into(), &list);
        self.replace_gifts(&discount, &ProductSet::default());
        (self.events, self.sets_terms) = (discounts::created(&discount, list), true);
        Ok(self.about(discount))
    }

    fn start(&mut self, discount_id: DiscountId, context: &Context) -> Result<Outcome, Refusal> {
        let activity = self.state.discounts.unended(discount_id, "started", context)?;
        if activity.record.started {
            return Ok(self.about(activity.record.clone()));
        }
        let discount = started_now(&activity.record, self.now);
        self.check_among(&discount, &activity.list, self.discounts());
        self.to_all.push(discount_offer(&discount));
        self.events.push(discounts::changed(DiscountChange::Started, &discount));
        Ok(self.about(discount))
    }

    fn list(
        &mut self,
        discount_id: DiscountId,
        products: &ProductSet,
        context: &Context,
    ) -> Result<Outcome, Refusal> {
        let activity = self.state.discounts.unended(discount_id, "given more products", context)?;
        let products = unlisted_of(activity, products)?;
        if products.is_empty() {
            return Ok(self.about(activity.record.clone()));
        }
        self.check_among(&activity.record, &products, self.discounts());
        self.add_listed(discount_id.into(), &products);
        let (discount, relisted) = relisted(&activity.record);
        self.events = vec![DiscountEvent::Listed { discount_id, products }.into(), relisted];
        Ok(self.about(discount))
    }

    fn add_coupon(&mut self, new: NewCoupon, context: &mut Context) -> Result<Outcome, Refusal> {
        let venue = &self.aggregate.record;
        let coupon = new.checked(Some(venue), venue.id.route(), context)?;
        self.check_room_for_offer()?;
        self.to_all.push(coupon_offer(&coupon, venue.window));
        self.add_listed(coupon.id.into(), &coupon.products);
        self.events.push(coupons::changed(CouponChange::Created, &coupon));
        Ok(Outcome::Coupon(Box::new(coupons::in_use(self.state, coupon))))
    }

    /// What a seller that is new to the venue must be sent before the change itself.
    fn initial_changes(&self) -> Vec<PartChange> {
        let window = self.aggregate.record.window;
        let offers = self
            .discounts()
            .map(discount_offer)
            .chain(self.coupons().map(|coupon| coupon_offer(coupon, window)));
        [PartChange::Window(window)].into_iter().chain(offers).collect()
    }

    fn into_plan(
        mut self,
        outcome: Outcome,
        dry_run: bool,
        context: &mut Context,
    ) -> Result<VenuePlan, Refusal> {
        let (aggregate, venue_id) = (self.aggregate, self.aggregate.record.id);
        self.check_fits_one_record(&outcome)?;
        let names_products = !self.to_each.is_empty();
        if !self.to_all.is_empty() {
            aggregate
                .changes_sent
                .keys()
                .for_each(|seller_id| _ = self.to_each.entry(seller_id.clone()).or_default());
        }
        if names_products {
            self.check_list_fits()?;
        }
        let (id, version, initial_changes) =
            (context.mint(venue_id.route()), aggregate.version, self.initial_changes());
        let own_conflicts = self.conflicts.into_vec();
        let dry_run = dry_run || !own_conflicts.is_empty();
        let propose = |(seller_id, own): (SellerId, Vec<PartChange>)| {
            let changes_sent = aggregate.changes_sent.get(&seller_id).copied().unwrap_or(0);
            let changes = initial_changes
                .iter()
                .filter(|_| changes_sent == 0)
                .chain(&self.to_all)
                .cloned()
                .chain(own)
                .collect();
            Propose { key: ProposalKey { id, venue_id, seller_id, version }, changes_sent, changes, dry_run }
        };
        let proposals = self.to_each.into_iter().map(propose).collect();
        Ok(VenuePlan { version, events: self.events, proposals, own_conflicts, outcome })
    }
}
