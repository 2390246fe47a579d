//! The pricing function: catalogue prices, then discounts and their gifts, then coupons, shipping and coins.

use std::collections::BTreeSet;

use tillroll_events::{
    AppliedOffer, Currency, Discount, DiscountType, GiftTier, Limits, Money, NextTier, OfferId, OfferKind,
    OfferRefusal, Price, PricedLine, Product, ProductId, ProductKind, Reduction, RefusedOffer, SellerId,
    SellerShipping, Share, Tier,
};

use super::allocation::{Allocation, Covered, LineShare};
use super::facts::{CartDiscount, DiscountFacts, Facts, OffersByProduct, ProductOffers};
use super::{Cart, CartLine, Quote};
use crate::Refusal;
use crate::core::size::{MAX_PRICE_BYTES, in_words, json_bytes};

/// The most gifts in an order, those out of stock included, because each of those is an entry in `not_applied`.
const MAX_GIFTS: usize = 500;
/// A price with no more lines and offers than this is within [`MAX_PRICE_BYTES`], whatever their names.
const FEW_ENTRIES: usize = 50;

pub(super) fn price(cart: &Cart, facts: Facts, currency: Currency) -> Result<Quote, Refusal> {
    let Facts { offers, discounts, coupons } = facts;
    let offers_on =
        |line: &CartLine| offers.get(&line.seller_id, &line.product_id).expect("the cart was checked");
    let wanted: Vec<(&CartLine, &ProductOffers)> =
        cart.lines.iter().map(|line| (line, offers_on(line))).collect();
    let lines = wanted.iter().map(|&(line, offered)| from_catalogue(line.clone(), &offered.product));
    let mut calculator = PriceCalculator::new(currency, lines.collect::<Result<_, _>>()?);
    calculator.check_quantities()?;

    for (discount_id, discount) in &discounts {
        let covered = Covered::among(&wanted, |offered| offered.cover.discount_id == Some(*discount_id));
        calculator.apply_discount(discount, &covered, &offers);
        if calculator.lines.len() - cart.lines.len() + calculator.missing_gifts.len() > MAX_GIFTS {
            let reason =
                format!("An order can have {MAX_GIFTS} gifts, and this cart earns more. Order it in parts.");
            return Err(Refusal::LimitExceeded { reason });
        }
    }

    let (usable, bad_coupons) = calculator.screen_coupons(&cart.coupons, coupons);
    let presented = calculator.apply_coupons(&usable, &wanted);
    let price = calculator.total(cart.shipping.clone(), cart.coins)?;
    check_size(&price)?;
    Ok(Quote { price, presented, bad_coupons, shortages: offers.shortages(&cart.lines) })
}

/// Only hundreds of offers with very long names or rules come near the limit.
fn check_size(price: &Price) -> Result<(), Refusal> {
    let entries = price.lines.len() + price.applied.len() + price.not_applied.len();
    if entries <= FEW_ENTRIES || json_bytes(price) <= MAX_PRICE_BYTES {
        return Ok(());
    }
    let limit = in_words(MAX_PRICE_BYTES);
    let reason = format!(
        "An order's lines and offers can take {limit}, and this cart's take more. Order it in parts."
    );
    Err(Refusal::LimitExceeded { reason })
}

/// A price while it is being calculated.
pub(super) struct PriceCalculator {
    currency: Currency,
    lines: Vec<PricedLine>,
    applied: Vec<AppliedOffer>,
    not_applied: Vec<RefusedOffer>,
    /// The gifts that `not_applied` already lists as out of stock.
    missing_gifts: BTreeSet<(SellerId, ProductId)>,
}

