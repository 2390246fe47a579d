//! Discounts. One of a store range lives with its seller, and one of a venue range with its venue.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, DiscountId, Limits, Money, Percent, ProductId, ProductSet, RunState, SellerId, Slot, Timestamp,
    VenueId, Window, words,
};

words! {
    pub enum DiscountRange {
        /// Every product of the seller.
        Store = "store",
        StoreProducts = "store_products",
        /// Whatever is in the venue at the moment.
        Venue = "venue",
        VenueProducts = "venue_products",
    }
}

impl DiscountRange {
    pub fn is_store(self) -> bool {
        matches!(self, Self::Store | Self::StoreProducts)
    }

    pub fn has_list(self) -> bool {
        matches!(self, Self::StoreProducts | Self::VenueProducts)
    }
}

words! {
    pub enum DiscountType {
        /// `300-50`: spend 300, save 50.
        SpendSave = "spend_save",
        /// `300-50`: save 50 for each full 300.
        EverySpendSave = "every_spend_save",
        /// `300-50`: spend 300, get 50% off.
        SpendPercent = "spend_percent",
        /// `300-50`: buy 300 units, get 50% off.
        QuantityPercent = "quantity_percent",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    Amount(Money),
    Percent(Percent),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    /// Such as `300-50`.
    pub rule: String,
    /// In minor units, or in units for `quantity_percent`.
    pub threshold: u64,
    pub reduction: Reduction,
    /// One unit of each.
    pub gifts: ProductSet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Discount {
    pub id: DiscountId,
    pub name: String,
    /// Only a platform discount can be without one, and there it does not narrow what is covered.
    pub seller_id: Option<SellerId>,
    pub venue_id: Option<VenueId>,
    /// Whether its venue spans sellers.
    pub platform: bool,
    pub platform_funded: Percent,
    pub range: DiscountRange,
    #[serde(rename = "type")]
    pub kind: DiscountType,
    /// As it was typed, in plain ASCII and without spaces.
    pub rule: String,
    /// Lowest threshold first.
    pub tiers: Vec<Tier>,
    pub window: Window,
    /// The part of its venue's window that it named.
    pub slot: Slot,
    pub limits: Limits,
    pub state: RunState,
    /// Whether StartActivity has run. Prices follow the window and not this.
    pub started: bool,
    pub unique_key: Digest,
    /// Of the whole request, which tells a duplicate from a request that only has the same key.
    pub request: Digest,
}

impl Discount {
    /// Whether it belongs in the run caches.
    pub fn is_running(&self) -> bool {
        self.started && self.state == RunState::Active
    }

    /// The seller whose own discount it is.
    pub fn store(&self) -> Option<&SellerId> {
        self.seller_id.as_ref().filter(|_| !self.platform)
    }

    pub fn gifts(&self) -> ProductSet {
        self.tiers.iter().flat_map(|tier| tier.gifts.iter()).collect()
    }
}

words! {
    pub enum DiscountChange {
        Created = "created",
        /// On time, or early, in which case its window now starts earlier.
        Started = "started",
        Paused = "paused",
        Resumed = "resumed",
        /// With its venue.
        Moved = "moved",
        LimitsRaised = "limits_raised",
        /// On time or early. It may never have started.
        Ended = "ended",
    }
}

/// Brings the run caches up to date with a discount. A long list comes in several of these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub discount: Discount,
    /// Every seller under which it now shows as running.
    pub sellers: Vec<SellerId>,
    pub sellers_left: Vec<SellerId>,
    /// If the discount is not running, these two are empty and it covers nothing at all.
    /// A `store` discount's products are never named.
    pub joined: ProductSet,
    pub left: ProductSet,
    /// When to look again: for the rest of a long list, or at the next slot's start or end.
    pub next_at: Option<Timestamp>,
}

pub type ProductKey = (SellerId, ProductId);

/// How far a running discount's products have been compared with the run caches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CoverageProgress {
    /// The first product that has yet to be compared at all.
    pub rest_from: Option<ProductKey>,
    pub slots: SlotCursor,
}

/// The first start or end of a slot that the run caches have yet to follow.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SlotCursor {
    /// Counted from the venue's start.
    pub ms: u64,
    /// Given when the products at that time are too many for one step.
    pub first: Option<ProductKey>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiscountEvent {
    /// The discount as the change left it.
    Changed {
        change: DiscountChange,
        discount: Box<Discount>,
    },
    /// None of them was on its list before.
    Listed {
        discount_id: DiscountId,
        products: ProductSet,
    },
    Unlisted {
        discount_id: DiscountId,
        products: ProductSet,
    },
    Covered(Box<Coverage>),
    /// Follows the `Covered` of a running discount, and says where the next one is to go on from.
    Compared {
        discount_id: DiscountId,
        /// How many of the products that had been listed, enrolled or taken out it dealt with.
        changes: usize,
        progress: Box<CoverageProgress>,
    },
}
