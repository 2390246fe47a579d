//! An application as callers see it.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Application, ApplicationId, ApplicationKind, ApplicationStatus, Classification, FlashItemId, FlashSaleId,
    ItemTerms, ProductId, SellerId, Timestamp, VenueId, Wanted,
};

/// What a seller has asked for, and an admin's decision. The fields that its kind does not use are null.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Application")]
pub struct ApplicationView {
    pub id: ApplicationId,
    #[serde(flatten)]
    pub(crate) fields: ApplicationFields,
    /// The products of an `enrolment`.
    pub product_ids: Option<Vec<ProductId>>,
}

// What the view shares with public events. A doc comment would describe each schema that flattens this struct.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct ApplicationFields {
    pub kind: ApplicationKind,
    pub seller_id: SellerId,
    pub status: ApplicationStatus,
    pub submitted_at: Timestamp,
    pub decided_at: Option<Timestamp>,
    /// Why the admin rejected the application, if they said.
    pub reason: Option<String>,
    pub venue_id: Option<VenueId>,
    pub sale_id: Option<FlashSaleId>,
    /// The flash item to edit, or the one that an approval added.
    pub item_id: Option<FlashItemId>,
    pub product_id: Option<ProductId>,
    /// When the slot of an `enrolment` opens, if not with its venue.
    pub starts_at: Option<Timestamp>,
    /// When the slot of an `enrolment` closes, if not with its venue.
    pub ends_at: Option<Timestamp>,
    /// The terms that the flash item is to have.
    pub terms: Option<ItemTerms>,
    /// The flash item's terms when the seller asked for the edit.
    pub before: Option<ItemTerms>,
    pub classification: Option<Classification>,
}

impl From<&Application> for ApplicationView {
    fn from(application: &Application) -> Self {
        let product_ids = match &application.wanted {
            Wanted::Enrolment { product_ids, .. } => Some(product_ids.iter().cloned().collect()),
            Wanted::FlashItem { .. } | Wanted::FlashItemEdit { .. } | Wanted::Classification { .. } => None,
        };
        Self { id: application.id, fields: application.into(), product_ids }
    }
}

impl From<&Application> for ApplicationFields {
    fn from(application: &Application) -> Self {
        let common = Self {
            kind: application.wanted.kind(),
            seller_id: application.seller_id.clone(),
            status: application.status,
            submitted_at: application.id.created_at(),
            decided_at: application.decided_at,
            reason: application.reason.clone(),
            venue_id: None,
            sale_id: None,
            item_id: application.item_id,
            product_id: None,
            starts_at: None,
            ends_at: None,
            terms: None,
            before: None,
            classification: None,
        };
        match application.wanted.clone() {
            Wanted::Enrolment { venue_id, starts_at, ends_at, .. } => {
                Self { venue_id: Some(venue_id), starts_at, ends_at, ..common }
            }
            Wanted::FlashItem { sale_id, product_id, terms } => {
                Self { sale_id: Some(sale_id), product_id: Some(product_id), terms: Some(terms), ..common }
            }
            Wanted::FlashItemEdit { sale_id, item_id, product_id, before, terms } => Self {
                sale_id: Some(sale_id),
                item_id: Some(item_id),
                product_id: Some(product_id),
                terms: Some(terms),
                before: Some(before),
                ..common
            },
            Wanted::Classification { product_id, classification } => Self {
                product_id: Some(product_id),
                classification: Some(Classification::clone(&classification)),
                ..common
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tillroll_events::Money;

    use super::*;
    use crate::fixtures::edits::application;
    use crate::fixtures::{id, name};

    #[test]
    fn each_kind_fills_its_own_fields_and_leaves_the_rest_null() {
        let enrolment = application(ApplicationStatus::Pending);
        let terms = ItemTerms { price: Money(7), quantity: 5, limit_per_buyer: 1, shipping: Money::ZERO };
        let (sale_id, product_id) = (id(1), || name("mug"));
        for (wanted, expected) in [
            (enrolment.wanted.clone(), "product_ids starts_at venue_id"),
            (Wanted::FlashItem { sale_id, product_id: product_id(), terms }, "product_id sale_id terms"),
            (
                Wanted::FlashItemEdit {
                    sale_id,
                    item_id: id(1),
                    product_id: product_id(),
                    before: terms,
                    terms,
                },
                "before item_id product_id sale_id terms",
            ),
            (
                Wanted::Classification { product_id: product_id(), classification: Default::default() },
                "classification product_id",
            ),
        ] {
            let view = json!(ApplicationView::from(&Application { wanted, ..enrolment.clone() }));
            let (fields, common) =
                (view.as_object().unwrap(), ["id", "kind", "seller_id", "status", "submitted_at"]);
            let own =
                fields.iter().filter(|(field, value)| !value.is_null() && !common.contains(&field.as_str()));
            let mut own = Vec::from_iter(own.map(|(field, _)| field.as_str()));
            own.sort_unstable();
            assert_eq!((own.join(" ").as_str(), fields.len()), (expected, 17));
        }
    }
}
