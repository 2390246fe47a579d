//! Plans a change: the venue's own events, and what each seller must change in its part of the venue.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    Coupon, CouponChange, Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, Event, OfferId,
    PartChange, ProductId, ProductSet, ProposalKey, SellerId, Slot, Timestamp, Venue, VenueChange,
    VenueEvent, Window,
};

use super::change::VenuePlan;
use super::{Change, Outcome, VenueAggregate, slot};
use crate::core::lifecycle::check_window;
use crate::core::size::{MAX_LIST_BYTES, in_words, json_bytes};
use crate::offers::coupons::{self, NewCoupon};
use crate::offers::coverage::{Conflicts, Propose};
use crate::offers::discounts::{self, NewDiscount, in_use, started_now, unlisted_of};
use crate::{Context, Found, PartitionState, Refusal};

/// A commit sends a message to every seller in one record, which must stay under Kafka's size limit.
const MAX_SELLERS: usize = 2_000;
const MAX_OFFERS: usize = 200;
/// What one seller adds to a commit's record, if it has the longest id. The id is written twice.
const BYTES_PER_SELLER: usize = 340;
const MAX_ID: usize = 64;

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
    }
    let (events, to_all, to_each, conflicts) = Default::default();
    let mut builder = PlanBuilder { state, aggregate, now: context.now, events, to_all, to_each, conflicts };
    let outcome = match change {
        Change::Move { starts_at, ends_at } => builder.move_to(starts_at, ends_at),
        Change::Enrol { products, starts_at, ends_at } => {
            builder.enrol(&products, starts_at, ends_at, context)
        }
        Change::AddDiscount(new) => builder.add_discount(*new, context),
        Change::StartDiscount(discount_id) => builder.start(discount_id, context),
        Change::List(discount_id, products) => builder.list(discount_id, &products, context),
        Change::AddCoupon(new) => builder.add_coupon(*new, context),
    }?;
    builder.into_plan(outcome, dry_run, context)
}

fn bytes_for_seller(seller_id: &SellerId) -> usize {
    BYTES_PER_SELLER - 2 * (MAX_ID - seller_id.as_str().len())
}

fn discount_offer(discount: &Discount) -> PartChange {
    PartChange::Offer {
        offer_id: discount.id.into(),
        window: discount.window,
        has_list: discount.range.has_list(),
    }
}

/// A coupon with no start or no end outlasts its venue on that side, and applies only where the two windows overlap.
fn coupon_offer(coupon: &Coupon, venue: Window) -> PartChange {
    let (window, has_list) = (coupon.window.shared_with(venue), !coupon.products.is_empty());
    PartChange::Offer { offer_id: coupon.id.into(), window, has_list }
}

