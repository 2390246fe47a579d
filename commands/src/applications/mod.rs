//! Applications: what a seller has asked for and only an admin may grant. The noun that an application is about submits
//! it, and `approvals` grants it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Application, ApplicationId, ApplicationStatus, ArchiveId, Digest, Enrolment, Event, ProductId, Route,
    SavedReply, SellerId, Timestamp, Wanted,
};

use crate::core::receipts::md5;
use crate::{Command, Context, Decision, Found, PartitionState, Query, Refusal, Saveable, Scope};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Applications {
    by_id: HashMap<ApplicationId, Application>,
    pending_by_subject: HashMap<Digest, ApplicationId>,
}

/// What an application is about. A seller has at most one pending application about the same thing.
fn subject(seller_id: &SellerId, wanted: &Wanted) -> Digest {
    let about = match wanted {
        Wanted::Enrolment { .. } => serde_json::to_string(wanted).expect("an enrolment has only string keys"),
        Wanted::FlashItem { sale_id, product_id, .. } => format!("{sale_id} {product_id}"),
        Wanted::FlashItemEdit { item_id, .. } => item_id.to_string(),
        Wanted::Classification { product_id, .. } => return classification_subject(seller_id, product_id),
    };
    md5(&[seller_id.as_str().as_bytes(), b"\0", about.as_bytes()])
}

fn classification_subject(seller_id: &SellerId, product_id: &ProductId) -> Digest {
    md5(&[seller_id.as_str().as_bytes(), b"\0product ", product_id.as_str().as_bytes()])
}

impl Applications {
    pub(crate) fn find(&self, application_id: ApplicationId, scope: &Scope) -> Result<&Application, Refusal> {
        let visible =
            self.by_id.get(&application_id).filter(|found| !scope.is_other_seller(&found.seller_id));
        visible.ok_or_else(|| Refusal::not_found("application", application_id))
    }

    /// An application that can still be `action`, such as "approved".
    pub(crate) fn pending(
        &self,
        application_id: ApplicationId,
        action: &str,
    ) -> Result<&Application, Refusal> {
        match self.find(application_id, &Scope::Everyone)? {
            application if application.status == ApplicationStatus::Pending => Ok(application),
            decided => Err(Refusal::wrong_state("application", decided.status, action)),
        }
    }

    pub(crate) fn pending_classification(
        &self,
        seller_id: &SellerId,
        product_id: &ProductId,
    ) -> Option<&Application> {
        self.pending_about(classification_subject(seller_id, product_id))
    }

    fn pending_about(&self, subject: Digest) -> Option<&Application> {
        self.pending_by_subject.get(&subject).map(|application_id| &self.by_id[application_id])
    }

    /// Submits an application in place of the seller's pending one about the same thing, unless the two are equal.
    pub(crate) fn submit(
        &self,
        seller_id: SellerId,
        wanted: Wanted,
        context: &mut Context,
    ) -> (Vec<Event>, Found<Application>) {
        let earlier = self.pending_about(subject(&seller_id, &wanted));
        if let Some(same) = earlier.filter(|earlier| earlier.wanted == wanted) {
            return (Vec::new(), Found::Existing(same.clone()));
        }
        let (id, status) = (context.mint(seller_id.route()), ApplicationStatus::Pending);
        let application =
            Application { id, seller_id, wanted, status, decided_at: None, reason: None, item_id: None };
        let superseded = earlier.map(|earlier| decided(earlier, ApplicationStatus::Superseded, context.now));
        (superseded.iter().chain([&application]).map(logged).collect(), Found::New(application))
    }

    pub(crate) fn apply(&mut self, application: &Application) {
        let subject = subject(&application.seller_id, &application.wanted);
        if application.status == ApplicationStatus::Pending {
            self.pending_by_subject.insert(subject, application.id);
        } else {
            self.pending_by_subject.remove(&subject);
        }
        self.by_id.insert(application.id, application.clone());
    }
}

/// Whether the caller must apply for what an admin could simply do.
pub(crate) fn must_apply(scope: &Scope, enrolment: Enrolment) -> bool {
    scope.seller().is_some() && enrolment == Enrolment::Approval
}

pub(crate) fn decided(application: &Application, status: ApplicationStatus, now: Timestamp) -> Application {
    Application { status, decided_at: Some(now), ..application.clone() }
}

pub(crate) fn logged(application: &Application) -> Event {
    Event::Application(Box::new(application.clone()))
}

/// The reply to a request that may need an admin's approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OrApplied<T> {
    Done(T),
    /// Nothing has changed yet. `Existing` means that the seller had already applied for just this.
    Applied(Box<Found<Application>>),
}

impl<T> OrApplied<T> {
    pub fn done(self) -> Option<T> {
        if let Self::Done(done) = self { Some(done) } else { None }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> OrApplied<U> {
        match self {
            Self::Done(done) => OrApplied::Done(change(done)),
            Self::Applied(application) => OrApplied::Applied(application),
        }
    }

    pub(crate) fn apply_for(
        state: &PartitionState,
        seller_id: SellerId,
        wanted: Wanted,
        context: &mut Context,
    ) -> Decision<Self> {
        let (events, application) = state.applications.submit(seller_id, wanted, context);
        Decision::record(events, Self::Applied(Box::new(application)))
    }
}

impl<T: Saveable> Saveable for OrApplied<T> {
    fn save(&self) -> SavedReply {
        match self {
            Self::Done(done) => done.save(),
            Self::Applied(application) => application.save(),
        }
    }

    fn restore(saved: &SavedReply, state: &PartitionState, named: &[ArchiveId]) -> Option<Self> {
        let applied = || Found::restore(saved, state, named).map(Box::new).map(Self::Applied);
        T::restore(saved, state, named).map(Self::Done).or_else(applied)
    }
}

/// Only a submission is saved, so a retry shows the application as pending.
impl Saveable for Application {
    fn save(&self) -> SavedReply {
        SavedReply::Application(self.id)
    }

    fn restore(saved: &SavedReply, state: &PartitionState, _: &[ArchiveId]) -> Option<Self> {
        let SavedReply::Application(application_id) = saved else { return None };
        let current = state.applications.by_id.get(application_id)?.clone();
        Some(Self {
            status: ApplicationStatus::Pending,
            decided_at: None,
            reason: None,
            item_id: None,
            ..current
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetApplication {
    pub application_id: ApplicationId,
}

impl Query for GetApplication {
    type Reply = Application;

    fn route(&self) -> Route {
        self.application_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Application, Refusal> {
        state.applications.find(self.application_id, context.scope).cloned()
    }
}

/// Rejecting an application again changes nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RejectApplication {
    pub application_id: ApplicationId,
    pub reason: Option<String>,
}

impl Command for RejectApplication {
    const NAME: &str = "RejectApplication";

    type Reply = Application;

    fn route(&self) -> Route {
        self.application_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Application>, Refusal> {
        context.scope.check_manages(None)?;
        let current = state.applications.find(self.application_id, context.scope)?;
        if current.status == ApplicationStatus::Rejected {
            return Ok(Decision::answer(current.clone()));
        }
        let pending = state.applications.pending(self.application_id, "rejected")?;
        // The venue may already have committed an approval, of which this partition has yet to hear.
        if state.coverage.is_approving(pending) {
            return Err(Refusal::AttemptAbandoned);
        }
        let rejected =
            Application { reason: self.reason, ..decided(pending, ApplicationStatus::Rejected, context.now) };
        Ok(Decision::record(vec![logged(&rejected)], rejected))
    }
}
