//! The one model by which price lists, discounts and coupons are priced. An offer has a scope, an audience, an effect,
//! a step, limits and a funder.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coupon, Discount, DiscountType, Layer, Money, OfferId, OfferRefusal, Percent, PriceList, Reduction,
    Segments, Targeting, ThresholdOn, Tier, Window,
};

use super::OfferedProduct;
use crate::offers::coupons::PresentedCoupon;

/// An offer as it stands for one buyer at one time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub terms: Terms,
    /// Why its state or its limits keep the buyer from using it, whatever is in the cart.
    pub refusal: Option<OfferRefusal>,
    pub budget_left: Option<Money>,
    /// How the buyer presented it, if it is a coupon.
    pub(crate) presented: Option<PresentedCoupon>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Terms {
    PriceList(PriceList),
    Discount(Discount),
    /// The coupon without its code and its list of products, which can be far longer than a cart.
    Coupon(Coupon),
}

/// When an offer is applied. The variants are in the order of pricing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    PriceLists,
    Discounts(Layer),
    /// The coupons of sellers and venues.
    SellerCoupons,
    PlatformCoupons,
}

/// What an offer does to the products that it covers.
pub enum Effect<'a> {
    /// Gives each unit a sale price: its entry's, or its catalogue price less the percentage.
    SalePrice { percent_off: Option<Percent> },
    /// Applies the highest tier that the products reach together.
    Tiers { kind: DiscountType, tiers: &'a [Tier] },
    /// Takes one reduction off the products together, if they reach the threshold.
    Once { reduction: Reduction, max_off: Option<Money>, threshold: Money, threshold_on: ThresholdOn },
}

impl Offer {
    /// An offer that nothing keeps the buyer from using.
    pub fn usable(terms: Terms) -> Self {
        Self { terms, refusal: None, budget_left: None, presented: None }
    }

    pub fn id(&self) -> OfferId {
        match &self.terms {
            Terms::PriceList(list) => list.id.into(),
            Terms::Discount(discount) => discount.id.into(),
            Terms::Coupon(coupon) => coupon.id.into(),
        }
    }

    pub fn name(&self) -> &str {
        match &self.terms {
            Terms::PriceList(list) => &list.name,
            Terms::Discount(discount) => &discount.name,
            Terms::Coupon(coupon) => &coupon.name,
        }
    }

    pub fn window(&self) -> Window {
        match &self.terms {
            Terms::PriceList(list) => list.window,
            Terms::Discount(discount) => discount.window,
            Terms::Coupon(coupon) => coupon.window,
        }
    }

    pub fn targeting(&self) -> &Targeting {
        match &self.terms {
            Terms::PriceList(list) => &list.targeting,
            Terms::Discount(discount) => &discount.targeting,
            Terms::Coupon(coupon) => &coupon.targeting,
        }
    }

    /// The offer's scope: its range, narrowed by its match.
    pub fn covers(&self, offered: &OfferedProduct) -> bool {
        offered.in_range.contains(&self.id()) && self.targeting().matches(&offered.product)
    }

    /// Why a buyer in these segments cannot use the offer, whatever is in the cart.
    pub fn refusal_for(&self, segments: &Segments) -> Option<OfferRefusal> {
        self.refusal.or((!self.targeting().admits(segments)).then_some(OfferRefusal::NotInAudience))
    }

    pub fn effect(&self) -> Effect<'_> {
        match &self.terms {
            Terms::PriceList(list) => Effect::SalePrice { percent_off: list.percent_off },
            Terms::Discount(discount) => Effect::Tiers { kind: discount.kind, tiers: &discount.tiers },
            &Terms::Coupon(Coupon { reduction, max_off, threshold, threshold_on, .. }) => {
                Effect::Once { reduction, max_off, threshold, threshold_on }
            }
        }
    }

    pub fn step(&self) -> Step {
        match &self.terms {
            Terms::PriceList(_) => Step::PriceLists,
            Terms::Discount(discount) => Step::Discounts(discount.layer),
            Terms::Coupon(coupon) if coupon.is_platform() => Step::PlatformCoupons,
            Terms::Coupon(_) => Step::SellerCoupons,
        }
    }

    /// Sorts offers into the order in which they are tried: by step, then higher priority, not plain, and newer.
    pub fn rank(&self) -> impl Ord + use<> {
        let (priority, is_plain) = match &self.terms {
            Terms::Discount(discount) => (discount.priority, discount.is_plain()),
            Terms::PriceList(_) | Terms::Coupon(_) => (0, false),
        };
        (self.step(), Reverse(priority), is_plain, Reverse(self.id()))
    }

    /// The part that the platform pays. The sellers pay the rest.
    pub fn platform_funded(&self) -> Percent {
        match &self.terms {
            Terms::PriceList(_) => Percent(0),
            Terms::Discount(discount) => discount.platform_funded,
            Terms::Coupon(coupon) => coupon.platform_funded,
        }
    }

    /// Whether an order must hold a use of the offer.
    pub fn is_counted(&self) -> bool {
        match &self.terms {
            Terms::PriceList(_) => false,
            Terms::Discount(discount) => discount.is_counted(),
            Terms::Coupon(_) => true,
        }
    }
}
