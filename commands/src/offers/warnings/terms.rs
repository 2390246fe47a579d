//! The warnings that a promotion's own terms show.

use tillroll_events::{Coupon, Currency, Money, Product, Reduction, Tier, TierReduction};

use super::{Warning, WarningCode};

/// One warning for each tier that saves less than the best tier below it. `tiers` are all of one type.
pub(super) fn tiers_that_save_less(tiers: &[Tier]) -> impl Iterator<Item = Warning> {
    let saving = |tier: &Tier| match tier.reduction {
        TierReduction::Amount(amount) => amount.0,
        TierReduction::Percent(percent) => percent.0.into(),
        // These rules have only one tier.
        TierReduction::FreeUnits(_) | TierReduction::GroupPrice(_) => 0,
    };
    tiers.iter().enumerate().filter_map(move |(index, higher)| {
        let best_below = tiers[..index].iter().max_by_key(|lower| saving(lower));
        let lower = best_below.filter(|lower| saving(lower) > saving(higher))?;
        let detail = format!("The tier {} saves less than the lower tier {}.", higher.rule, lower.rule);
        let rules = Some([lower.rule.clone(), higher.rule.clone()]);
        Some(Warning { rules, ..Warning::new(WarningCode::HigherTierSavesLess, detail) })
    })
}

/// A threshold of 0 is no threshold, and plainly meant.
pub(super) fn coupon_above_threshold(coupon: &Coupon, currency: Currency) -> Option<Warning> {
    let Reduction::Amount(amount) = coupon.reduction else { return None };
    (!coupon.threshold.is_zero() && amount > coupon.threshold).then(|| {
        let [amount, threshold] = [amount, coupon.threshold].map(|money| currency.major_units(money));
        let detail =
            format!("The coupon takes off {amount}, which is more than its threshold of {threshold}.");
        Warning::new(WarningCode::CouponAboveThreshold, detail)
    })
}

pub(super) fn more_codes_than_total(codes: u64, total: u64) -> Option<Warning> {
    (codes > total).then(|| {
        let detail = format!("The coupon would have {codes} codes, but its total lets only {total} be used.");
        Warning::new(WarningCode::MoreCodesThanTotal, detail)
    })
}

pub(super) fn flash_price(price: Money, product: &Product, currency: Currency) -> Option<Warning> {
    let warning = if price.is_zero() {
        Warning::new(WarningCode::FlashPriceZero, "The flash price is 0, so the units are given away.".into())
    } else if price > product.price {
        let [flash, catalogue] = [price, product.price].map(|money| currency.major_units(money));
        let detail = format!("The flash price of {flash} is above the catalogue's {catalogue}.");
        Warning::new(WarningCode::FlashPriceAboveCatalogue, detail)
    } else {
        return None;
    };
    Some(warning.about(&product.seller_id, &product.product_id))
}
