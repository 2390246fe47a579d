//! What offers share: sets of products, versions, limits, and the count of their uses.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BuyerId, CouponCode, Money, OfferId, OrderId, ProductId, SellerId, string_enum};

/// A set of products, which may belong to several sellers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ProductSet(BTreeMap<SellerId, BTreeSet<ProductId>>);

impl ProductSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.values().map(BTreeSet::len).sum()
    }

    pub fn contains(&self, seller_id: &SellerId, product_id: &ProductId) -> bool {
        self.0.get(seller_id).is_some_and(|products| products.contains(product_id))
    }

    /// The products, grouped by seller. No group is empty.
    pub fn by_seller(&self) -> &BTreeMap<SellerId, BTreeSet<ProductId>> {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SellerId, &ProductId)> {
        self.0
            .iter()
            .flat_map(|(seller_id, products)| products.iter().map(move |product_id| (seller_id, product_id)))
    }

    pub fn add_all(&mut self, other: &Self) {
        for (seller_id, products) in &other.0 {
            self.0.entry(seller_id.clone()).or_default().extend(products.iter().cloned());
        }
    }

    pub fn remove_all(&mut self, other: &Self) {
        for (seller_id, products) in &other.0 {
            let Some(own) = self.0.get_mut(seller_id) else { continue };
            for product_id in products {
                own.remove(product_id);
            }
            if own.is_empty() {
                self.0.remove(seller_id);
            }
        }
    }

    pub fn filtered(&self, keep: impl Fn(&SellerId, &ProductId) -> bool) -> Self {
        self.iter().filter(|(seller_id, product_id)| keep(seller_id, product_id)).collect()
    }
}

impl<'a> FromIterator<(&'a SellerId, &'a ProductId)> for ProductSet {
    fn from_iter<I: IntoIterator<Item = (&'a SellerId, &'a ProductId)>>(products: I) -> Self {
        let mut set = Self::default();
        for (seller_id, product_id) in products {
            set.0.entry(seller_id.clone()).or_default().insert(product_id.clone());
        }
        set
    }
}

/// Counts the changes that people make to a record, from 1. Stock and counts of uses do not raise it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Version(pub u64);

impl Version {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Default for Version {
    fn default() -> Self {
        Self(1)
    }
}

/// A percentage in hundredths, so that 12.5% is 1250.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize, JsonSchema)]
pub struct Percent(pub u16);

impl Percent {
    pub const WHOLE: Self = Self(10_000);

    /// This percentage of an amount, rounded half up.
    pub fn of(self, amount: Money) -> Money {
        Money(((i128::from(amount.0) * i128::from(self.0) + 5_000) / 10_000) as i64)
    }

    /// The percentage as people write it, such as 12.5.
    pub fn as_f64(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// An offer's limits. `None` means unlimited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub budget: Option<Money>,
    /// The maximum number of uses of a discount, or of issues of a coupon.
    pub total: Option<u64>,
    pub per_buyer: Option<u64>,
}

/// How much of an offer has been used, in total or by one buyer. A discount without limits is not counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many were claimed by buyers, or used by an order without being claimed first. The limits apply to this
    /// count.
    pub issued: u64,
    /// How many are held or spent by orders. The other issued ones are in buyers' pockets: claimed, and free to use.
    pub in_use: u64,
    /// What the offer takes off those orders, less its share of their refunds.
    pub spent: Money,
}

/// One order's use of an offer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Use {
    pub order_id: OrderId,
    /// What the offer takes off the order. A partial refund lowers it.
    pub amount: Money,
    /// Whether the buyer had claimed the coupon. If so, a released use stays theirs and does not go back to the public
    /// supply.
    pub claimed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub single_use_code: Option<CouponCode>,
}

/// What a refund has left of an order's use of an offer.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UseLeft {
    pub offer_id: OfferId,
    /// What the offer still takes off the order. Absent once everything that it discounted or gave as a gift has been
    /// refunded.
    pub amount: Option<Money>,
}

string_enum! {
    pub enum UsageChange {
        /// A buyer claimed a coupon, to use later. No order is involved.
        Claimed = "claimed",
        Held = "held",
        Confirmed = "confirmed",
        /// The order was aborted, cancelled or expired.
        Released = "released",
        /// Part of what the offer discounted was refunded. The use stays confirmed, for a lower amount.
        Reduced = "reduced",
        /// Everything that the offer discounted or gave as a gift was refunded.
        Returned = "returned",
    }
}

/// A change in an offer's use. It carries the tallies after the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsageEvent {
    pub change: UsageChange,
    pub offer_id: OfferId,
    pub buyer_id: BuyerId,
    pub order: Option<Use>,
    /// By how much the use's amount was reduced.
    #[serde(default, skip_serializing_if = "Money::is_zero")]
    pub reduced_by: Money,
    pub tally: Tally,
    pub buyer_tally: Tally,
}
