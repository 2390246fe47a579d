//! Coupons and their codes. A venue's coupon lives with its venue, and any other has an owner of its own.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CodeBatchId, CouponId, InvalidText, Limits, Money, Percent, ProductSet, Reduction, Route, RunState,
    SellerId, Slot, VenueId, Window, stored_as_text, words,
};

/// A code as it is filed: in capitals and without spaces, however it was typed.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coupon {
    pub id: CouponId,
    pub name: String,
    pub reduction: Reduction,
    /// The most that a percentage takes off.
    pub max_off: Option<Money>,
    pub threshold: Money,
    /// With neither a seller nor a venue it is the platform's. A store venue's coupon has both.
    pub seller_id: Option<SellerId>,
    pub venue_id: Option<VenueId>,
    /// If there are any, it is for these only. Shared, so that a copy of the coupon does not copy a long list.
    pub products: Arc<ProductSet>,
    pub platform_funded: Percent,
    /// Ends at [`crate::Timestamp::MAX`] if it was given no end.
    pub window: Window,
    /// Its place in its venue's window, which it keeps when the venue moves. Format 1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<Slot>,
    /// Anyone who knows it can use the coupon, so it is never published.
    pub code: Option<CouponCode>,
    pub limits: Limits,
    pub state: RunState,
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
    /// How many codes it has.
    pub total: u64,
    pub state: RunState,
}

words! {
    pub enum CouponChange {
        Created = "created",
        Paused = "paused",
        Resumed = "resumed",
        Raised = "raised",
        /// With its venue.
        Moved = "moved",
        Ended = "ended",
    }
}

/// What a code leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CodeTarget {
    pub coupon_id: CouponId,
    /// Present for a single-use code.
    pub batch_id: Option<CodeBatchId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CouponEvent {
    /// The coupon as the change left it.
    Changed { change: CouponChange, coupon: Box<Coupon> },
    /// The batch as the change left it, and the codes that the change added.
    Batch { change: CouponChange, batch: CodeBatch, codes: Vec<CouponCode> },
    /// On the codes' own routes, which are only a directory.
    CodesFiled { target: CodeTarget, codes: Vec<CouponCode> },
}
