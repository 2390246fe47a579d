//! Amounts and their currency.

use std::cmp::Reverse;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{InvalidText, stored_as_text};

/// An amount in minor units, such as fen or cents.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Money(pub i64);

impl Money {
    pub const ZERO: Self = Self(0);
    /// The largest amount that a request may name or an order may cost. It leaves room for sums without overflow.
    pub const LIMIT: Self = Self(10_000_000_000_000);

    pub fn is_zero(&self) -> bool {
        self.0 == 0
    }

    /// `part ÷ whole` of this amount, rounded down. The part must not exceed the whole.
    pub fn prorate(self, part: Self, whole: Self) -> Self {
        let exact = (i128::from(self.0) * i128::from(part.0)).checked_div(whole.0.into());
        Self(exact.unwrap_or(0) as i64)
    }

    /// Divides the amount in proportion to the weights, by the largest remainder method. Ties go to the earlier weight.
    pub fn spread(self, weights: &[Self]) -> Vec<Self> {
        let whole = i128::from(weights.iter().copied().sum::<Money>().0).max(1);
        let (mut shares, mut by_remainder): (Vec<_>, Vec<_>) = (weights.iter().enumerate())
            .map(|(index, weight)| {
                let exact = i128::from(self.0) * i128::from(weight.0);
                let share = exact / whole;
                (Money(share as i64), (Reverse(exact - share * whole), index))
            })
            .unzip();
        let odd_cents = (self - shares.iter().copied().sum()).0 as usize;
        if odd_cents < by_remainder.len() {
            by_remainder.select_nth_unstable(odd_cents);
        }
        by_remainder.iter().take(odd_cents).for_each(|(_, index)| shares[*index] += Money(1));
        shares
    }

    /// The cost of `units` at this price, unless it is over [`Money::LIMIT`].
    pub fn times(self, units: u64) -> Option<Self> {
        let cost = self.0.checked_mul(i64::try_from(units).ok()?)?;
        (cost <= Self::LIMIT.0).then_some(Self(cost))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.strict_add(other.0))
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.strict_sub(other.0))
    }
}

impl Neg for Money {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Money {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// An ISO 4217 code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Currency([u8; 3]);

impl Currency {
    pub const CNY: Self = Self(*b"CNY");

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a currency is ASCII")
    }

    /// How many digits of an amount stand after the decimal point.
    pub fn decimals(self) -> u32 {
        match self.as_str() {
            "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX" | "VND"
            | "VUV" | "XAF" | "XOF" | "XPF" => 0,
            "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
            _ => 2,
        }
    }

    /// An amount as people write it, such as `49.90`.
    pub fn major_units(self, amount: Money) -> String {
        let (sign, minor) = (if amount.0 < 0 { "-" } else { "" }, amount.0.unsigned_abs());
        let (width, scale) = (self.decimals() as usize, 10u64.pow(self.decimals()));
        match width {
            0 => format!("{sign}{minor}"),
            _ => format!("{sign}{}.{:0width$}", minor / scale, minor % scale),
        }
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for Currency {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        <[u8; 3]>::try_from(text.as_bytes())
            .ok()
            .filter(|letters| letters.iter().all(u8::is_ascii_alphabetic))
            .map(|letters| Self(letters.map(|letter| letter.to_ascii_uppercase())))
            .ok_or(InvalidText("a three-letter currency code such as CNY"))
    }
}

stored_as_text!(Currency, "pattern": "^[A-Za-z]{3}$");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_over_the_limit_is_refused_and_never_wraps() {
        assert_eq!(Money(9_900).times(3), Some(Money(29_700)));
        assert_eq!(Money::LIMIT.times(2), None);
        assert_eq!(Money::LIMIT.times(1_000_000), None);
    }

    #[test]
    fn major_units_follow_the_currency() {
        let written = |code: &str, minor| code.parse::<Currency>().unwrap().major_units(Money(minor));
        assert_eq!(written("CNY", 4_905), "49.05");
        assert_eq!(written("usd", -5), "-0.05");
        assert_eq!(written("JPY", 4_905), "4905");
        assert_eq!(written("KWD", 4_905), "4.905");
    }
}
