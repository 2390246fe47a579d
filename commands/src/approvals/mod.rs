//! Approving an application. What it asks for and its approval are recorded together, or not at all.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Application, ApplicationId, ApplicationStatus, Event, FlashItemId, ProductSet, Route, SellerId, Wanted,
};

use crate::applications::{GetApplication, decided, logged};
use crate::catalogue::PutProduct;
use crate::flash::{self, AddFlashItem, ItemEdit, NewItem, SaleCapacity};
use crate::offers::venues::{self, Change};
use crate::{Command, Context, Decision, PartitionState, Refusal, Saga, World};

/// Does what the application asks for, with the same checks as if the admin had asked. If they refuse it, the
/// application stays pending. Approving again changes nothing, so `saga` needs no idempotency key.
pub async fn approve(
    saga: &mut Saga<'_, impl World>,
    application_id: ApplicationId,
) -> Result<Application, Refusal> {
    saga.scope().check_manages(None)?;
    let application = saga.query(GetApplication { application_id }).await?;
    match application.wanted {
        _ if application.status != ApplicationStatus::Pending => {
            saga.send(ApproveApplication { application_id, capacity: None }).await
        }
        Wanted::Enrolment { venue_id, ref product_ids, starts_at, ends_at } => {
            let products = ProductSet::from_iter(product_ids.iter().map(|id| (&application.seller_id, id)));
            let enrol = Change::Enrol { products, starts_at, ends_at, granting: Some(application_id) };
            let outcome = venues::change(saga, venue_id, enrol).await;
            // Another approval may have got there first, and the seller's partition may not have heard of this one yet.
            match (outcome, saga.query(GetApplication { application_id }).await) {
                (_, Ok(current)) if current.status == ApplicationStatus::Approved => Ok(current),
                (Ok(_), _) => Ok(Application { status: ApplicationStatus::Approved, ..application }),
                (Err(refusal), _) => Err(refusal),
            }
        }
        Wanted::FlashItem { sale_id, .. } => {
            let command = |capacity| ApproveApplication { application_id, capacity: Some(capacity) };
            flash::send_with_capacity(saga, sale_id, command).await
        }
        Wanted::FlashItemEdit { .. } | Wanted::Classification { .. } => {
            saga.send(ApproveApplication { application_id, capacity: None }).await
        }
    }
}

/// Approves an application that its seller's partition can grant alone, which is any but an enrolment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ApproveApplication {
    application_id: ApplicationId,
    /// The sale's, for a flash item.
    capacity: Option<SaleCapacity>,
}

impl Command for ApproveApplication {
    const NAME: &str = "ApproveApplication";

    type Reply = Application;

    fn route(&self) -> Route {
        self.application_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Application>, Refusal> {
        let current = state.applications.find(self.application_id, context.scope)?;
        if current.status == ApplicationStatus::Approved {
            return Ok(Decision::answer(current.clone()));
        }
        let pending = state.applications.pending(self.application_id, "approved")?;
        let (mut events, item_id) =
            grant(state, pending.seller_id.clone(), &pending.wanted, self.capacity, context)?;
        let approved = Application { item_id, ..decided(pending, ApplicationStatus::Approved, context.now) };
        events.push(logged(&approved));
        Ok(Decision::record(events, approved))
    }
}

/// Returns the events that grant what is wanted, and the flash item that they add.
fn grant(
    state: &PartitionState,
    seller_id: SellerId,
    wanted: &Wanted,
    capacity: Option<SaleCapacity>,
    context: &mut Context,
) -> Result<(Vec<Event>, Option<FlashItemId>), Refusal> {
    match (wanted.clone(), capacity) {
        (Wanted::FlashItem { product_id, terms, .. }, Some(capacity)) => {
            let new = NewItem { seller_id, product_id, terms };
            let (events, item) = AddFlashItem { capacity, new }.added(state, context)?;
            Ok((events, Some(item.id)))
        }
        (Wanted::FlashItemEdit { item_id, before, terms, .. }, _) => {
            Ok((ItemEdit::between(before, terms).applied(state, item_id, context)?.0, None))
        }
        (Wanted::Classification { product_id, classification }, _) => {
            let put = PutProduct {
                classify: (*classification).clone().into(),
                ..PutProduct::unchanged(seller_id, product_id)
            };
            Ok((put.decide(state, context)?.events, None))
        }
        // Only a deposed owner could have told the saga that such an application was no longer pending.
        (Wanted::Enrolment { .. }, _) | (Wanted::FlashItem { .. }, None) => Err(Refusal::AttemptAbandoned),
    }
}
