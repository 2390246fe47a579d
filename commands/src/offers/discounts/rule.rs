//! Parses a rule as operators type it, such as `200-10,300-20`.

use tillroll_events::{Currency, DiscountType, Money, Percent, ProductSet, Tier, TierReduction, half_width};

use crate::Refusal;

const MAX_TIERS: usize = 20;
/// The most units in a multi-buy's group.
const MAX_GROUP: u64 = 10_000;

/// Normalises a typed rule to plain ASCII, without spaces or empty tiers.
pub(super) fn normalised(typed: &str) -> String {
    let plain = |character| match half_width(character) {
        '、' | ';' => ',',
        '。' => '.',
        '‐'..='―' | '−' => '-',
        other => other,
    };
    let unspaced: String = typed.chars().filter(|character| !character.is_whitespace()).map(plain).collect();
    unspaced.split(',').filter(|tier| !tier.is_empty()).collect::<Vec<_>>().join(",")
}

pub(super) fn invalid(rule: &str, reason: impl Into<String>) -> Refusal {
    Refusal::InvalidRule { rule: rule.chars().take(80).collect(), reason: reason.into() }
}

/// Parses a normalised rule into tiers, lowest threshold first, without their gifts.
pub(super) fn tiers(rule: &str, kind: DiscountType, currency: Currency) -> Result<Vec<Tier>, Refusal> {
    let most = if kind.repeats() { 1 } else { MAX_TIERS };
    if rule.split(',').count() > most {
        return Err(invalid(rule, format!("it has too many tiers; the most for {kind} is {most}")));
    }
    let mut tiers = rule.split(',').map(|text| tier(text, kind, currency)).collect::<Result<Vec<_>, _>>()?;
    tiers.sort_by_key(|tier| tier.threshold);
    match tiers.windows(2).find(|pair| pair[0].threshold == pair[1].threshold) {
        Some(pair) => {
            Err(invalid(rule, format!("{} and {} have the same threshold", pair[0].rule, pair[1].rule)))
        }
        None => Ok(tiers),
    }
}

pub(super) fn tier(rule: &str, kind: DiscountType, currency: Currency) -> Result<Tier, Refusal> {
    let (threshold, off) =
        rule.split_once('-').ok_or_else(|| invalid(rule, "expected tiers such as 200-10,300-20"))?;
    let number = |text: &str, decimals| {
        let reason =
            || format!("`{text:.20}` is not a number within the limit, with at most {decimals} decimals");
        scaled(text, decimals).ok_or_else(|| invalid(rule, reason()))
    };
    let first = number(threshold, if kind.counts_units() { 0 } else { currency.decimals() })?;
    let percent = |most: u16, reason: &str| match number(off, 2)? {
        hundredths if hundredths <= most.into() => Ok(TierReduction::Percent(Percent(hundredths as u16))),
        _ => Err(invalid(rule, reason)),
    };
    let (threshold, reduction) = match kind {
        DiscountType::SpendSave | DiscountType::EverySpendSave => match number(off, currency.decimals())? {
            amount if amount < first => (first, TierReduction::Amount(Money(amount as i64))),
            _ => return Err(invalid(rule, "the reduction must be below its threshold")),
        },
        DiscountType::SpendPercent | DiscountType::QuantityPercent => {
            (first, percent(Percent::WHOLE.0 - 1, "the percentage must be below 100")?)
        }
        DiscountType::BuyGet => match number(off, 0)? {
            free if first > 0 && free > 0 => (first + free, TierReduction::FreeUnits(free)),
            _ => return Err(invalid(rule, "a group needs at least one unit to buy and one to get")),
        },
        DiscountType::NthPercent if first < 2 => return Err(invalid(rule, "a group needs at least 2 units")),
        DiscountType::NthPercent => (first, percent(Percent::WHOLE.0, "the percentage must be at most 100")?),
        DiscountType::QuantityPrice => match number(off, currency.decimals())? {
            price if first > 0 && price > 0 => (first, TierReduction::GroupPrice(Money(price as i64))),
            _ => return Err(invalid(rule, "a group needs at least one unit, and a price above 0")),
        },
    };
    if kind.repeats() && kind.counts_units() && threshold > MAX_GROUP {
        return Err(invalid(rule, format!("a group can have at most {MAX_GROUP} units")));
    }
    Ok(Tier { rule: rule.to_owned(), threshold, reduction, gifts: ProductSet::default() })
}

/// A decimal number times 10 to the power of `decimals`, if that is whole and within the limit on amounts.
fn scaled(text: &str, decimals: u32) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let (significant, width) = (fraction.trim_end_matches('0'), decimals as usize);
    if !is_digits(whole) || !is_digits(fraction) || significant.len() > width {
        return None;
    }
    format!("{whole}{significant:0<width$}").parse().ok().filter(|number| *number <= Money::LIMIT.0 as u64)
}

/// Refuses a tier whose rule alone shows that it can take off more than `deepest`, and says how much it may take.
pub(super) fn check_depth(
    tier: &Tier,
    kind: DiscountType,
    deepest: Percent,
    currency: Currency,
) -> Result<(), Refusal> {
    let (deepest_part, whole) = (u64::from(deepest.0), u64::from(Percent::WHOLE.0));
    let (is_too_deep, largest) = match tier.reduction {
        TierReduction::Percent(percent) => {
            // A multi-buy's percentage is of one unit in each group.
            let units = if kind.repeats() { tier.threshold } else { 1 };
            let largest = Percent((deepest_part * units).min(whole) as u16);
            (percent > largest, format!("{}%", largest.as_f64()))
        }
        TierReduction::Amount(amount) => {
            let largest =
                Money(tier.threshold as i64).prorate(Money(deepest_part as i64), Money(whole as i64));
            (amount > largest, currency.major_units(largest))
        }
        TierReduction::FreeUnits(free) => {
            let largest =
                ((tier.threshold - free) * deepest_part).checked_div(whole - deepest_part).unwrap_or(free);
            (free > largest, format!("{largest} free units"))
        }
        TierReduction::GroupPrice(_) => return Ok(()),
    };
    if is_too_deep {
        Err(Refusal::DiscountTooDeep { rule: tier.rule.clone(), largest_allowed: largest })
    } else {
        Ok(())
    }
}