fn check_has_time(moved: Window, kind: &str, offer_id: OfferId) -> Result<(), Refusal> {
    if moved.is_empty() {
        return Err(Refusal::invalid(
            "ends_at",
            format!("would leave {kind} {offer_id} no time; end it first"),
        ));
    }
    Ok(())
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

    /// Checks the overlap rule among the venue's own discounts.
    fn check_among<'b>(
        &mut self,
        discount: &Discount,
        list: &ProductSet,
        others: impl Iterator<Item = &'b Discount>,
    ) {
        let window = discount.window.from(self.now);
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

    fn move_to(
        &mut self,
        starts_at: Option<Timestamp>,
        ends_at: Option<Timestamp>,
    ) -> Result<Outcome, Refusal> {
        let old = &self.aggregate.record;
        let starts_at = starts_at.filter(|_| self.now < old.window.starts_at);
        // A start cannot be taken back, so a mistyped date must not cause one.
        if starts_at.is_some_and(|wanted| wanted < self.now) {
            return Err(Refusal::invalid("starts_at", "has already passed"));
        }
        let window = Window {
            starts_at: starts_at.unwrap_or(old.window.starts_at),
            ends_at: ends_at.unwrap_or(old.window.ends_at),
        };
        check_window(window, self.now)?;
        let venue = Venue { window, ..old.clone() };
        if window == old.window {
            return Ok(Outcome::Venue(Found::Existing(venue)));
        }
        self.events.push(VenueEvent::Changed { change: VenueChange::Moved, venue: venue.clone() }.into());
        self.to_all.push(PartChange::Window(window));
        for before in self.coupons() {
            let coupon = self.moved_coupon(before, window)?;
            self.to_all.push(coupon_offer(&coupon, window));
            if coupon.window != before.window {
                self.events.push(coupons::changed(CouponChange::Moved, &coupon));
            }
        }

        let moved =
            self.discounts().map(|discount| self.moved(discount, window)).collect::<Result<Vec<_>, _>>()?;
        for (discount, before) in moved.iter().zip(self.discounts()).filter(|(after, before)| after != before)
        {
            self.check_among(discount, self.state.discounts.list_of(before.id), moved.iter());
            self.events.push(discounts::changed(DiscountChange::Moved, discount));
            self.to_all.push(discount_offer(discount));
        }
        Ok(Outcome::Venue(Found::New(venue)))
    }

    fn moved(&self, discount: &Discount, venue: Window) -> Result<Discount, Refusal> {
        let mut window = discount.slot.within(venue);
        if discount.started || discount.window.starts_at <= self.now {
            window.starts_at = discount.window.starts_at;
        }
        check_has_time(window, "discount", discount.id.into())?;
        Ok(Discount { window, ..discount.clone() })
    }

    /// Moves a coupon with its venue. A start that has passed stays, and a coupon without an end keeps none.
    fn moved_coupon(&self, coupon: &Coupon, venue: Window) -> Result<Coupon, Refusal> {
        let (own, old) = (coupon.window, self.aggregate.record.window);
        // Format 1 stored no slot. It also let a coupon lie outside its venue, and such a coupon is not moved.
        let Some(slot) = coupon.slot.or_else(|| own.overlaps(old).then(|| Slot::of(own, old))) else {
            return Ok(coupon.clone());
        };
        let moved = slot.within(venue);
        let window = Window {
            starts_at: if own.starts_at <= self.now { own.starts_at } else { moved.starts_at },
            ends_at: if own.ends_at == Timestamp::MAX { own.ends_at } else { moved.ends_at },
        };
        check_has_time(window.shared_with(venue), "coupon", coupon.id.into())?;
        Ok(Coupon { window, slot: Some(slot), ..coupon.clone() })
    }

    fn enrol(
        &mut self,
        products: &ProductSet,
        starts_at: Option<Timestamp>,
        ends_at: Option<Timestamp>,
        context: &Context,
    ) -> Result<Outcome, Refusal> {
        let (aggregate, venue) = (self.aggregate, &self.aggregate.record);
        for seller_id in products.by_seller().keys() {
            context.scope.check_manages(Some(seller_id))?;
            if let Some(own) = venue.seller_id.as_ref().filter(|own| *own != seller_id) {
                return Err(Refusal::invalid("seller_id", format!("the venue is seller {own}'s")));
            }
        }
        let slot = slot(venue, starts_at, ends_at, self.now)?;
        let is_new = |seller_id: &_, product_id: &_| {
            !aggregate.enrolled.contains(seller_id, product_id)
                || aggregate.slot_of(seller_id, product_id) != slot
        };
        let products = products.filtered(is_new);
        if !products.is_empty() {
            self.add_for_each_seller(&products, |products| PartChange::Enrol { slot, products });
            self.events.push(VenueEvent::Enrolled { venue_id: venue.id, slot, products }.into());
        }
        Ok(Outcome::Venue(self.found(venue.clone())))
    }

    fn check_room_for_offer(&self) -> Result<(), Refusal> {
        if self.aggregate.offers.len() < MAX_OFFERS {
            return Ok(());
        }
        let reason = format!("A venue can have {MAX_OFFERS} discounts and coupons that have not ended.");
        Err(Refusal::LimitExceeded { reason })
    }

    /// Refuses a new offer or new sellers if the venue could then no longer be moved or ended. Moving or ending it
    /// writes all of its offers, and a message to every seller, into one record.
    fn check_fits_one_record(&self, outcome: &Outcome, newcomers: usize) -> Result<(), Refusal> {
        let added = match outcome {
            Outcome::Coupon(new) => json_bytes(&new.coupon),
            Outcome::Discount(new) if !self.aggregate.offers.contains(&new.inner().discount.id.into()) => {
                json_bytes(&new.inner().discount)
            }
            _ if newcomers == 0 => return Ok(()),
            _ => 0,
        };
        let offers: usize = self.discounts().map(json_bytes).chain(self.coupons().map(json_bytes)).sum();
        let sellers: BTreeSet<_> = self.aggregate.changes_sent.keys().chain(self.to_each.keys()).collect();
        if offers + added + sellers.into_iter().map(bytes_for_seller).sum::<usize>() <= MAX_LIST_BYTES {
            return Ok(());
        }
        let reason = format!(
            "A venue's sellers and offers, with their gifts and coupons' lists, can take {} together. End an offer, or list fewer.",
            in_words(MAX_LIST_BYTES)
        );
        Err(Refusal::LimitExceeded { reason })
    }

    /// Refuses products that do not fit in one record together with a message to each seller that the change concerns.
    fn check_list_fits(&self) -> Result<(), Refusal> {
        if json_bytes(&self.events) + self.to_each.keys().map(bytes_for_seller).sum::<usize>()
            <= MAX_LIST_BYTES
        {
            return Ok(());
        }
        let reason = format!(
            "One change to a venue can take {}, for its products and the sellers that it concerns. Name fewer at a time.",
            in_words(MAX_LIST_BYTES)
        );
        Err(Refusal::LimitExceeded { reason })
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
        self.add_for_each_seller(&discount.gifts(), |products| PartChange::Gifts {
            discount_id: discount.id,
            products,
        });
        self.events = discounts::created(&discount, list);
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
        if !products.is_empty() {
            self.check_among(&activity.record, &products, self.discounts());
            self.add_listed(discount_id.into(), &products);
            self.events.push(DiscountEvent::Listed { discount_id, products }.into());
        }
        Ok(self.about(activity.record.clone()))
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
        let newcomers =
            self.to_each.keys().filter(|seller_id| !aggregate.changes_sent.contains_key(seller_id)).count();
        if aggregate.changes_sent.len() + newcomers > MAX_SELLERS {
            return Err(Refusal::LimitExceeded {
                reason: format!("A venue can have {MAX_SELLERS} sellers."),
            });
        }
        self.check_fits_one_record(&outcome, newcomers)?;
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
