//! Enrolling products in a venue. In the platform's venue a seller draws on its subsidy, so by default it only applies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{ProductSet, Route, SellerId, Timestamp, Venue, VenueId, Wanted};

use super::{Change, GetVenue, change};
use crate::applications::{OrApplied, must_apply};
use crate::{Command, Context, Decision, Found, PartitionState, Refusal, RefusalKind, Saga, Scope, World};

/// Whether the caller's enrolment would only be an application.
pub fn needs_approval(venue: &Venue, scope: &Scope) -> bool {
    venue.seller_id.is_none() && must_apply(scope, venue.enrolment)
}

/// Enrols the products in the slot with these times, or applies for that. Either way it makes every check first. A
/// dry run shows the enrolment as it would be once approved.
pub async fn enrol(
    saga: &mut Saga<'_, impl World>,
    venue_id: VenueId,
    products: ProductSet,
    starts_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
) -> Result<OrApplied<Found<Venue>>, Refusal> {
    let enrolment = |products| Change::Enrol { products, starts_at, ends_at, granting: None };
    let Some(seller_id) = applicant(saga, venue_id).await? else {
        return change(saga, venue_id, enrolment(products)).await?.into_venue().map(OrApplied::Done);
    };
    let product_ids = Arc::new(products.by_seller().get(&seller_id).cloned().unwrap_or_default());
    let mut trial = saga.dry_run();
    let tried = match change(&mut trial, venue_id, enrolment(products)).await {
        Err(refusal) if refusal.kind() == RefusalKind::Down => return Err(refusal.before_commit()),
        tried => tried.and_then(|outcome| outcome.into_venue()),
    };
    saga.send(ApplyToVenue {
        seller_id,
        wanted: Wanted::Enrolment { venue_id, product_ids, starts_at, ends_at },
        tried,
    })
    .await
}

/// The caller's seller, if it is to apply. A retry goes the way of its first attempt, even if `enrolment` has changed.
async fn applicant(saga: &mut Saga<'_, impl World>, venue_id: VenueId) -> Result<Option<SellerId>, Refusal> {
    let Some(seller_id) = saga.scope().seller().filter(|_| !saga.is_dry_run()).cloned() else {
        return Ok(None);
    };
    let venue = saga.query(GetVenue { venue_id }).await?;
    let applies = !saga.has_succeeded(venue_id.route(), "").await?
        && (needs_approval(&venue, saga.scope())
            || saga.has_succeeded(seller_id.route(), seller_id.as_str()).await?);
    Ok(applies.then_some(seller_id))
}

/// Submits an application to enrol. It is sent even if the enrolment would be refused or change nothing, because a retry
/// must get its first reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ApplyToVenue {
    seller_id: SellerId,
    wanted: Wanted,
    /// The outcome of a dry run of the enrolment.
    tried: Result<Found<Venue>, Refusal>,
}

impl Command for ApplyToVenue {
    const NAME: &str = "ApplyToVenue";

    type Reply = OrApplied<Found<Venue>>;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.seller_id.as_str()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        Ok(match self.tried? {
            Found::New(_) => OrApplied::apply_for(state, self.seller_id, self.wanted, context),
            enrolled @ Found::Existing(_) => Decision::answer(OrApplied::Done(enrolled)),
        })
    }
}
