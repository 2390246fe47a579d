//! Discounts. A store's discount lives in its seller's partition, and a venue's discount in the venue's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, DiscountId, Limits, Money, Percent, ProductId, ProductSet, RunState, SellerId, Slot, Timestamp,
    VenueId, Window, string_enum,
};

string_enum! {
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

string_enum! {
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
    /// The tier as a rule, such as `300-50`.
    pub rule: String,
    /// In minor units, or in units for `quantity_percent`.
    pub threshold: u64,
    pub reduction: Reduction,
    /// The buyer gets one unit of each of these products.
    pub gifts: ProductSet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Discount {
    pub id: DiscountId,
    pub name: String,
    /// Only a platform discount can lack a seller. On a platform discount, a seller does not narrow what it covers.
    pub seller_id: Option<SellerId>,
    pub venue_id: Option<VenueId>,
    /// Whether the discount's venue spans sellers.
    pub platform: bool,
    pub platform_funded: Percent,
    pub range: DiscountRange,
    #[serde(rename = "type")]
    pub kind: DiscountType,
    /// The rule as it was typed, in plain ASCII and without spaces.
    pub rule: String,
    /// Lowest threshold first.
    pub tiers: Vec<Tier>,
    pub window: Window,
    /// The part of its venue's window that the discount asked for.
    pub slot: Slot,
    pub limits: Limits,
    pub state: RunState,
    /// Whether the start (StartActivity) has been recorded. Prices follow the window, not this flag.
    pub started: bool,
    pub unique_key: Digest,
    /// A digest of the whole request, which tells a true duplicate from a different request with the same unique key.
    pub request: Digest,
}

impl Discount {
    /// Whether the discount belongs in the run caches (the `discount:run` keys in Redis).
    pub fn is_running(&self) -> bool {
        self.started && self.state == RunState::Active
    }

    /// The seller, if this is a store's own discount.
    pub fn store(&self) -> Option<&SellerId> {
        self.seller_id.as_ref().filter(|_| !self.platform)
    }

    pub fn gifts(&self) -> ProductSet {
        self.tiers.iter().flat_map(|tier| tier.gifts.iter()).collect()
    }
}

string_enum! {
    pub enum DiscountChange {
        Created = "created",
        /// The discount started on time, or early, in which case its window starts earlier.
        Started = "started",
        Paused = "paused",
        Resumed = "resumed",
        /// The discount's window moved with its venue.
        Moved = "moved",
        LimitsRaised = "limits_raised",
        /// The discount ended on time or early. It may never have started.
        Ended = "ended",
    }
}

/// One update to a discount's run caches. A long list of products takes several updates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub discount: Discount,
    /// Every seller under which the discount shows as running after this update.
    pub sellers: Vec<SellerId>,
    pub sellers_left: Vec<SellerId>,
    /// The products that the discount starts and stops covering. If the discount is not running, both sets are empty
    /// and it covers nothing. A `store` discount's products are never listed.
    pub joined: ProductSet,
    pub left: ProductSet,
    /// When the next update is due: for the rest of a long list, or at the next slot's start or end.
    pub next_at: Option<Timestamp>,
}

pub type ProductKey = (SellerId, ProductId);

/// How far a running discount's products have been compared with the run caches.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CoverageProgress {
    /// The first product that has never been compared.
    pub rest_from: Option<ProductKey>,
    pub slots: SlotCursor,
}

/// The first start or end of a slot that the run caches do not reflect yet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SlotCursor {
    /// Milliseconds from the venue's start.
    pub ms: u64,
    /// The product to resume from, if too many start or end at that time for one update.
    pub first: Option<ProductKey>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiscountEvent {
    /// Carries the discount after the change.
    Changed {
        change: DiscountChange,
        discount: Box<Discount>,
    },
    /// Products were added to the discount's list. None of them was on it before.
    Listed {
        discount_id: DiscountId,
        products: ProductSet,
    },
    Unlisted {
        discount_id: DiscountId,
        products: ProductSet,
    },
    Covered(Box<Coverage>),
    /// Comes after a running discount's `Covered` event, and says where the next update resumes.
    Compared {
        discount_id: DiscountId,
        /// How many pending product changes (listed, enrolled or removed) the update dealt with.
        changes: usize,
        progress: Box<CoverageProgress>,
    },
}
