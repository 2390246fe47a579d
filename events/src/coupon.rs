//! Coupons and their codes. A venue's coupon lives in the venue's partition, and any other has a route of its own.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CodeBatchId, CouponId, InvalidText, Limits, Money, Percent, ProductSet, Route, RunState, SellerId, Slot,
    Targeting, Timestamp, VenueId, Version, Window, is_default, stored_as_text, string_enum,
};

/// A code in normal form: upper case and without spaces, however it was typed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CouponCode(CompactString);

impl CouponCode {
    pub fn route(&self) -> Route {
        Route::of(&self.0)
    }
}

/// The ASCII character that a full-width one stands for, as Chinese keyboards type them.
pub fn half_width(character: char) -> char {
    match character {
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        other => other,
    }
}

impl FromStr for CouponCode {
    type Err = InvalidText;

    fn from_str(typed: &str) -> Result<Self, InvalidText> {
        let unspaced = typed.chars().filter(|character| !character.is_whitespace());
        let code: CompactString = unspaced.map(half_width).flat_map(char::to_uppercase).collect();
        let is_code = (1..=64).contains(&code.chars().count()) && !code.contains(char::is_control);
        is_code.then_some(Self(code)).ok_or(InvalidText("1 to 64 printable characters"))
    }
}

impl fmt::Display for CouponCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

stored_as_text!(CouponCode, "minLength": 1, "description": "Case and spaces are ignored");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    Amount(Money),
    Percent(Percent),
}

string_enum! {
    /// What a coupon's threshold is compared with.
    #[derive(Default)]
    pub enum ThresholdOn {
        /// What its lines still cost when the coupon is applied.
        #[default]
        Remaining = "remaining",
        /// What its lines cost at their sale prices, before any discount or coupon.
        ItemPrices = "item_prices",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coupon {
    pub id: CouponId,
    pub name: String,
    pub reduction: Reduction,
    /// The most that a percentage takes off.
    pub max_off: Option<Money>,
    pub threshold: Money,
    /// A coupon with neither a seller nor a venue is the platform's. A store venue's coupon has both.
    pub seller_id: Option<SellerId>,
    pub venue_id: Option<VenueId>,
    /// The products that the coupon is limited to, if any. The set is shared, so that cloning a coupon does not copy a
    /// long list.
    pub products: Arc<ProductSet>,
    pub platform_funded: Percent,
    /// Ends at [`Timestamp::MAX`] if the coupon was given no end.
    pub window: Window,
    /// The coupon's part of its venue's window, which it keeps when the venue moves. Format 1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot>,
    /// The shared code. Anyone who knows it can use the coupon, so it is never published.
    pub code: Option<CouponCode>,
    pub limits: Limits,
    pub state: RunState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub threshold_on: ThresholdOn,
    #[serde(default, skip_serializing_if = "is_default")]
    pub targeting: Arc<Targeting>,
    /// If true, listings show the coupon as one to claim. If false, it can only be granted. A coupon of format 1 says
    /// neither, so listings leave it out but a buyer may claim it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub advertised: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Version,
    /// Set if the coupon was ended early.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
}

impl Coupon {
    pub fn is_platform(&self) -> bool {
        self.seller_id.is_none() && self.venue_id.is_none()
    }
}

/// Single-use codes for one coupon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CodeBatch {
    pub id: CodeBatchId,
    pub coupon_id: CouponId,
    /// How many codes the batch has.
    pub total: u64,
    pub state: RunState,
}

string_enum! {
    pub enum CouponChange {
        Created = "created",
        Paused = "paused",
        Resumed = "resumed",
        /// An edit raised limits, and changed nothing else.
        Raised = "raised",
        Edited = "edited",
        /// The coupon's window moved with its venue.
        Moved = "moved",
        Ended = "ended",
    }
}

/// The coupon that a code belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CodeTarget {
    pub coupon_id: CouponId,
    /// Present for a single-use code.
    pub batch_id: Option<CodeBatchId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CouponEvent {
    /// Carries the coupon after the change.
    Changed { change: CouponChange, coupon: Box<Coupon> },
    /// Carries the batch after the change, and the codes that the change added.
    Batch { change: CouponChange, batch: CodeBatch, codes: Vec<CouponCode> },
    /// Logged in the codes' own partition, which only keeps the index from code to coupon.
    CodesFiled { target: CodeTarget, codes: Vec<CouponCode> },
}
