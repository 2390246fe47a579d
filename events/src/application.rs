//! Applications: what a seller has asked for and only an admin may grant. One lives in its seller's partition.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApplicationId, Classification, FlashItemId, FlashSaleId, ItemTerms, ProductId, SellerId, Timestamp,
    VenueId, string_enum,
};

string_enum! {
    /// How sellers get into a platform venue or a flash sale.
    #[derive(Default)]
    #[schemars(rename = "EnrolmentPolicy")]
    pub enum Enrolment {
        /// A seller applies, and an admin decides.
        #[default]
        Approval = "approval",
        Open = "open",
    }
}

string_enum! {
    pub enum ApplicationStatus {
        Pending = "pending",
        Approved = "approved",
        Rejected = "rejected",
        /// The seller has since asked for something else in its place.
        Superseded = "superseded",
    }
}

string_enum! {
    pub enum ApplicationKind {
        Enrolment = "enrolment",
        FlashItem = "flash_item",
        FlashItemEdit = "flash_item_edit",
        Classification = "classification",
    }
}

/// What an application asks for. It never changes, so an admin approves exactly what they have read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    /// The times are the products' slot.
    Enrolment {
        venue_id: VenueId,
        product_ids: Arc<BTreeSet<ProductId>>,
        starts_at: Option<Timestamp>,
        ends_at: Option<Timestamp>,
    },
    FlashItem {
        sale_id: FlashSaleId,
        product_id: ProductId,
        terms: ItemTerms,
    },
    /// Only the terms that differ from `before` are changed, so an approval undoes no other change to the item.
    FlashItemEdit {
        sale_id: FlashSaleId,
        item_id: FlashItemId,
        product_id: ProductId,
        before: ItemTerms,
        terms: ItemTerms,
    },
    Classification {
        product_id: ProductId,
        classification: Arc<Classification>,
    },
}

impl Wanted {
    pub fn kind(&self) -> ApplicationKind {
        match self {
            Self::Enrolment { .. } => ApplicationKind::Enrolment,
            Self::FlashItem { .. } => ApplicationKind::FlashItem,
            Self::FlashItemEdit { .. } => ApplicationKind::FlashItemEdit,
            Self::Classification { .. } => ApplicationKind::Classification,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    pub id: ApplicationId,
    pub seller_id: SellerId,
    pub wanted: Wanted,
    pub status: ApplicationStatus,
    pub decided_at: Option<Timestamp>,
    /// Why the admin rejected it, if they said.
    pub reason: Option<String>,
    /// The flash item that the approval added.
    pub item_id: Option<FlashItemId>,
}
