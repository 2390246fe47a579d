//! What each partition tells a saga that is pricing some products.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Classification, Coupon, CouponId, Discount, DiscountId, OfferId, OfferRefusal, Partition, Product,
    ProductId, Route, SellerId, ShippingRule, Timestamp, Window,
};

use super::{Offer, OfferedProduct, Terms, takes_unlisted_offers};
use crate::offers::coupons::PresentedCoupon;
use crate::offers::usage::OfferUser;
use crate::{Context, PartitionState, Query, Refusal, Status};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetProductOffers {
    pub(super) seller_id: SellerId,
    pub(super) product_ids: BTreeSet<ProductId>,
    /// The time to answer for. A past time means now, because the coverage of ended offers is not kept.
    pub(super) at: Timestamp,
    pub(super) user: Option<OfferUser>,
    pub(super) with_flash_items: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SellerOffers {
    pub(super) at: Timestamp,
    pub(super) products: Vec<OfferedProduct>,
    /// The price lists and discounts in the products' `in_range` that live in this partition.
    pub(super) offers: Vec<Offer>,
    pub(super) shipping_rule: Option<ShippingRule>,
    /// False if no discount of the `platform` range can be running, which saves asking for them.
    pub(super) has_platform_discounts: bool,
    pub(super) partitions: u16,
}

impl Query for GetProductOffers {
    type Reply = SellerOffers;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<SellerOffers, Refusal> {
        let (seller_id, at) = (&self.seller_id, self.at.max(context.now));
        let in_range_of = state.coverage.of_seller(seller_id).in_range_at(at, &state.discounts);
        let price_lists = Vec::from_iter(state.price_lists.of_seller_during(seller_id, Window::instant(at)));
        let offered = |product: &Product| {
            let (mut in_range, mut entries) = (in_range_of(product), Vec::new());
            for list in price_lists.iter().filter(|list| list.has_in_range(product)) {
                in_range.push(list.record.id.into());
                entries.extend(list.price_of(&product.product_id).map(|price| (list.record.id, price)));
            }
            let flash_item = self.with_flash_items.then(|| state.flash.next_item_of(product, at)).flatten();
            OfferedProduct {
                product: product.clone(),
                in_range,
                entries,
                flash_item: flash_item.cloned().map(Box::new),
            }
        };
        let products =
            self.product_ids.iter().filter_map(|product_id| state.inventory.get(seller_id, product_id));
        let products = Vec::from_iter(products.map(offered));

        let offer_ids = BTreeSet::from_iter(products.iter().flat_map(|offered| &offered.in_range));
        let offer = |offer_id: &OfferId| match *offer_id {
            OfferId::Discount(id) => {
                Some(discount_offer(state, state.discounts.get(id)?, at, self.user.as_ref()))
            }
            OfferId::PriceList(id) => {
                let list = &state.price_lists.existing(id).record;
                let refusal = Status::at(at, list.state, list.window).check_running().err();
                Some(Offer { refusal, ..Offer::usable(Terms::PriceList(list.clone())) })
            }
            OfferId::Coupon(_) => None,
        };
        Ok(SellerOffers {
            at,
            offers: offer_ids.into_iter().filter_map(offer).collect(),
            products,
            shipping_rule: state.inventory.shipping_rule(seller_id),
            has_platform_discounts: at < state.coverage.platform_discounts_until,
            partitions: state.outbox.partitions(),
        })
    }
}

fn discount_offer(
    state: &PartitionState,
    discount: &Discount,
    at: Timestamp,
    user: Option<&OfferUser>,
) -> Offer {
    let counts = state.usage.counts_for(discount.id.into(), user);
    let is_running = Status::at(at, discount.state, discount.window).check_running();
    Offer {
        refusal: is_running.and_then(|()| counts.check_can_issue(discount.limits)).err(),
        budget_left: counts.budget_left(discount.limits),
        ..Offer::usable(Terms::Discount(discount.clone()))
    }
}

/// Reads some of one venue's discounts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckDiscounts {
    pub(super) route: Route,
    pub(super) discount_ids: BTreeSet<DiscountId>,
    pub(super) at: Timestamp,
    pub(super) user: Option<OfferUser>,
}

impl Query for CheckDiscounts {
    type Reply = Vec<Offer>;

    fn route(&self) -> Route {
        self.route
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<Vec<Offer>, Refusal> {
        let offer =
            |id| Ok(discount_offer(state, state.discounts.named_in_price(id)?, self.at, self.user.as_ref()));
        self.discount_ids.iter().copied().map(offer).collect()
    }
}

/// What another partition needs to know of a product, to tell which of its offers have the product in range.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProductSummary {
    seller_id: SellerId,
    product_id: ProductId,
    classification: Arc<Classification>,
    takes_unlisted_offers: bool,
}

impl ProductSummary {
    pub(crate) fn of(product: &Product) -> Self {
        Self {
            seller_id: product.seller_id.clone(),
            product_id: product.product_id.clone(),
            classification: product.classification.clone(),
            takes_unlisted_offers: takes_unlisted_offers(product),
        }
    }

