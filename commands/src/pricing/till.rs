//! The pricing function: catalogue prices, then discounts and their gifts, then coupons, shipping and coins.

use tillroll_events::{
    AppliedOffer, Coupon, Currency, Discount, DiscountType, GiftTier, Limits, Money, NextTier, OfferId,
    OfferKind, OfferRefusal, Percent, Price, PricedLine, Product, ProductId, ProductKind, Reduction,
    RefusedOffer, SellerId, SellerShipping, Share, Tier,
};

use super::facts::{CouponFacts, DiscountFacts, Facts, Shelf, Shelves};
use super::shares::spread_within;
use super::{Cart, CartLine, Quote, takes_unlisted_offers};
use crate::Refusal;

pub(super) fn price(cart: &Cart, facts: Facts, currency: Currency) -> Result<Quote, Refusal> {
    let Facts { shelves, discounts, coupons } = facts;
    let shelf_of =
        |line: &CartLine| shelves.get(&line.seller_id, &line.product_id).expect("the cart was checked");
    let on_shelf: Vec<&Shelf> = cart.lines.iter().map(shelf_of).collect();
    let lines =
        cart.lines.iter().zip(&on_shelf).map(|(line, shelf)| from_catalogue(line.clone(), &shelf.product));
    let mut till = Till::new(currency, lines.collect::<Result<_, _>>()?);
    till.check_quantities()?;

    let mut in_order_of_first_lines = Vec::new();
    for discount_id in on_shelf.iter().filter_map(|shelf| shelf.cover.discount_id) {
        if !in_order_of_first_lines.contains(&discount_id) {
            in_order_of_first_lines.push(discount_id);
            let covered = Covered::among(&on_shelf, |shelf| shelf.cover.discount_id == Some(discount_id));
            till.apply_discount(&discounts[&discount_id], &covered, &shelves);
        }
    }

    let (mut usable, bad_coupon) = till.screen_coupons(&cart.coupons, coupons);
    // The platform's coupon is tested on what the other coupons leave.
    usable.sort_by_key(|facts| facts.coupon.is_platform());
    for CouponFacts { coupon, .. } in &usable {
        till.apply_coupon(coupon, &Covered::among(&on_shelf, |shelf| is_for(coupon, shelf)));
    }

    let presented = usable.into_iter().map(|facts| facts.presented).collect();
    Ok(Quote { price: till.total(cart.shipping.clone(), cart.coins)?, presented, bad_coupon })
}

fn is_for(coupon: &Coupon, Shelf { product, cover }: &Shelf) -> bool {
    if coupon.venue_id.is_some() {
        return cover.venue_coupons.contains(&coupon.id);
    }
    if !coupon.products.is_empty() {
        return coupon.products.contains(&product.seller_id, &product.product_id);
    }
    takes_unlisted_offers(product) && coupon.seller_id.as_ref().is_none_or(|own| *own == product.seller_id)
}

/// The numbers of the lines that an offer is for, each with the least that one of its units may cost.
struct Covered(Vec<(usize, Money)>);

impl Covered {
    /// `on_shelf` has one for each of the cart's lines.
    fn among(on_shelf: &[&Shelf], is_covered: impl Fn(&Shelf) -> bool) -> Self {
        let covered = on_shelf.iter().enumerate().filter(|(_, shelf)| is_covered(shelf));
        Self(covered.map(|(number, shelf)| (number, shelf.product.floor_price.unwrap_or_default())).collect())
    }
}

/// A price while it is being made.
pub(super) struct Till {
    currency: Currency,
    lines: Vec<PricedLine>,
    applied: Vec<AppliedOffer>,
    not_applied: Vec<RefusedOffer>,
    /// Who has had their one coupon. `None` is the platform.
    couponed: Vec<Option<SellerId>>,
}

impl Till {
    pub(super) fn new(currency: Currency, lines: Vec<PricedLine>) -> Self {
        Self { currency, lines, applied: Vec::new(), not_applied: Vec::new(), couponed: Vec::new() }
    }

    fn units_of(&self, seller_id: &SellerId, product_id: &ProductId) -> u64 {
        self.lines.iter().filter(|line| line.is_of(seller_id, product_id)).map(|line| line.quantity).sum()
    }

    fn check_quantities(&self) -> Result<(), Refusal> {
        let mut coins = Money::ZERO;
        for line in self.lines.iter().filter(|line| line.kind != ProductKind::Physical) {
            if line.kind != ProductKind::Coins && self.units_of(&line.seller_id, &line.product_id) > 1 {
                return Err(Refusal::invalid(
                    "quantity",
                    format!("{} is owned once, so it is ordered once", line.product_id),
                ));
            }
            coins += line
                .coins_granted
                .unwrap_or_default()
                .times(line.quantity)
                .ok_or_else(Refusal::too_costly)?;
        }
        if coins <= Money::LIMIT { Ok(()) } else { Err(Refusal::too_costly()) }
    }

    fn totals(&self, covered: &Covered) -> Vec<Money> {
        covered.0.iter().map(|(number, _)| self.lines[*number].total).collect()
    }

