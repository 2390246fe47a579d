//! A warning as callers see it.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{Money, OfferId, OfferKind, ProductId, Segments, SellerId, Timestamp, string_enum};

use crate::catalogue::CatalogueWarning;

string_enum! {
    pub enum WarningCode {
        SellerHasNoProducts = "seller_has_no_products",
        UnknownProducts = "unknown_products",
        DeepCut = "deep_cut",
        Outranks = "outranks",
        OutrankedBy = "outranked_by",
        HigherTierSavesLess = "higher_tier_saves_less",
        CouponAboveThreshold = "coupon_above_threshold",
        MoreCodesThanTotal = "more_codes_than_total",
        FlashPriceZero = "flash_price_zero",
        FlashPriceAboveCatalogue = "flash_price_above_catalogue",
    }
}

/// Something that does not stop a request, but is probably a mistake.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Warning {
    pub code: WarningCode,
    /// An explanation for people.
    pub detail: String,
    /// Null if the warning is about no particular seller.
    pub seller_id: Option<SellerId>,
    /// The seller's products that the warning is about: those that do not exist, or the one that is cut or on sale.
    pub product_ids: Vec<ProductId>,
    /// For `outranks` and `outranked_by`: the other offers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer_ids: Option<Vec<OfferId>>,
    /// For `higher_tier_saves_less`: the lower tier, and then the higher.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<[String; 2]>,
    /// For `deep_cut`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Cut>,
}

/// A cart of one product, and what comes off it.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Cut {
    pub at: Timestamp,
    pub quantity: u64,
    /// The segments that the offers are for.
    pub segments: Segments,
    /// The cart at catalogue prices.
    pub subtotal: Money,
    pub discount: Money,
    /// Rounded up to two decimals.
    pub percent_off: f64,
    /// In the order of pricing.
    pub offers: Vec<StackedOffer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct StackedOffer {
    /// Null for an offer that the dry run would create.
    pub id: Option<OfferId>,
    pub kind: OfferKind,
    /// A seller is shown neither the id nor the name of a platform coupon that listings do not show.
    pub name: Option<String>,
    pub amount: Money,
}

impl Warning {
    pub(super) fn new(code: WarningCode, detail: String) -> Self {
        Self {
            code,
            detail,
            seller_id: None,
            product_ids: Vec::new(),
            offer_ids: None,
            rules: None,
            cut: None,
        }
    }

    pub(super) fn about(self, seller_id: &SellerId, product_id: &ProductId) -> Self {
        Self { seller_id: Some(seller_id.clone()), product_ids: vec![product_id.clone()], ..self }
    }
}

impl From<CatalogueWarning> for Warning {
    fn from(CatalogueWarning { detail, seller_id, has_products, product_ids }: CatalogueWarning) -> Self {
        let code = if has_products { WarningCode::UnknownProducts } else { WarningCode::SellerHasNoProducts };
        Self { seller_id: Some(seller_id), product_ids, ..Self::new(code, detail) }
    }
}