    /// A venue's coupon is in no product's range here, because only the sellers know what is in a venue.
    pub(crate) fn is_in_range_of(&self, coupon: &Coupon) -> bool {
        match coupon.venue_id {
            Some(_) => false,
            None if !coupon.products.is_empty() => {
                coupon.products.contains(&self.seller_id, &self.product_id)
            }
            None => {
                self.takes_unlisted_offers
                    && coupon.seller_id.as_ref().is_none_or(|own| *own == self.seller_id)
            }
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FoundOffers {
    pub(super) offers: Vec<Offer>,
    /// For each product that was asked about, those of the offers that have it in range.
    pub(super) in_range: Vec<Vec<OfferId>>,
}

/// Finds the discounts of the `platform` range that may match the products.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FindPlatformDiscounts {
    pub(super) products: Arc<Vec<ProductSummary>>,
    pub(super) at: Timestamp,
    pub(super) user: Option<OfferUser>,
}

impl Query for FindPlatformDiscounts {
    type Reply = FoundOffers;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<FoundOffers, Refusal> {
        let record = |discount_id| &state.discounts.existing(discount_id).record;
        let in_range_of = |product: &ProductSummary| {
            let candidates = state.discounts.platform.by_match.candidates(&product.classification);
            let open =
                candidates.filter(|id| product.takes_unlisted_offers && record(*id).window.contains(self.at));
            Vec::from_iter(open.map(OfferId::from))
        };
        let in_range = Vec::from_iter(self.products.iter().map(in_range_of));
        let ids = BTreeSet::from_iter(in_range.iter().flatten().filter_map(|offer_id| offer_id.discount()));
        let offers = ids.into_iter().map(|id| discount_offer(state, record(id), self.at, self.user.as_ref()));
        Ok(FoundOffers { offers: offers.collect(), in_range })
    }
}

pub(crate) fn coupon_offer(
    coupon: &Coupon,
    presented: PresentedCoupon,
    refusal: Option<OfferRefusal>,
) -> Offer {
    let terms = Terms::Coupon(Coupon { products: Arc::default(), code: None, ..coupon.clone() });
    Offer { terms, refusal, budget_left: None, presented: Some(presented) }
}

/// Looks up a coupon that a cart names. The reply has no offer if there is no such coupon.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckCoupon {
    pub(super) presented: PresentedCoupon,
    pub(super) products: Arc<Vec<ProductSummary>>,
    pub(super) at: Timestamp,
    pub(super) user: Option<OfferUser>,
}

impl Query for CheckCoupon {
    type Reply = FoundOffers;

    fn route(&self) -> Route {
        self.presented.target.coupon_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<FoundOffers, Refusal> {
        let Self { presented, products, at, user } = self;
        let Some(coupon) = presented.coupon(state) else { return Ok(FoundOffers::default()) };
        let in_range_of = |product: &ProductSummary| {
            Vec::from_iter(product.is_in_range_of(coupon).then_some(coupon.id.into()))
        };
        let refusal = presented.check(state, user.as_ref(), at).err();
        Ok(FoundOffers {
            offers: vec![coupon_offer(coupon, presented, refusal)],
            in_range: products.iter().map(in_range_of).collect(),
        })
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum CouponsWanted {
    /// Those that the buyer has claimed, and could use.
    Claimed,
    /// The running, advertised ones that the buyer could claim.
    Claimable,
}

/// Finds one partition's coupons that have any of the products in range.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FindCoupons {
    pub(super) partition: Partition,
    pub(super) wanted: CouponsWanted,
    pub(super) products: Arc<Vec<ProductSummary>>,
    /// The venues' coupons that have any of the products in range, as the sellers have said.
    pub(super) venue_coupons: Arc<BTreeSet<CouponId>>,
    pub(super) at: Timestamp,
    pub(super) user: Option<OfferUser>,
}

impl Query for FindCoupons {
    type Reply = FoundOffers;

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<FoundOffers, Refusal> {
        let (coupons, user) = (&state.coupons, self.user.as_ref());
        let is_wanted = |coupon_id: &CouponId| match self.wanted {
            CouponsWanted::Claimed => {
                PresentedCoupon::claimed(*coupon_id).check(state, user, self.at).is_ok()
            }
            CouponsWanted::Claimable => coupons.is_claimable(*coupon_id, &state.usage, user, self.at),
        };
        let claimed = user.iter().flat_map(|user| state.usage.claims_of(&user.buyer_id));
        let claimed = match self.wanted {
            CouponsWanted::Claimed => Some(Vec::from_iter(claimed.filter(is_wanted))),
            CouponsWanted::Claimable => None,
        };
        let in_range_of = |product: &ProductSummary| {
            let candidates = claimed.clone().unwrap_or_else(|| {
                coupons
                    .advertised_for(&product.seller_id, &product.classification)
                    .filter(is_wanted)
                    .collect()
            });
            let in_range = candidates.into_iter().filter(|id| product.is_in_range_of(coupons.existing(*id)));
            Vec::from_iter(in_range.map(OfferId::from))
        };
        let in_range = Vec::from_iter(self.products.iter().map(in_range_of));
        let of_venues = self.venue_coupons.iter().copied().filter(is_wanted);
        let ids =
            BTreeSet::from_iter(in_range.iter().flatten().filter_map(|id| id.coupon()).chain(of_venues));
        let offer = |id| coupon_offer(coupons.existing(id), PresentedCoupon::claimed(id), None);
        Ok(FoundOffers { offers: ids.into_iter().map(offer).collect(), in_range })
    }
}
