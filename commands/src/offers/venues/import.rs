//! Importing a venue's products. An import is safe to repeat, because enrolling a product again in the same slot
//! changes nothing.

use tillroll_events::{ProductId, SellerId, Timestamp, VenueId};

use super::change::newly_enrolled;
use super::{Change, enrol};
use crate::applications::OrApplied;
use crate::{Refusal, RefusalKind, Saga, World};

/// A venue, and the times of the slot in which products are enrolled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VenueSlot {
    pub venue_id: VenueId,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
}

/// Enrols the products. Returns, in order, whether each product was added or moved to the slot, or applied for, or why it was refused.
///
/// An enrolment is all or nothing, so a refused one is split in half until each refusal is traced to its product.
pub async fn import_products(
    saga: &mut Saga<'_, impl World>,
    slot: VenueSlot,
    products: &[(&SellerId, &ProductId)],
) -> Vec<Result<OrApplied<bool>, Refusal>> {
    let (mut outcomes, mut pending) = (Vec::new(), vec![products]);
    while let Some(products) = pending.pop() {
        match enrol_all(saga, slot, products).await {
            Ok(changed) => outcomes.extend(changed.into_iter().map(Ok)),
            Err(refusal)
                if products.len() > 1
                    && matches!(refusal.kind(), RefusalKind::Invalid | RefusalKind::Conflict) =>
            {
                let (first, second) = products.split_at(products.len() / 2);
                pending.extend([second, first]);
            }
            Err(refusal) => outcomes.extend(vec![Err(refusal); products.len()]),
        }
    }
    outcomes
}

async fn enrol_all(
    saga: &mut Saga<'_, impl World>,
    VenueSlot { venue_id, starts_at, ends_at }: VenueSlot,
    products: &[(&SellerId, &ProductId)],
) -> Result<Vec<OrApplied<bool>>, Refusal> {
    let enrolment =
        Change::Enrol { products: products.iter().copied().collect(), starts_at, ends_at, granting: None };
    let changed = newly_enrolled(saga, venue_id, enrolment).await?;
    let outcome = enrol(saga, venue_id, changed.clone(), starts_at, ends_at).await?.map(|_| true);
    let outcome_of =
        |(seller_id, product_id): &(&SellerId, &ProductId)| match changed.contains(seller_id, product_id) {
            true => outcome.clone(),
            false => OrApplied::Done(false),
        };
    Ok(products.iter().map(outcome_of).collect())
}
