//! A product as callers see it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::catalogue::SavedProduct;
use tillroll_commands::{Found, Scope};
use tillroll_events::{
    Classification, EndpointId, Money, Period, Product, ProductId, ProductKind, SellerId, Stock, Version,
};
use tillroll_projections::ApplicationView;

use crate::http::Versioned;

/// One sellable unit of one seller.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Product")]
pub struct ProductView {
    seller_id: SellerId,
    product_id: ProductId,
    name: String,
    price: Money,
    /// The least that a unit may cost after all offers. A buyer's token is shown null.
    floor_price: Option<Money>,
    kind: ProductKind,
    /// What each unit of a top-up puts in the wallet.
    coins_granted: Option<Money>,
    /// Whether a top-up grants as many coins as its current price. Absent if it was last changed in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    coins_follow_price: Option<bool>,
    /// How often a subscription renews.
    period: Option<Period>,
    /// The webhook endpoint of the third party that delivers the product. A buyer's token is shown null.
    supplier_id: Option<EndpointId>,
    listed: bool,
    /// A buyer's token is shown what is `available`, and 0 for the other counts.
    stock: Stock,
    #[serde(flatten)]
    classification: Arc<Classification>,
    version: Version,
    /// In the reply to a seller's change: its application for the category, brand and tags that it sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    application: Option<ApplicationView>,
}

impl ProductView {
    pub fn new(product: Product, viewer: &Scope) -> Self {
        let is_insider = viewer.buyer().is_none();
        Self {
            seller_id: product.seller_id,
            product_id: product.product_id,
            name: product.name,
            price: product.price,
            floor_price: product.floor_price.filter(|_| is_insider),
            kind: product.kind,
            coins_granted: product.coins_granted,
            coins_follow_price: product.coins_follow_price,
            period: product.period,
            supplier_id: product.supplier_id.filter(|_| is_insider),
            listed: product.listed,
            stock: if is_insider {
                product.stock
            } else {
                Stock { available: product.stock.available, ..Stock::default() }
            },
            classification: product.classification,
            version: product.version,
            application: None,
        }
    }

    pub fn saved(SavedProduct { product, application, .. }: SavedProduct, viewer: &Scope) -> Found<Self> {
        product.map(|product| Self {
            application: application.as_ref().map(Into::into),
            ..Self::new(product, viewer)
        })
    }
}

impl Versioned for ProductView {
    fn version(&self) -> Version {
        self.version
    }
}
