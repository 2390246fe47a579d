//! Asking sellers, venues and coupons what a price depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    CodeTarget, Coupon, CouponCode, CouponId, Discount, DiscountId, DiscountType, Money, OfferRefusal,
    PricedLine, Product, ProductId, ProductKind, ProductSet, Route, SellerId, Tier, Timestamp,
};

use super::{Cart, CartLine};
use crate::claims::Cover;
use crate::coupons::{FindCode, Presented};
use crate::stock::{Place, check_for_sale, take_available};
use crate::usage::Asker;
use crate::{Command, Context, Decision, Refusal, Saga, Shop, Status, World};

/// A product, and the offers that have it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shelf {
    pub(super) product: Product,
    pub(super) cover: Cover,
}

/// The products that exist, out of those that were asked for.
#[derive(Default)]
pub(super) struct Shelves(BTreeMap<SellerId, BTreeMap<ProductId, Shelf>>);

impl Shelves {
    pub(super) fn get(&self, seller_id: &SellerId, product_id: &ProductId) -> Option<&Shelf> {
        self.0.get(seller_id)?.get(product_id)
    }

    /// Counts the units that an unpaid order holds as available.
    pub(super) fn put_back(&mut self, held: &[PricedLine]) {
        for line in held.iter().filter(|line| line.kind == ProductKind::Physical) {
            if let Some(shelf) = self.0.get_mut(&line.seller_id).and_then(|own| own.get_mut(&line.product_id))
            {
                shelf.product.stock.available += line.quantity;
            }
        }
    }

    /// A refusal for each product of which the lines together want more than is available. They come seller by
    /// seller, as an order meets them.
    pub(super) fn shortages(&self, lines: &[CartLine]) -> Vec<Refusal> {
        let mut wanted = IndexMap::<_, IndexMap<_, (&Product, u64)>>::new();
        for CartLine { seller_id, product_id, quantity } in lines {
            let product = self.get(seller_id, product_id).map(|shelf| &shelf.product);
            if let Some(product) = product.filter(|product| product.kind == ProductKind::Physical) {
                wanted.entry(seller_id).or_default().entry(product_id).or_insert((product, 0)).1 += quantity;
            }
        }
        let wanted = wanted.into_values().flat_map(IndexMap::into_values);
        wanted.filter_map(|(product, units)| take_available(product, units, Place::Reserved).err()).collect()
    }

    /// Asks for those that it lacks. Returns the time that the sellers answered for, if any was asked.
    pub(super) async fn fetch(
        &mut self,
        saga: &mut Saga<'_, impl World>,
        wanted: &ProductSet,
        at: Option<Timestamp>,
    ) -> Result<Option<Timestamp>, Refusal> {
        let lacking = wanted.filtered(|seller_id, product_id| self.get(seller_id, product_id).is_none());
        let ask = |(seller_id, product_ids): (&SellerId, &BTreeSet<_>)| GetShelves {
            seller_id: seller_id.clone(),
            product_ids: product_ids.clone(),
            at,
        };
        let mut latest = None;
        for answer in saga.ask_all(lacking.by_seller().iter().map(ask).collect()).await {
            let (at, shelves) = answer?;
            latest = latest.max(Some(at));
            for shelf in shelves {
                let own = self.0.entry(shelf.product.seller_id.clone()).or_default();
                own.insert(shelf.product.product_id.clone(), shelf);
            }
        }
        Ok(latest)
    }

    /// The discounts that have any of these products, as their owners know them.
    pub(super) async fn discounts(
        &self,
        saga: &mut Saga<'_, impl World>,
        at: Timestamp,
        asker: Option<&Asker>,
    ) -> Result<BTreeMap<DiscountId, DiscountFacts>, Refusal> {
        let ids: BTreeSet<_> =
            self.0.values().flat_map(BTreeMap::values).filter_map(|shelf| shelf.cover.discount_id).collect();
        let questions =
            ids.iter().map(|id| CheckDiscount { discount_id: *id, at, asker: asker.cloned() }).collect();
        ids.into_iter().zip(saga.ask_all(questions).await).map(|(id, answer)| Ok((id, answer?))).collect()
    }
}

pub(super) struct Facts {
    /// Of the cart's products, which all exist, and of the gifts of the tiers that it reaches.
    pub(super) shelves: Shelves,
    /// In the order of their first lines.
    pub(super) discounts: IndexMap<DiscountId, CartDiscount>,
    /// One for each of the cart's coupons, unless it leads nowhere.
    pub(super) coupons: Vec<Option<CouponFacts>>,
}

/// A discount that has some of the cart's lines.
pub(super) struct CartDiscount {
    pub(super) facts: DiscountFacts,
    /// What its thresholds are tested on: its lines' sum at catalogue prices, or their units.
    pub(super) reached: u64,
}

impl CartDiscount {
    fn count(&mut self, line: &CartLine, product: &Product) {
        let in_units = self.facts.discount.kind == DiscountType::QuantityPercent;
        let each = if in_units { 1 } else { product.price.0 as u64 };
        self.reached = self.reached.saturating_add(line.quantity.saturating_mul(each));
    }

    /// The highest that is reached.
    pub(super) fn tier(&self) -> Option<&Tier> {
        self.facts.discount.tiers.iter().rfind(|tier| tier.threshold <= self.reached)
    }
}

