//! Gathers what a price depends on from the partitions of the sellers, discounts and coupons.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    CodeTarget, Coupon, CouponCode, CouponId, Discount, DiscountId, DiscountType, Money, OfferRefusal,
    PricedLine, Product, ProductId, ProductKind, ProductSet, Route, SellerId, Tier, Timestamp,
};

use super::{Cart, CartLine};
use crate::catalogue::{Bucket, check_for_sale, take_available};
use crate::offers::coupons::{FindCode, PresentedCoupon};
use crate::offers::coverage::CoveringOffers;
use crate::offers::usage::OfferUser;
use crate::{Context, PartitionState, Query, Refusal, Saga, Status, World};

/// A product, and the offers that cover it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProductOffers {
    pub(super) product: Product,
    pub(super) cover: CoveringOffers,
}

/// The requested products that exist, each with its offers.
#[derive(Default)]
pub(super) struct OffersByProduct(BTreeMap<SellerId, BTreeMap<ProductId, ProductOffers>>);

impl OffersByProduct {
    pub(super) fn get(&self, seller_id: &SellerId, product_id: &ProductId) -> Option<&ProductOffers> {
        self.0.get(seller_id)?.get(product_id)
    }

    /// Counts the units that an unpaid order holds as available.
    pub(super) fn put_back(&mut self, held: &[PricedLine]) {
        for line in held.iter().filter(|line| line.kind == ProductKind::Physical) {
            if let Some(offered) =
                self.0.get_mut(&line.seller_id).and_then(|own| own.get_mut(&line.product_id))
            {
                offered.product.stock.available += line.quantity;
            }
        }
    }

    /// A refusal for each product of which the cart wants more than is available, seller by seller as a checkout finds
    /// them.
    pub(super) fn shortages(&self, lines: &[CartLine]) -> Vec<Refusal> {
        let mut wanted = IndexMap::<_, IndexMap<_, (&Product, u64)>>::new();
        for CartLine { seller_id, product_id, quantity } in lines {
            let product = self.get(seller_id, product_id).map(|offered| &offered.product);
            if let Some(product) = product.filter(|product| product.kind == ProductKind::Physical) {
                wanted.entry(seller_id).or_default().entry(product_id).or_insert((product, 0)).1 += quantity;
            }
        }
        let wanted = wanted.into_values().flat_map(IndexMap::into_values);
        wanted.filter_map(|(product, units)| take_available(product, units, Bucket::Reserved).err()).collect()
    }

    /// Fetches the wanted products that are not here yet. Returns the time that the sellers answered for, if any was
    /// asked.
    pub(super) async fn fetch(
        &mut self,
        saga: &mut Saga<'_, impl World>,
        wanted: &ProductSet,
        at: Option<Timestamp>,
    ) -> Result<Option<Timestamp>, Refusal> {
        let lacking = wanted.filtered(|seller_id, product_id| self.get(seller_id, product_id).is_none());
        let ask = |(seller_id, product_ids): (&SellerId, &BTreeSet<_>)| GetProductOffers {
            seller_id: seller_id.clone(),
            product_ids: product_ids.clone(),
            at,
        };
        let mut latest = None;
        for answer in saga.query_all(lacking.by_seller().iter().map(ask).collect()).await {
            let (at, offers) = answer?;
            latest = latest.max(Some(at));
            for offered in offers {
                let own = self.0.entry(offered.product.seller_id.clone()).or_default();
                own.insert(offered.product.product_id.clone(), offered);
            }
        }
        Ok(latest)
    }

    /// Fetches the discounts that cover any of these products.
    pub(super) async fn discounts(
        &self,
        saga: &mut Saga<'_, impl World>,
        at: Timestamp,
        user: Option<&OfferUser>,
    ) -> Result<BTreeMap<DiscountId, DiscountFacts>, Refusal> {
        let ids: BTreeSet<_> = self
            .0
            .values()
            .flat_map(BTreeMap::values)
            .filter_map(|offered| offered.cover.discount_id)
            .collect();
        let questions =
            ids.iter().map(|id| CheckDiscount { discount_id: *id, at, user: user.cloned() }).collect();
        ids.into_iter().zip(saga.query_all(questions).await).map(|(id, answer)| Ok((id, answer?))).collect()
    }
}

pub(super) struct Facts {
    /// The cart's products, which all exist, and the gifts of the tiers that it reaches.
    pub(super) offers: OffersByProduct,
    /// The cart's discounts, in the order of their first lines.
    pub(super) discounts: IndexMap<DiscountId, CartDiscount>,
    /// An entry for each of the cart's coupons, which is `None` if no such coupon exists.
    pub(super) coupons: Vec<Option<CouponFacts>>,
}

/// A discount that covers some of the cart's lines.
pub(super) struct CartDiscount {
    pub(super) facts: DiscountFacts,
    /// What the thresholds are compared with: the covered lines' sum at catalogue prices, or their units.
    pub(super) reached: u64,
}

impl CartDiscount {
    fn count(&mut self, line: &CartLine, product: &Product) {
        let in_units = self.facts.discount.kind == DiscountType::QuantityPercent;
        let each = if in_units { 1 } else { product.price.0 as u64 };
        self.reached = self.reached.saturating_add(line.quantity.saturating_mul(each));
    }

    /// The highest tier that the cart reaches.
    pub(super) fn tier(&self) -> Option<&Tier> {
        self.facts.discount.tiers.iter().rfind(|tier| tier.threshold <= self.reached)
    }
}