    /// Each line's share of the amount, none of which takes a unit below its floor.
    fn shares_of(&self, amount: Money, covered: &Covered) -> Vec<Money> {
        let room = |(number, floor): &(usize, Money)| {
            let line = &self.lines[*number];
            line.total - floor.times(line.quantity).map_or(line.total, |least| least.min(line.total))
        };
        spread_within(amount, &self.totals(covered), &covered.0.iter().map(room).collect::<Vec<_>>())
    }

    /// Returns how much of it the platform bears.
    fn take_off(&mut self, offer_id: OfferId, shares: &[Money], funded: Percent, covered: &Covered) -> Money {
        let platform_funded = funded.of(shares.iter().copied().sum());
        for (((number, _), amount), platform_funded) in
            covered.0.iter().zip(shares).zip(platform_funded.spread(shares))
        {
            let line = &mut self.lines[*number];
            (line.discount, line.total) = (line.discount + *amount, line.total - *amount);
            line.shares.extend((!amount.is_zero()).then_some(Share {
                offer_id,
                amount: *amount,
                platform_funded,
            }));
        }
        platform_funded
    }

    fn apply_discount(&mut self, facts: &DiscountFacts, covered: &Covered, shelves: &Shelves) {
        let DiscountFacts { discount, refusal, budget_left } = facts;
        let (id, name) = (OfferId::from(discount.id), discount.name.clone());
        let refused = |why| RefusedOffer::new(Some(id), OfferKind::Discount, name.clone(), why);
        if let Some(why) = refusal {
            return self.not_applied.push(refused(*why));
        }
        let sum: Money = self.totals(covered).into_iter().sum();
        let reached = match discount.kind {
            DiscountType::QuantityPercent => {
                covered.0.iter().map(|(number, _)| self.lines[*number].quantity).sum()
            }
            _ => sum.0 as u64,
        };
        let next_tier = next_tier(discount, reached);
        let Some(tier) = discount.tiers.iter().rfind(|tier| tier.threshold <= reached) else {
            return self
                .not_applied
                .push(RefusedOffer { next_tier, ..refused(OfferRefusal::BelowThreshold) });
        };
        let shares = self.shares_of(reduction(discount.kind, tier, sum), covered);
        let amount: Money = shares.iter().copied().sum();
        if budget_left.is_some_and(|left| amount > left) {
            return self.not_applied.push(refused(OfferRefusal::BudgetSpent));
        }

        let earned_by = GiftTier {
            offer_id: id,
            threshold: tier.threshold,
            in_units: discount.kind == DiscountType::QuantityPercent,
            lines: covered.0.iter().map(|(number, _)| *number).collect(),
        };
        let gifts_given = self.give(tier, &earned_by, shelves, &refused(OfferRefusal::GiftUnavailable));
        if amount.is_zero() && gifts_given == 0 {
            return self
                .not_applied
                .push(RefusedOffer { next_tier, ..refused(OfferRefusal::NothingToTakeOff) });
        }
        let platform_funded = self.take_off(id, &shares, discount.platform_funded, covered);
        let (kind, rule, counted) =
            (OfferKind::Discount, Some(tier.rule.clone()), discount.limits != Limits::default());
        self.applied.push(AppliedOffer { id, kind, name, rule, amount, platform_funded, next_tier, counted });
    }

    /// Adds those of the tier's gifts that the cart leaves in stock, and says how many that was.
    fn give(
        &mut self,
        tier: &Tier,
        earned_by: &GiftTier,
        shelves: &Shelves,
        left_out: &RefusedOffer,
    ) -> usize {
        let before = self.lines.len();
        for (seller_id, product_id) in tier.gifts.iter() {
            let spoken_for = self.units_of(seller_id, product_id);
            let shelf = shelves.get(seller_id, product_id);
            let Some(shelf) = shelf.filter(|shelf| shelf.product.stock.available > spoken_for) else {
                let detail = format!("The gift {product_id} is out of stock, so it is left out.");
                self.not_applied.push(RefusedOffer { detail, ..left_out.clone() });
                continue;
            };
            let line = CartLine { seller_id: seller_id.clone(), product_id: product_id.clone(), quantity: 1 };
            self.lines.extend(undiscounted(line, Money::ZERO).map(|line| PricedLine {
                gift: true,
                earned_by: Some(Box::new(earned_by.clone())),
                supplier_id: shelf.product.supplier_id,
                ..line
            }));
        }
        self.lines.len() - before
    }

