//! The coupon step of pricing: at most one coupon for each seller, and then one of the platform's.

use std::collections::BTreeSet;

use tillroll_events::{
    AppliedOffer, Coupon, Money, NextTier, OfferKind, OfferRefusal, Reduction, RefusedOffer, SellerId,
};

use super::allocation::{Allocation, Covered};
use super::calculator::{PriceCalculator, applied_offer};
use super::facts::{CouponFacts, ProductOffers};
use super::{CartLine, choice, takes_unlisted_offers};
use crate::Refusal;
use crate::offers::coupons::PresentedCoupon;

/// A coupon that the buyer may use, and the lines of this cart that it covers.
pub(super) struct CartCoupon<'a> {
    pub(super) facts: &'a CouponFacts,
    covered: Covered<'a>,
    /// The sellers whose one coupon slot it would take. `None` is the platform's slot.
    pub(super) slots: BTreeSet<Option<&'a SellerId>>,
}

impl<'a> CartCoupon<'a> {
    fn new(facts: &'a CouponFacts, cart: &[(&'a CartLine, &ProductOffers)]) -> Self {
        let covered = Covered::among(cart, |offered| is_for(facts, offered));
        let slots = match facts.coupon.is_platform() {
            true => [None].into(),
            false => covered.sellers().map(Some).collect(),
        };
        Self { facts, covered, slots }
    }

    pub(super) fn combines_with(&self, other: &CartCoupon) -> bool {
        self.slots.is_disjoint(&other.slots)
    }

    /// What the coupon would take off if there were no floor prices.
    pub(super) fn reduction(&self, costs: &[Money]) -> Result<Money, OfferRefusal> {
        let (coupon, cost) = (&self.facts.coupon, self.covered.cost(costs));
        match coupon.reduction {
            _ if self.covered.is_empty() => Err(OfferRefusal::NoEligibleLines),
            _ if cost < coupon.threshold => Err(OfferRefusal::BelowThreshold),
            Reduction::Amount(amount) => Ok(amount.min(cost)),
            Reduction::Percent(percent) => Ok(percent.of(cost).min(coupon.max_off.unwrap_or(cost))),
        }
    }

    pub(super) fn allocate(&self, costs: &[Money]) -> Result<Allocation, OfferRefusal> {
        let taken = self.covered.allocate(self.reduction(costs)?, self.facts.coupon.platform_funded, costs);
        if taken.amount.is_zero() { Err(OfferRefusal::NothingToTakeOff) } else { Ok(taken) }
    }

    fn left_out(&self, why: OfferRefusal, costs: &[Money]) -> RefusedOffer {
        let Coupon { id, name, threshold, .. } = &self.facts.coupon;
        let next_tier = (why == OfferRefusal::BelowThreshold).then(|| NextTier {
            rule: None,
            short_by: (*threshold - self.covered.cost(costs)).0 as u64,
            in_units: false,
        });
        RefusedOffer {
            next_tier,
            ..RefusedOffer::new(Some((*id).into()), OfferKind::Coupon, name.clone(), why)
        }
    }
}

fn is_for(
    CouponFacts { coupon, listed, .. }: &CouponFacts,
    ProductOffers { product, cover }: &ProductOffers,
) -> bool {
    if coupon.venue_id.is_some() {
        return cover.venue_coupons.contains(&coupon.id);
    }
    if let Some(listed) = listed {
        return listed.contains(&product.seller_id, &product.product_id);
    }
    takes_unlisted_offers(product) && coupon.seller_id.as_ref().is_none_or(|own| *own == product.seller_id)
}

impl PriceCalculator {
    /// Leaves out the coupons that no cart could use. Returns the rest, and a refusal for each one left out.
    pub(super) fn screen_coupons(
        &mut self,
        typed: &[String],
        found: Vec<Option<CouponFacts>>,
    ) -> (Vec<CouponFacts>, Vec<Refusal>) {
        let (mut usable, mut refusals) = (Vec::new(), Vec::new());
        for (typed, facts) in typed.iter().zip(found) {
            let (id, name, why) = match facts {
                None => (None, typed.clone(), OfferRefusal::UnknownCoupon),
                Some(CouponFacts { coupon, refusal: Some(why), .. }) => {
                    (Some(coupon.id.into()), coupon.name, why)
                }
                Some(facts) => {
                    usable.push(facts);
                    continue;
                }
            };
            refusals.push(Refusal::CouponUnavailable { coupon: name.clone(), why });
            self.leave_out(RefusedOffer::new(id, OfferKind::Coupon, name, why));
        }
        (usable, refusals)
    }

    /// Applies the best coupons, and returns them as the buyer presented them.
    pub(super) fn apply_coupons(
        &mut self,
        usable: &[CouponFacts],
        cart: &[(&CartLine, &ProductOffers)],
    ) -> Vec<PresentedCoupon> {
        let coupons = usable.iter().map(|facts| CartCoupon::new(facts, cart));
        let (platforms, others): (Vec<_>, Vec<_>) = coupons.partition(|each| each.facts.coupon.is_platform());
        [self.apply_best(&others, &platforms), self.apply_best(&platforms, &[])].concat()
    }

    /// Applies the best of `coupons`. Each of the others is explained by what the lines cost before any was applied.
    fn apply_best(&mut self, coupons: &[CartCoupon], later: &[CartCoupon]) -> Vec<PresentedCoupon> {
        if coupons.is_empty() {
            return Vec::new();
        }
        let costs = self.costs();
        let chosen = choice::best(coupons, later, &costs);
        for (index, coupon) in coupons.iter().enumerate() {
            let why = match coupon.allocate(&costs) {
                Ok(allocation) if chosen.contains(&index) => {
                    let Coupon { id, name, .. } = &coupon.facts.coupon;
                    let offer = applied_offer((*id).into(), OfferKind::Coupon, name, &allocation);
                    self.take_off(AppliedOffer { counted: true, ..offer }, &allocation);
                    continue;
                }
                Ok(_) if chosen.iter().all(|other| coupons[*other].combines_with(coupon)) => {
                    OfferRefusal::WouldRaiseTotal
                }
                Ok(_) => OfferRefusal::NotCombinable,
                Err(why) => why,
            };
            self.leave_out(coupon.left_out(why, &costs));
        }
        chosen.into_iter().map(|index| coupons[index].facts.presented.clone()).collect()
    }
}