pub(super) async fn gather(
    saga: &mut Saga<'_, impl World>,
    cart: &Cart,
    at: Option<Timestamp>,
    user: OfferUser,
) -> Result<Facts, Refusal> {
    let mut offers = OffersByProduct::default();
    let wanted =
        Arc::new(cart.lines.iter().map(|line| (&line.seller_id, &line.product_id)).collect::<ProductSet>());
    let at = offers
        .fetch(saga, &wanted, at)
        .await?
        .ok_or_else(|| Refusal::invalid("lines", "must not be empty"))?;
    for line in &cart.lines {
        let product = offers.get(&line.seller_id, &line.product_id).map(|offered| &offered.product);
        check_for_sale(product, &line.seller_id, &line.product_id)?;
    }

    let mut found = offers.discounts(saga, at, Some(&user)).await?;
    let mut discounts = IndexMap::new();
    for line in &cart.lines {
        let ProductOffers { product, cover } =
            offers.get(&line.seller_id, &line.product_id).expect("it is for sale");
        let Some(discount_id) = cover.discount_id else { continue };
        if let Some(facts) = found.remove(&discount_id) {
            discounts.insert(discount_id, CartDiscount { facts, reached: 0 });
        }
        discounts[&discount_id].count(line, product);
    }
    let gifts =
        discounts.values().filter_map(CartDiscount::tier).flat_map(|tier| tier.gifts.iter()).collect();
    offers.fetch(saga, &gifts, Some(at)).await?;

    let mut coupons = Vec::new();
    for typed in &cart.coupons {
        coupons.push(match presented(saga, typed).await? {
            Some(presented) => {
                saga.query(CheckCoupon { presented, at, user: user.clone(), cart: wanted.clone() }).await?
            }
            None => None,
        });
    }
    Ok(Facts { offers, discounts, coupons })
}

async fn presented(saga: &mut Saga<'_, impl World>, typed: &str) -> Result<Option<PresentedCoupon>, Refusal> {
    if let Ok(coupon_id) = typed.parse::<CouponId>() {
        return Ok(Some(PresentedCoupon { target: CodeTarget { coupon_id, batch_id: None }, code: None }));
    }
    let Ok(code) = typed.parse::<CouponCode>() else { return Ok(None) };
    Ok(saga
        .query(FindCode { code: code.clone() })
        .await?
        .map(|target| PresentedCoupon { target, code: Some(code) }))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetProductOffers {
    seller_id: SellerId,
    product_ids: BTreeSet<ProductId>,
    /// The time to answer for. A past time means now, because the coverage of ended offers is not kept.
    at: Option<Timestamp>,
}

impl Query for GetProductOffers {
    type Reply = (Timestamp, Vec<ProductOffers>);

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Self::Reply, Refusal> {
        let at = self.at.unwrap_or_default().max(context.now);
        let cover_of = state.coverage.of_seller(&self.seller_id).cover_at(at);
        let products =
            self.product_ids.iter().filter_map(|product_id| state.inventory.get(&self.seller_id, product_id));
        let offers =
            products.map(|product| ProductOffers { product: product.clone(), cover: cover_of(product) });
        Ok((at, offers.collect()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DiscountFacts {
    pub(super) discount: Discount,
    /// Why the discount cannot be used, whatever is in the cart.
    pub(super) refusal: Option<OfferRefusal>,
    pub(super) budget_left: Option<Money>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckDiscount {
    pub(super) discount_id: DiscountId,
    pub(super) at: Timestamp,
    /// `None` for a listing page, which is for no particular buyer.
    pub(super) user: Option<OfferUser>,
}

impl Query for CheckDiscount {
    type Reply = DiscountFacts;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<DiscountFacts, Refusal> {
        let discount = state.discounts.named_in_price(self.discount_id)?.clone();
        let counts = match &self.user {
            Some(user) => state.usage.counts_for(discount.id.into(), user),
            None => state.usage.counts_for_anyone(discount.id.into()),
        };
        let is_running = Status::at(self.at, discount.state, discount.window).check_running();
        let refusal = is_running.and_then(|()| counts.check_can_issue(discount.limits)).err();
        Ok(DiscountFacts { refusal, budget_left: counts.budget_left(discount.limits), discount })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CouponFacts {
    /// The coupon without its list of products, which can be far longer than a cart.
    pub(super) coupon: Coupon,
    /// The cart's products that are on the coupon's list, if it has one.
    pub(super) listed: Option<ProductSet>,
    pub(super) presented: PresentedCoupon,
    /// Why the coupon cannot be used, whatever is in the cart.
    pub(super) refusal: Option<OfferRefusal>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckCoupon {
    presented: PresentedCoupon,
    at: Timestamp,
    user: OfferUser,
    cart: Arc<ProductSet>,
}

impl Query for CheckCoupon {
    type Reply = Option<CouponFacts>;

    fn route(&self) -> Route {
        self.presented.target.coupon_id.route()
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<Self::Reply, Refusal> {
        let Self { presented, at, user, cart } = self;
        let Some(mut coupon) = state.coupons.get(presented.target.coupon_id).cloned() else {
            return Ok(None);
        };
        let list = std::mem::take(&mut coupon.products);
        let listed = (!list.is_empty())
            .then(|| cart.filtered(|seller_id, product_id| list.contains(seller_id, product_id)));
        let refusal = presented.check(state, &user, at).err();
        Ok(Some(CouponFacts { coupon, listed, presented, refusal }))
    }
}
