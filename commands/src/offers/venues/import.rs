//! Importing a venue's products. An import is safe to repeat, because enrolling a product again in the same slot
//! changes nothing.

use tillroll_events::{ProductId, SellerId, Timestamp, VenueId};

use super::change::newly_enrolled;
use super::{Change, change};
use crate::{Refusal, RefusalKind, Saga, World};

/// A venue, and the times of the slot in which products are enrolled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VenueSlot {
    pub venue_id: VenueId,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
}

/// Enrols the products. Returns, in order, whether each product was added or moved to the slot, or why it was refused.
///
/// An enrolment is all or nothing, so a refused one is split in half until each refusal is traced to its product.
pub async fn import_products(
    saga: &mut Saga<'_, impl World>,
    slot: VenueSlot,
    products: &[(&SellerId, &ProductId)],
) -> Vec<Result<bool, Refusal>> {
    let (mut outcomes, mut pending) = (Vec::new(), vec![products]);
    while let Some(products) = pending.pop() {
        match enrol(saga, slot, products).await {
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

async fn enrol(
    saga: &mut Saga<'_, impl World>,
    VenueSlot { venue_id, starts_at, ends_at }: VenueSlot,
    products: &[(&SellerId, &ProductId)],
) -> Result<Vec<bool>, Refusal> {
    let enrolment = Change::Enrol { products: products.iter().copied().collect(), starts_at, ends_at };
    let changed = newly_enrolled(saga, venue_id, enrolment.clone()).await?;
    change(saga, venue_id, enrolment).await?;
    Ok(products.iter().map(|(seller_id, product_id)| changed.contains(seller_id, product_id)).collect())
}
