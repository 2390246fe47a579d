//! Plans an edit of a venue, which may move its offers with it, or of one of those offers.

use tillroll_events::{
    Coupon, CouponChange, CouponId, Discount, DiscountChange, DiscountId, OfferId, PartChange, ProductSet,
    Slot, Timestamp, Venue, VenueChange, VenueEvent, Window,
};

use super::{PlanBuilder, coupon_offer, discount_offer};
use crate::core::lifecycle::edited_window;
use crate::offers::coupons::{self, CouponEdit};
use crate::offers::discounts::{self, DiscountEdit};
use crate::offers::venues::{Outcome, VenueEdit};
use crate::{Context, Found, Refusal};

fn check_has_time(moved: Window, kind: &str, offer_id: OfferId) -> Result<(), Refusal> {
    if moved.is_empty() {
        return Err(Refusal::invalid(
            "ends_at",
            format!("would leave {kind} {offer_id} no time; end it first"),
        ));
    }
    Ok(())
}

impl PlanBuilder<'_> {
    pub(super) fn edit_venue(&mut self, edit: VenueEdit, context: &Context) -> Result<Outcome, Refusal> {
        let old = &self.aggregate.record;
        context.check_version(old.version)?;
        if edit.enrolment.is_some() && old.seller_id.is_some() {
            return Err(Refusal::invalid("enrolment", "is for a platform venue"));
        }
        let starts_at = edit.starts_at.filter(|_| self.now < old.window.starts_at);
        let mut venue = Venue {
            name: edit.name.unwrap_or_else(|| old.name.clone()),
            window: edited_window(old.window, starts_at, edit.ends_at, self.now)?,
            enrolment: edit.enrolment.unwrap_or(old.enrolment),
            ..old.clone()
        };
        if venue == *old {
            return Ok(Outcome::Venue(Found::Existing(venue)));
        }
        venue.version = old.version.next();
        let change = if venue.window == old.window { VenueChange::Edited } else { VenueChange::Moved };
        self.events.push(VenueEvent::Changed { change, venue: venue.clone() }.into());
        if change == VenueChange::Moved {
            self.move_offers(venue.window)?;
        }
        Ok(Outcome::Venue(Found::New(venue)))
    }

    fn move_offers(&mut self, window: Window) -> Result<(), Refusal> {
        self.to_all.push(PartChange::Window(window));
        for before in self.coupons() {
            let coupon = self.moved_coupon(before, window)?;
            self.to_all.push(coupon_offer(&coupon, window));
            if coupon.window != before.window {
                self.events.push(coupons::changed(
                    CouponChange::Moved,
                    &Coupon { version: coupon.version.next(), ..coupon },
                ));
            }
        }

        let moved =
            self.discounts().map(|discount| self.moved(discount, window)).collect::<Result<Vec<_>, _>>()?;
        for (discount, before) in moved.iter().zip(self.discounts()).filter(|(after, before)| after != before)
        {
            self.check_among(discount, self.state.discounts.list_of(before.id), moved.iter());
            self.events.push(discounts::changed(
                DiscountChange::Moved,
                &Discount { version: discount.version.next(), ..discount.clone() },
            ));
            self.to_all.push(discount_offer(discount));
        }
        Ok(())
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

    pub(super) fn edit_discount(
        &mut self,
        discount_id: DiscountId,
        edit: DiscountEdit,
        context: &Context,
    ) -> Result<Outcome, Refusal> {
        let edited = edit.checked(self.state, discount_id, Some(&self.aggregate.record), context)?;
        let (discount, mut old_gifts) = (&edited.discount, edited.old.record.gifts());
        if edited.changes_coverage() {
            self.check_among(discount, edited.list(), self.discounts());
            self.replace_offer(discount_offer(discount), discount_id.into(), edited.new_list.as_ref());
        }
        if edited.new_list.is_some() {
            old_gifts = ProductSet::default();
        }
        self.replace_gifts(discount, &old_gifts);
        (self.events, self.sets_terms) = (edited.events(), true);
        Ok(self.about(edited.discount))
    }

    pub(super) fn edit_coupon(
        &mut self,
        coupon_id: CouponId,
        edit: CouponEdit,
        context: &Context,
    ) -> Result<Outcome, Refusal> {
        let venue = &self.aggregate.record;
        let coupon = edit.checked(self.state, coupon_id, Some(venue), context)?;
        let old = self.state.coupons.existing(coupon_id);
        let new_list = Some(&*coupon.products).filter(|_| coupon.products != old.products);
        if new_list.is_some() || coupon.window != old.window {
            check_has_time(coupon.window.shared_with(venue.window), "coupon", coupon_id.into())?;
            self.replace_offer(coupon_offer(&coupon, venue.window), coupon_id.into(), new_list);
        }
        self.events.extend(coupons::edit_event(old, &coupon));
        Ok(Outcome::Coupon(Box::new(coupons::in_use(self.state, coupon))))
    }

    /// Sends the sellers an edited offer. To replace its list they drop the offer first, and its gifts with it.
    fn replace_offer(&mut self, offer: PartChange, offer_id: OfferId, new_list: Option<&ProductSet>) {
        if let Some(list) = new_list {
            self.to_all.push(PartChange::EndOffer(offer_id));
            self.add_listed(offer_id, list);
        }
        self.to_all.push(offer);
    }
}
