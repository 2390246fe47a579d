//! The coupon steps of pricing: at most one coupon for each seller, and then one of the platform's.

use std::collections::BTreeSet;

use tillroll_events::{
    Money, NextTier, OfferKind, OfferRefusal, Reduction, RefusedOffer, SellerId, ThresholdOn,
};

use super::allocation::{Allocation, Covered};
use super::calculator::PriceCalculator;
use super::shipping::Shipping;
use super::{Effect, NamedCoupon, Offer, Step, choice};
use crate::Refusal;
use crate::offers::coupons::PresentedCoupon;

/// The most unused coupons that one step explains, which is as many as a cart can name. A buyer may have claimed more.
const MAX_EXPLAINED: usize = 50;

/// A coupon that the buyer may use, and the items of this cart that it covers.
pub(super) struct CartCoupon<'a> {
    pub(super) offer: &'a Offer,
    covered: Covered<'a>,
    /// What those items add towards a threshold on item prices.
    threshold_cost: Money,
    /// What each of the cart's items costs at its sale price, if the coupon is a fixed amount on item prices.
    sale_costs: Option<Vec<Money>>,
    /// The sellers whose one coupon slot it would take. `None` is the platform's slot.
    pub(super) slots: BTreeSet<Option<&'a SellerId>>,
}

impl CartCoupon<'_> {
    pub(super) fn combines_with(&self, other: &CartCoupon) -> bool {
        self.slots.is_disjoint(&other.slots)
    }

    /// What the coupon would take off if there were no floor prices, or else how far its threshold is.
    pub(super) fn reduction(&self, costs: &[Money]) -> Result<Money, (OfferRefusal, Money)> {
        let Effect::Once { reduction, max_off, threshold, threshold_on } = self.offer.effect() else {
            unreachable!("only a coupon is in a coupon step")
        };
        let cost = self.covered.cost(costs);
        let reached = match threshold_on {
            ThresholdOn::Remaining => cost,
            ThresholdOn::ItemPrices => self.threshold_cost,
        };
        match reduction {
            _ if self.covered.is_empty() => Err((OfferRefusal::NoEligibleLines, Money::ZERO)),
            _ if reached < threshold => Err((OfferRefusal::BelowThreshold, threshold - reached)),
            Reduction::Amount(amount) => Ok(amount.min(cost)),
            Reduction::Percent(percent) => Ok(percent.of(cost).min(max_off.unwrap_or(cost))),
        }
    }

    pub(super) fn allocate(&self, costs: &[Money]) -> Result<Allocation, (OfferRefusal, Money)> {
        let (reduction, funded) = (self.reduction(costs)?, self.offer.platform_funded());
        let taken = match &self.sale_costs {
            Some(sale_costs) => self.covered.allocate_earned(reduction, funded, sale_costs, costs),
            None => self.covered.allocate(reduction, funded, costs),
        };
        if taken.amount.is_zero() { Err((OfferRefusal::NothingToTakeOff, Money::ZERO)) } else { Ok(taken) }
    }
}

impl<'a> PriceCalculator<'a> {
    /// Applies the best coupons. Returns them as the buyer presented them, and a refusal for each named coupon that no
    /// cart could use.
    pub(super) fn apply_coupons(&mut self, shipping: &Shipping) -> (Vec<PresentedCoupon>, Vec<Refusal>) {
        let (named, refusals) = self.screen_named_coupons();
        let claimed = self.facts.claimed_coupons.iter().filter(|claimed| {
            self.cart.best_coupons
                && claimed.refusal_for(&self.cart.segments).is_none()
                && named.iter().all(|other| other.id() != claimed.id())
        });
        let claimed = claimed.map(|offer| self.in_cart(offer)).filter(|coupon| !coupon.covered.is_empty());
        let coupons = named.iter().map(|offer| self.in_cart(offer)).chain(claimed);
        let (platforms, others): (Vec<_>, Vec<_>) =
            coupons.partition(|each| each.offer.step() == Step::PlatformCoupons);
        let mut presented = self.apply_best(&others, &platforms, shipping);
        presented.extend(self.apply_best(&platforms, &[], shipping));
        (presented, refusals)
    }

    /// Leaves out the named coupons that no cart could use. Returns the rest, and a refusal for each one left out.
    fn screen_named_coupons(&mut self) -> (Vec<&'a Offer>, Vec<Refusal>) {
        let (mut usable, mut refusals) = (Vec::new(), Vec::new());
        for NamedCoupon { typed, found } in &self.facts.named_coupons {
            let (id, name, why) =
                match found.as_ref().map(|offer| (offer, offer.refusal_for(&self.cart.segments))) {
                    None => (None, typed.clone(), OfferRefusal::UnknownCoupon),
                    Some((offer, Some(why))) => (Some(offer.id()), offer.name().into(), why),
                    Some((offer, None)) => {
                        usable.push(offer);
                        continue;
                    }
                };
            refusals.push(Refusal::CouponUnavailable { coupon: name.clone(), why });
            self.explain((Step::SellerCoupons, 0), RefusedOffer::new(id, OfferKind::Coupon, name, why));
        }
        (usable, refusals)
    }

    fn in_cart(&self, offer: &'a Offer) -> CartCoupon<'a> {
        let covered = Covered::among(self.items, |item| offer.covers(item.offered));
        let slots = match offer.step() {
            Step::PlatformCoupons => [None].into(),
            _ => covered.sellers().map(Some).collect(),
        };
        let is_earned = matches!(
            offer.effect(),
            Effect::Once { reduction: Reduction::Amount(_), threshold_on: ThresholdOn::ItemPrices, .. }
        );
        let sale_costs = is_earned.then(|| self.sale_costs.clone());
        CartCoupon { offer, threshold_cost: covered.cost(&self.threshold_costs), sale_costs, covered, slots }
    }

    /// Applies the best of `coupons`. Each of the others is explained by what the items cost before any was applied.
    fn apply_best(
        &mut self,
        coupons: &[CartCoupon],
        later: &[CartCoupon],
        shipping: &Shipping,
    ) -> Vec<PresentedCoupon> {
        if coupons.is_empty() {
            return Vec::new();
        }
        let costs = self.costs.clone();
        let chosen = choice::best(coupons, later, &costs, shipping);
        for (index, coupon) in coupons.iter().enumerate() {
            let (position, is_chosen) = ((coupon.offer.step(), 0), chosen.contains(&index));
            if index >= MAX_EXPLAINED && !is_chosen {
                continue;
            }
            let (why, short_by) = match coupon.allocate(&costs) {
                Ok(allocation) if is_chosen => {
                    self.take_off(coupon.offer, position, &allocation);
                    continue;
                }
                Ok(_) if chosen.iter().all(|other| coupons[*other].combines_with(coupon)) => {
                    (OfferRefusal::WouldRaiseTotal, Money::ZERO)
                }
                Ok(_) => (OfferRefusal::NotCombinable, Money::ZERO),
                Err(why) => why,
            };
            self.leave_out(coupon.offer, position, why).next_tier = (!short_by.is_zero())
                .then_some(NextTier { rule: None, short_by: short_by.0 as u64, in_units: false });
        }
        chosen.into_iter().filter_map(|index| coupons[index].offer.presented.clone()).collect()
    }
}
