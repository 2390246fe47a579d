//! Changing a product's category, brand and tags. The platform's offers go by these, so a seller can only apply for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Application, ApplicationStatus, Category, Classification, Event, Label, Product, Wanted,
};

use crate::applications::{decided, logged};
use crate::{Context, Found, PartitionState, Patch};

/// An omitted value stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classify {
    pub category: Patch<Category>,
    pub brand: Patch<Label>,
    pub tags: Option<BTreeSet<Label>>,
}

impl From<Classification> for Classify {
    fn from(Classification { category, brand, tags }: Classification) -> Self {
        Self {
            category: category.map_or(Patch::Clear, Patch::Set),
            brand: brand.map_or(Patch::Clear, Patch::Set),
            tags: Some(tags),
        }
    }
}

impl Classify {
    fn applied_to(self, old: &Classification) -> Arc<Classification> {
        Arc::new(Classification {
            category: self.category.applied_to(old.category.clone()),
            brand: self.brand.applied_to(old.brand.clone()),
            tags: self.tags.unwrap_or_else(|| old.tags.clone()),
        })
    }

    /// Gives the product these values, or for a seller returns an application for them and its events. A seller's values
    /// go on top of those that it has already applied for.
    pub(super) fn set_or_apply(
        self,
        product: &mut Product,
        state: &PartitionState,
        context: &mut Context,
    ) -> (Vec<Event>, Option<Found<Application>>) {
        if self == Self::default() {
            return (Vec::new(), None);
        }
        if context.scope.seller().is_none() {
            product.classification = self.applied_to(&product.classification);
            return (Vec::new(), None);
        }
        let pending = state.applications.pending_classification(&product.seller_id, &product.product_id);
        let classification = self.applied_to(match pending.map(|pending| &pending.wanted) {
            Some(Wanted::Classification { classification, .. }) => classification,
            _ => &product.classification,
        });
        if classification == product.classification {
            let withdrawn =
                pending.map(|pending| logged(&decided(pending, ApplicationStatus::Superseded, context.now)));
            return (Vec::from_iter(withdrawn), None);
        }
        let wanted = Wanted::Classification { product_id: product.product_id.clone(), classification };
        let (events, application) = state.applications.submit(product.seller_id.clone(), wanted, context);
        (events, Some(application))
    }
}