impl PriceCalculator {
    pub(super) fn new(currency: Currency, lines: Vec<PricedLine>) -> Self {
        Self { currency, lines, applied: Vec::new(), not_applied: Vec::new(), missing_gifts: BTreeSet::new() }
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

    /// What each line costs so far.
    pub(super) fn costs(&self) -> Vec<Money> {
        self.lines.iter().map(|line| line.total).collect()
    }

    pub(super) fn take_off(&mut self, offer: AppliedOffer, allocation: &Allocation) {
        for &LineShare { line, amount, platform_funded } in &allocation.shares {
            let line = &mut self.lines[line];
            (line.discount, line.total) = (line.discount + amount, line.total - amount);
            line.shares.extend((!amount.is_zero()).then_some(Share {
                offer_id: offer.id,
                amount,
                platform_funded,
            }));
        }
        if !offer.withheld.is_zero() {
            let withheld = self.currency.major_units(offer.withheld);
            let detail =
                format!("{withheld} of it is left out, because some of its lines are at their floor prices.");
            let floored =
                RefusedOffer::new(Some(offer.id), offer.kind, offer.name.clone(), OfferRefusal::FloorPrice);
            self.leave_out(RefusedOffer { detail, ..floored });
        }
        self.applied.push(offer);
    }

    pub(super) fn leave_out(&mut self, offer: RefusedOffer) {
        self.not_applied.push(offer);
    }

    fn apply_discount(&mut self, in_cart: &CartDiscount, covered: &Covered, offers: &OffersByProduct) {
        let DiscountFacts { discount, refusal, budget_left } = &in_cart.facts;
        let (id, name) = (OfferId::from(discount.id), discount.name.clone());
        let refused = |why| RefusedOffer::new(Some(id), OfferKind::Discount, name.clone(), why);
        if let Some(why) = refusal {
            return self.not_applied.push(refused(*why));
        }
        let costs = self.costs();
        let sum = covered.cost(&costs);
        let next_tier = next_tier(discount, in_cart.reached);
        let Some(tier) = in_cart.tier() else {
            return self
                .not_applied
                .push(RefusedOffer { next_tier, ..refused(OfferRefusal::BelowThreshold) });
        };
        let allocation =
            covered.allocate(reduction(discount.kind, tier, sum), discount.platform_funded, &costs);
        if budget_left.is_some_and(|left| allocation.amount > left) {
            return self.not_applied.push(refused(OfferRefusal::BudgetSpent));
        }

        let earned_by = GiftTier {
            offer_id: id,
            threshold: tier.threshold,
            in_units: discount.kind == DiscountType::QuantityPercent,
            lines: covered.numbers().collect(),
        };
        let gifts_given = self.give(tier, &earned_by, offers, &refused(OfferRefusal::GiftUnavailable));
        if allocation.amount.is_zero() && gifts_given == 0 {
            return self
                .not_applied
                .push(RefusedOffer { next_tier, ..refused(OfferRefusal::NothingToTakeOff) });
        }
        let (rule, counted) = (Some(tier.rule.clone()), discount.limits != Limits::default());
        let offer = applied_offer(id, OfferKind::Discount, &name, &allocation);
        self.take_off(AppliedOffer { rule, next_tier, counted, ..offer }, &allocation);
    }

    /// Adds each of the tier's gifts that is still in stock after the cart, and returns how many it added.
    fn give(
        &mut self,
        tier: &Tier,
        earned_by: &GiftTier,
        offers: &OffersByProduct,
        left_out: &RefusedOffer,
    ) -> usize {
        let before = self.lines.len();
        for (seller_id, product_id) in tier.gifts.iter() {
            let spoken_for = self.units_of(seller_id, product_id);
            let offered = offers.get(seller_id, product_id);
            let Some(offered) = offered.filter(|offered| offered.product.stock.available > spoken_for) else {
                if self.missing_gifts.insert((seller_id.clone(), product_id.clone())) {
                    let detail = format!("The gift {product_id} is out of stock, so it is left out.");
                    self.not_applied.push(RefusedOffer { detail, ..left_out.clone() });
                }
                continue;
            };
            let line = CartLine { seller_id: seller_id.clone(), product_id: product_id.clone(), quantity: 1 };
            self.lines.extend(undiscounted(line, Money::ZERO).map(|line| PricedLine {
                gift: true,
                earned_by: Some(Box::new(earned_by.clone())),
                supplier_id: offered.product.supplier_id,
                ..line
            }));
        }
        self.lines.len() - before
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

/// An applied offer with no tier or limits filled in.
pub(super) fn applied_offer(
    id: OfferId,
    kind: OfferKind,
    name: &str,
    allocation: &Allocation,
) -> AppliedOffer {
    AppliedOffer {
        id,
        kind,
        name: name.into(),
        rule: None,
        amount: allocation.amount,
        platform_funded: allocation.shares.iter().map(|share| share.platform_funded).sum(),
        withheld: allocation.withheld,
        lines: allocation.shares.iter().map(|share| share.line).collect(),
        next_tier: None,
        counted: false,
    }
}

/// A line of physical goods at its full price.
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
