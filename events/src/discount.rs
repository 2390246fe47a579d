//! Discounts. A store's discount lives in its seller's partition, a venue's in the venue's, and one of the `platform`
//! range in the control partition.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, DiscountId, Limits, Money, Percent, ProductId, ProductSet, RunState, SellerId, Slot, Targeting,
    Timestamp, VenueId, Version, Window, is_default, string_enum,
};

string_enum! {
    pub enum DiscountRange {
        /// Every product of the seller.
        Store = "store",
        StoreProducts = "store_products",
        /// Whatever is in the venue at the moment.
        Venue = "venue",
        VenueProducts = "venue_products",
        /// Every product of every seller.
        Platform = "platform",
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
        /// `2-1`: of each 2 + 1 units, the cheapest 1 is free.
        BuyGet = "buy_get",
        /// `2-50`: the cheapest of each 2 units has 50% off.
        NthPercent = "nth_percent",
        /// `3-99`: each 3 units cost 99 together.
        QuantityPrice = "quantity_price",
    }
}

impl DiscountType {
    /// Whether the thresholds are numbers of units, and not amounts.
    pub fn counts_units(self) -> bool {
        match self {
            Self::SpendSave | Self::EverySpendSave | Self::SpendPercent => false,
            Self::QuantityPercent | Self::BuyGet | Self::NthPercent | Self::QuantityPrice => true,
        }
    }

    /// Whether the rule has one tier, which applies again for each multiple of its threshold.
    pub fn repeats(self) -> bool {
        match self {
            Self::SpendSave | Self::SpendPercent | Self::QuantityPercent => false,
            Self::EverySpendSave | Self::BuyGet | Self::NthPercent | Self::QuantityPrice => true,
        }
    }
}

/// A step of pricing. Discounts in different layers stack, and in one layer a line gets at most one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Layer(pub u8);

impl Layer {
    pub const FIRST: Self = Self(1);
    pub const LAST: Self = Self(5);
}

impl Default for Layer {
    fn default() -> Self {
        Self::FIRST
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TierReduction {
    Amount(Money),
    Percent(Percent),
    /// How many units of each group are free.
    FreeUnits(u64),
    /// What each group costs.
    GroupPrice(Money),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tier {
    /// The tier as a rule, such as `300-50`.
    pub rule: String,
    /// In minor units, or in units if the type counts those. For a multi-buy it is the size of a group.
    pub threshold: u64,
    pub reduction: TierReduction,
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
    /// Whether the discount spans sellers.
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub layer: Layer,
    /// Of the discounts in one layer that cover a line, the one with the highest priority is tried first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub targeting: Arc<Targeting>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Version,
    /// When the counting of uses began, if the discount has not had limits ever since its creation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted_since: Option<Timestamp>,
    /// Set if the discount was ended early.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
}

impl Discount {
    /// Whether the overlap rule applies to the discount. Any other may overlap, and is ranked when a cart is priced.
    pub fn is_plain(&self) -> bool {
        self.layer == Layer::FIRST && self.range != DiscountRange::Platform && is_default(&*self.targeting)
    }

    /// Whether orders hold uses of the discount. Counting never stops, so that removing a limit resets no count.
    pub fn is_counted(&self) -> bool {
        self.limits != Limits::default() || self.counted_since.is_some()
    }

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
        /// An edit raised limits, and changed nothing else.
        LimitsRaised = "limits_raised",
        Edited = "edited",
        /// The discount's list is changed by the events beside this one. Only its version has changed here.
        Relisted = "relisted",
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
