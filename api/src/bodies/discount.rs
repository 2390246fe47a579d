//! The request bodies that create a discount and raise its limits.

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::Refusal;
use tillroll_commands::offers::discounts::{self, Gift};
use tillroll_events::{DiscountRange, DiscountType, Limits, SellerId, VenueId};

use super::{ProductIds, product_names};
use crate::access::Roles;
use crate::app::Call;
use crate::http::{Count, List, Name, NamedProduct, Percentage, PositiveAmount, Text, Time};

type Rule = Text<4096>;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDiscount {
    /// Optional for a venue's discount.
    pub seller_id: Option<SellerId>,
    name: Name,
    /// Must be in the future. A venue's discount may omit its times, and then takes the venue's.
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    range: DiscountRange,
    #[serde(rename = "type")]
    kind: DiscountType,
    /// Tiers in major units, such as `200-10,300-20`.
    rule: Rule,
    /// The products to discount, for the ranges `store_products` and `venue_products`.
    product_ids: Option<ProductIds<0>>,
    /// Required for the ranges `venue` and `venue_products`.
    venue_id: Option<VenueId>,
    gifts: Option<List<NewGift, 0, 20>>,
    /// The most that the discount may take off all orders together.
    budget: Option<PositiveAmount>,
    max_uses: Option<Count<1>>,
    max_uses_per_buyer: Option<Count<1>>,
    /// The share of a platform venue's discount that the platform pays for. 0 by default.
    platform_funded_percent: Option<Percentage>,
    /// Runs every check, saves nothing, and answers 200.
    pub dry_run: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewGift {
    /// The tier that earns the gift, such as `200-10`.
    rule: Rule,
    /// The buyer gets one unit of each product.
    product_ids: List<NamedProduct, 0, 20>,
}

impl NewDiscount {
    pub fn into_command_input<const ROLES: Roles>(
        self,
        call: &Call<ROLES>,
    ) -> Result<discounts::NewDiscount, Refusal> {
        let NewDiscount { budget, max_uses, max_uses_per_buyer, .. } = self;
        let gift =
            |gift: NewGift| Gift { rule: gift.rule.into(), products: product_names(Some(gift.product_ids)) };
        Ok(discounts::NewDiscount {
            seller_id: self.seller_id,
            venue_id: self.venue_id,
            name: self.name.into(),
            starts_at: call.time(&self.starts_at, "starts_at")?,
            ends_at: call.time(&self.ends_at, "ends_at")?,
            range: self.range,
            kind: self.kind,
            rule: self.rule.into(),
            products: product_names(self.product_ids),
            gifts: self.gifts.unwrap_or_default().map(gift),
            limits: DiscountLimits { budget, max_uses, max_uses_per_buyer }.into(),
            platform_funded: self.platform_funded_percent.map(|percent| percent.0).unwrap_or_default(),
        })
    }
}

/// An omitted limit stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscountLimits {
    budget: Option<PositiveAmount>,
    max_uses: Option<Count<1>>,
    max_uses_per_buyer: Option<Count<1>>,
}

impl From<DiscountLimits> for Limits {
    fn from(limits: DiscountLimits) -> Self {
        Self {
            budget: limits.budget.map(PositiveAmount::money),
            total: limits.max_uses.map(|count| count.0),
            per_buyer: limits.max_uses_per_buyer.map(|count| count.0),
        }
    }
}