pub(super) async fn gather(
    saga: &mut Saga<'_, impl World>,
    cart: &Cart,
    at: Option<Timestamp>,
    asker: Asker,
) -> Result<Facts, Refusal> {
    let mut shelves = Shelves::default();
    let wanted =
        Arc::new(cart.lines.iter().map(|line| (&line.seller_id, &line.product_id)).collect::<ProductSet>());
    let at = shelves
        .fetch(saga, &wanted, at)
        .await?
        .ok_or_else(|| Refusal::invalid("lines", "must not be empty"))?;
    for line in &cart.lines {
        let product = shelves.get(&line.seller_id, &line.product_id).map(|shelf| &shelf.product);
        check_for_sale(product, &line.seller_id, &line.product_id)?;
    }

    let mut found = shelves.discounts(saga, at, Some(&asker)).await?;
    let mut discounts = IndexMap::new();
    for line in &cart.lines {
        let Shelf { product, cover } =
            shelves.get(&line.seller_id, &line.product_id).expect("it is for sale");
        let Some(discount_id) = cover.discount_id else { continue };
        if let Some(facts) = found.remove(&discount_id) {
            discounts.insert(discount_id, CartDiscount { facts, reached: 0 });
        }
        discounts[&discount_id].count(line, product);
    }
    let gifts =
        discounts.values().filter_map(CartDiscount::tier).flat_map(|tier| tier.gifts.iter()).collect();
    shelves.fetch(saga, &gifts, Some(at)).await?;

    let mut coupons = Vec::new();
    for typed in &cart.coupons {
        coupons.push(match presented(saga, typed).await? {
            Some(presented) => {
                saga.ask(CheckCoupon { presented, at, asker: asker.clone(), cart: wanted.clone() }).await?
            }
            None => None,
        });
    }
    Ok(Facts { shelves, discounts, coupons })
}

async fn presented(saga: &mut Saga<'_, impl World>, typed: &str) -> Result<Option<Presented>, Refusal> {
    if let Ok(coupon_id) = typed.parse::<CouponId>() {
        return Ok(Some(Presented { target: CodeTarget { coupon_id, batch_id: None }, code: None }));
    }
    let Ok(code) = typed.parse::<CouponCode>() else { return Ok(None) };
    Ok(saga.ask(FindCode { code: code.clone() }).await?.map(|target| Presented { target, code: Some(code) }))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetShelves {
    seller_id: SellerId,
    product_ids: BTreeSet<ProductId>,
    /// A time that has passed means now, because claims that are over are not kept.
    at: Option<Timestamp>,
}

impl Command for GetShelves {
    type Reply = (Timestamp, Vec<Shelf>);

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let at = self.at.unwrap_or_default().max(context.now);
        let cover_of = shop.claims.store(&self.seller_id).cover_at(at);
        let products =
            self.product_ids.iter().filter_map(|product_id| shop.inventory.get(&self.seller_id, product_id));
        let shelves = products.map(|product| Shelf { product: product.clone(), cover: cover_of(product) });
        Ok(Decision::answer((at, shelves.collect())))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DiscountFacts {
    pub(super) discount: Discount,
    /// Why it cannot be had, whatever is in the cart.
    pub(super) refusal: Option<OfferRefusal>,
    pub(super) budget_left: Option<Money>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckDiscount {
    pub(super) discount_id: DiscountId,
    pub(super) at: Timestamp,
    /// None for a listing page, which is for nobody in particular.
    pub(super) asker: Option<Asker>,
}

impl Command for CheckDiscount {
    type Reply = DiscountFacts;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<DiscountFacts>, Refusal> {
        let discount = shop.discounts.named_in_price(self.discount_id)?.clone();
        let standing = match &self.asker {
            Some(asker) => shop.usage.standing(discount.id.into(), asker),
            None => shop.usage.standing_of_anyone(discount.id.into()),
        };
        let is_running = Status::at(self.at, discount.state, discount.window).check_running();
        let refusal = is_running.and_then(|()| standing.check_can_issue(discount.limits)).err();
        Ok(Decision::answer(DiscountFacts {
            refusal,
            budget_left: standing.budget_left(discount.limits),
            discount,
        }))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CouponFacts {
    /// Without its list, which can be far longer than a cart.
    pub(super) coupon: Coupon,
    /// Those of the cart's products that are on its list, if it has one.
    pub(super) listed: Option<ProductSet>,
    pub(super) presented: Presented,
    /// Why it cannot be used, whatever is in the cart.
    pub(super) refusal: Option<OfferRefusal>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckCoupon {
    presented: Presented,
    at: Timestamp,
    asker: Asker,
    cart: Arc<ProductSet>,
}

impl Command for CheckCoupon {
    type Reply = Option<CouponFacts>;

    fn route(&self) -> Route {
        self.presented.target.coupon_id.route()
    }

    fn decide(self, shop: &Shop, _: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let Self { presented, at, asker, cart } = self;
        let Some(mut coupon) = shop.coupons.get(presented.target.coupon_id).cloned() else {
            return Ok(Decision::answer(None));
        };
        let list = std::mem::take(&mut coupon.products);
        let listed = (!list.is_empty())
            .then(|| cart.filtered(|seller_id, product_id| list.contains(seller_id, product_id)));
        let refusal = presented.check(shop, &asker, at).err();
        Ok(Decision::answer(Some(CouponFacts { coupon, listed, presented, refusal })))
    }
}