    /// Leaves out the coupons that no cart could use. Returns the rest, and the refusal for the first left out.
    fn screen_coupons(
        &mut self,
        typed: &[String],
        found: Vec<Option<CouponFacts>>,
    ) -> (Vec<CouponFacts>, Option<Refusal>) {
        let (mut usable, mut bad_coupon) = (Vec::new(), None);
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
            bad_coupon.get_or_insert_with(|| Refusal::CouponUnavailable { coupon: name.clone(), why });
            self.not_applied.push(RefusedOffer::new(id, OfferKind::Coupon, name, why));
        }
        (usable, bad_coupon)
    }

    fn apply_coupon(&mut self, coupon: &Coupon, covered: &Covered) {
        let (id, kind, name) = (OfferId::from(coupon.id), OfferKind::Coupon, coupon.name.clone());
        let payers: Vec<_> = match coupon.is_platform() {
            true => vec![None],
            false => {
                covered.0.iter().map(|(number, _)| Some(self.lines[*number].seller_id.clone())).collect()
            }
        };
        let cost: Money = self.totals(covered).into_iter().sum();
        let wanted = match coupon.reduction {
            Reduction::Amount(amount) => amount,
            Reduction::Percent(percent) => percent.of(cost).min(coupon.max_off.unwrap_or(cost)),
        };
        let shares = self.shares_of(wanted, covered);
        let amount: Money = shares.iter().copied().sum();

        let refused = |why| RefusedOffer::new(Some(id), kind, name.clone(), why);
        if covered.0.is_empty() {
            self.not_applied.push(refused(OfferRefusal::NoEligibleLines));
        } else if payers.iter().any(|payer| self.couponed.contains(payer)) {
            self.not_applied.push(refused(OfferRefusal::NotCombinable));
        } else if cost < coupon.threshold {
            let next_tier =
                Some(NextTier { rule: None, short_by: (coupon.threshold - cost).0 as u64, in_units: false });
            self.not_applied.push(RefusedOffer { next_tier, ..refused(OfferRefusal::BelowThreshold) });
        } else if amount.is_zero() {
            self.not_applied.push(refused(OfferRefusal::NothingToTakeOff));
        } else {
            let platform_funded = self.take_off(id, &shares, coupon.platform_funded, covered);
            self.applied.push(AppliedOffer {
                id,
                kind,
                name,
                rule: None,
                amount,
                platform_funded,
                next_tier: None,
                counted: true,
            });
            self.couponed.extend(payers);
        }
    }

    pub(super) fn total(
        self,
        shipping: impl IntoIterator<Item = (SellerId, Money)>,
        coins_offered: Money,
    ) -> Result<Price, Refusal> {
        let Self { currency, lines, applied, not_applied, .. } = self;
        let charged = shipping.into_iter().filter(|(_, amount)| !amount.is_zero());
        let shipping_by_seller: Vec<_> =
            charged.map(|(seller_id, amount)| SellerShipping { seller_id, amount }).collect();
        let shipping = shipping_by_seller.iter().map(|part| part.amount).sum();
        let goods: Money = lines.iter().map(|line| line.total).sum();
        let discount = lines.iter().map(|line| line.discount).sum();
        let (subtotal, total) = (goods + discount, goods + shipping);
        if subtotal.max(total) > Money::LIMIT {
            return Err(Refusal::too_costly());
        }
        let top_ups: Money =
            lines.iter().filter(|line| line.kind == ProductKind::Coins).map(|line| line.total).sum();
        let coins = coins_offered.min(total);
        if coins > total - top_ups {
            let reason =
                format!("a top-up is never paid with coins, so at most {} can be used", total - top_ups);
            return Err(Refusal::invalid("coins", reason));
        }
        let amount_due = total - coins;
        Ok(Price {
            currency,
            subtotal,
            discount,
            shipping,
            total,
            coins,
            amount_due,
            lines,
            shipping_by_seller,
            applied,
            not_applied,
        })
    }
}

/// A line of physical goods.
pub(super) fn undiscounted(line: CartLine, unit_price: Money) -> Result<PricedLine, Refusal> {
    let CartLine { seller_id, product_id, quantity } = line;
    Ok(PricedLine {
        seller_id,
        product_id,
        quantity,
        unit_price,
        discount: Money::ZERO,
        total: unit_price.times(quantity).ok_or_else(Refusal::too_costly)?,
        gift: false,
        earned_by: None,
        shares: Vec::new(),
        kind: ProductKind::Physical,
        coins_granted: None,
        period: None,
        supplier_id: None,
    })
}

fn from_catalogue(line: CartLine, product: &Product) -> Result<PricedLine, Refusal> {
    let Product { price, kind, coins_granted, period, supplier_id, .. } = *product;
    Ok(PricedLine { kind, coins_granted, period, supplier_id, ..undiscounted(line, price)? })
}

fn reduction(kind: DiscountType, tier: &Tier, sum: Money) -> Money {
    match tier.reduction {
        Reduction::Percent(percent) => percent.of(sum),
        Reduction::Amount(each) if kind == DiscountType::EverySpendSave => {
            Money(each.0 * (sum.0 / tier.threshold as i64))
        }
        Reduction::Amount(amount) => amount,
    }
}

fn next_tier(discount: &Discount, reached: u64) -> Option<NextTier> {
    let (tier, threshold) = match discount.kind {
        DiscountType::EverySpendSave => {
            discount.tiers.first().map(|only| (only, (reached / only.threshold + 1) * only.threshold))
        }
        _ => discount.tiers.iter().find(|tier| tier.threshold > reached).map(|tier| (tier, tier.threshold)),
    }?;
    let in_units = discount.kind == DiscountType::QuantityPercent;
    Some(NextTier { rule: Some(tier.rule.clone()), short_by: threshold - reached, in_units })
}
