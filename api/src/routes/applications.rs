//! Sellers' applications, and admins' decisions on them.

use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::applications::{GetApplication, RejectApplication};
use tillroll_commands::{Refusal, Saga, approvals};
use tillroll_events::{
    Application, ApplicationId, ApplicationKind, ApplicationStatus, FlashSaleId, SellerId, VenueId,
};
use tillroll_infra::Engine;
use tillroll_projections::queries::{self, ApplicationFilter};
use tillroll_projections::{ApplicationView, Page};

use super::{Routes, routes};
use crate::access::{ADMIN, Roles, SELLER, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Body, List, NoBody, Paging, Path, ProblemDocument, Query, Reply, Text};

const READERS: Roles = ADMIN | SELLER | SUPPORT;
/// How many of a request's applications are decided at a time. Those for one venue wait for each other.
const AT_A_TIME: usize = 16;

pub fn routes() -> Routes {
    routes! {
        GET "/v1/applications" => list, "listApplications", "List sellers' applications, newest first";
        GET "/v1/applications/{application_id}" => get, "getApplication", "Read an application";
        POST "/v1/applications/{application_id}/approve" => approve, "approveApplication", "Grant an application",
            refuses [wrong_state, discount_overlap, limit_exceeded, product_delisted, out_of_stock, already_in_sale];
        POST "/v1/applications/{application_id}/reject" => reject, "rejectApplication", "Reject an application",
            refuses [wrong_state];
        POST "/v1/applications/approve" => approve_many, "approveApplications", "Grant many applications";
        POST "/v1/applications/reject" => reject_many, "rejectApplications", "Reject many applications";
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplicationSearch {
    seller_id: Option<SellerId>,
    status: Option<ApplicationStatus>,
    kind: Option<ApplicationKind>,
    venue_id: Option<VenueId>,
    sale_id: Option<FlashSaleId>,
}

async fn list(
    call: Call<READERS>,
    Query(ApplicationSearch { seller_id, status, kind, venue_id, sale_id }): Query<ApplicationSearch>,
    paging: Paging,
) -> Answered<Page<ApplicationView>> {
    let filter =
        ApplicationFilter { seller_id: call.confined_to_seller(seller_id)?, status, kind, venue_id, sale_id };
    Ok(Reply::new(call.list(queries::applications(filter), paging).await?.map(|found| (&found).into())))
}

async fn get(call: Call<READERS>, Path(application_id): Path<ApplicationId>) -> Answered<ApplicationView> {
    Ok(Reply::new((&call.saga().query(GetApplication { application_id }).await?).into()))
}

async fn approve(
    call: Call<ADMIN>,
    Path(application_id): Path<ApplicationId>,
    _: NoBody,
) -> Answered<ApplicationView> {
    let mut saga = call.saga();
    let application = approvals::approve(&mut saga, application_id).await?;
    Ok(Reply::with_position(&saga, (&application).into()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// Shown to the seller.
    reason: Option<Text<500>>,
}

async fn reject(
    call: Call<ADMIN>,
    Path(application_id): Path<ApplicationId>,
    body: Body<Rejection>,
) -> Answered<ApplicationView> {
    let (mut saga, Rejection { reason }) = call.begin(body);
    let application =
        saga.send(RejectApplication { application_id, reason: reason.map(String::from) }).await?;
    Ok(Reply::with_position(&saga, (&application).into()))
}

type ApplicationIds = List<ApplicationId, 1, 1_000>;

/// Each application is decided by itself, so some may be refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approvals {
    ids: ApplicationIds,
}

/// Each application is decided by itself, so some may be refused.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rejections {
    ids: ApplicationIds,
    /// Shown to the sellers.
    reason: Option<Text<500>>,
}

/// What became of one application. Exactly one of `status` and `refusal` is null.
#[derive(Serialize, JsonSchema)]
struct ApplicationOutcome {
    id: ApplicationId,
    status: Option<ApplicationStatus>,
    refusal: Option<ProblemDocument>,
}

async fn approve_many(call: Call<ADMIN>, body: Body<Approvals>) -> Answered<Page<ApplicationOutcome>> {
    decide_all(&call, body.split().1.ids, None).await
}

async fn reject_many(call: Call<ADMIN>, body: Body<Rejections>) -> Answered<Page<ApplicationOutcome>> {
    let (_, Rejections { ids, reason }) = body.split();
    decide_all(&call, ids, Some(Rejection { reason })).await
}

/// Approves the applications, unless it is given a rejection.
async fn decide_all(
    call: &Call<ADMIN>,
    ids: ApplicationIds,
    rejection: Option<Rejection>,
) -> Answered<Page<ApplicationOutcome>> {
    let decisions = ids.0.clone().into_iter().map(|id| decide(call.saga(), id, rejection.as_ref()));
    let decided: Vec<_> = stream::iter(Vec::from_iter(decisions)).buffered(AT_A_TIME).collect().await;
    let (mut all, mut data) = (call.saga(), Vec::new());
    for (id, (saga, outcome)) in ids.0.into_iter().zip(decided) {
        saga.seen().iter().for_each(|position| all.note(*position));
        let status = outcome.as_ref().ok().map(|application| application.status);
        data.push(ApplicationOutcome {
            id,
            status,
            refusal: outcome.as_ref().err().map(ProblemDocument::from),
        });
    }
    Ok(Reply::with_position(&all, Page { data, next_cursor: None }))
}

async fn decide<'a>(
    mut saga: Saga<'a, Engine>,
    application_id: ApplicationId,
    rejection: Option<&Rejection>,
) -> (Saga<'a, Engine>, Result<Application, Refusal>) {
    let outcome = match rejection {
        Some(Rejection { reason }) => {
            saga.send(RejectApplication { application_id, reason: reason.clone().map(String::from) }).await
        }
        None => approvals::approve(&mut saga, application_id).await,
    };
    (saga, outcome)
}
