//! A discount's tiers, made from its rule and its gifts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Discount, DiscountRange, Money, Percent, ProductId, ProductKind, SellerId, Tier, TierReduction,
};

use super::rule;
use crate::offers::targeting::{ProductName, resolve_products};
use crate::{PartitionState, Refusal, Settings};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gift {
    /// The rule of the tier that gives these products.
    pub rule: String,
    pub products: Vec<ProductName>,
}

/// The discount's gifts, as a request would name them.
pub(super) fn gifts_of(discount: &Discount) -> Vec<Gift> {
    let name = |(seller_id, product_id): (&SellerId, &ProductId)| ProductName {
        seller_id: Some(seller_id.clone()),
        product_id: product_id.clone(),
    };
    let gift =
        |tier: &Tier| Gift { rule: tier.rule.clone(), products: tier.gifts.iter().map(name).collect() };
    discount.tiers.iter().filter(|tier| !tier.gifts.is_empty()).map(gift).collect()
}

/// Parses and checks the discount's rule, and gives each tier its gifts.
pub(super) fn tiers_with_gifts(
    discount: &Discount,
    gifts: &[Gift],
    settings: &Settings,
) -> Result<Vec<Tier>, Refusal> {
    let (kind, currency) = (discount.kind, settings.currency);
    let mut tiers = rule::tiers(&discount.rule, kind, currency)?;
    let is_for = |gift: &Gift, tier: &Tier| {
        let named = rule::tier(&rule::normalised(&gift.rule), kind, currency);
        named.is_ok_and(|named| (named.threshold, named.reduction) == (tier.threshold, tier.reduction))
    };
    for tier in &tiers {
        let takes_nothing =
            matches!(tier.reduction, TierReduction::Amount(Money::ZERO) | TierReduction::Percent(Percent(0)));
        if takes_nothing && !gifts.iter().any(|gift| is_for(gift, tier)) {
            return Err(rule::invalid(&tier.rule, "a tier that takes nothing off must have gifts"));
        }
    }
    for tier in tiers.iter().filter(|_| discount.range.is_store()) {
        rule::check_depth(tier, kind, settings.rules.deepest_store_discount, currency)?;
    }
    for gift in gifts {
        let invalid = |reason: &str| Refusal::InvalidGift {
            reason: format!("The gifts of {:.80}: {reason}.", gift.rule),
        };
        if discount.range == DiscountRange::Platform {
            return Err(invalid("the range platform has none, because no seller has agreed to give them"));
        }
        let tier = tiers.iter_mut().find(|tier| is_for(gift, tier));
        let tier = tier.ok_or_else(|| invalid("that is not one of the rule's tiers"))?;
        if !tier.gifts.is_empty() {
            return Err(invalid("the tier is named twice"));
        }
        tier.gifts = resolve_products(&gift.products, discount.seller_id.as_ref(), !discount.platform)
            .map_err(|reason| invalid(&reason))?;
        if tier.gifts.is_empty() || tier.gifts.len() != gift.products.len() {
            return Err(invalid("name one or more products, each once"));
        }
    }
    Ok(tiers)
}

/// Checks a store discount's gifts, which are all in its own partition.
pub(super) fn check_own_gifts(
    state: &PartitionState,
    discount: &Discount,
    settings: &Settings,
) -> Result<(), Refusal> {
    discount
        .gifts()
        .by_seller()
        .iter()
        .try_for_each(|(seller_id, gifts)| check_gifts(state, seller_id, gifts, settings))
}

pub(crate) fn check_gifts(
    state: &PartitionState,
    seller_id: &SellerId,
    gifts: &BTreeSet<ProductId>,
    settings: &Settings,
) -> Result<(), Refusal> {
    for product_id in gifts {
        let fault = match state.inventory.get(seller_id, product_id) {
            None => "does not exist",
            Some(product) if !product.listed && settings.rules.gifts_must_be_listed => "is delisted",
            Some(product) if product.kind != ProductKind::Physical => "is not a physical product",
            Some(_) => continue,
        };
        return Err(Refusal::InvalidGift {
            reason: format!("The gift {product_id} of seller {seller_id} {fault}."),
        });
    }
    Ok(())
}
