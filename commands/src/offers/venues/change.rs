//! Changes a venue together with its sellers, in two phases: plan and propose to each seller, then commit.
//!
//! Only the venue's commit decision closes a proposal. A seller whose wait times out asks the venue to reject it. That
//! raises the venue's version, so the plan can never be committed afterwards.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    ApplicationId, ArchiveId, CouponChange, CouponEvent, CouponId, DiscountChange, DiscountEvent, DiscountId,
    Enrolment, Event, Message, ProductSet, ProposalKey, RequestKey, Route, SavedReply, Timestamp, Venue,
    VenueEvent, VenueId, Version,
};

use super::plan;
use crate::core::protocol::AdvisoryLock;
use crate::core::receipts::ScopedKey;
use crate::offers::coupons::{self, CouponEdit, CouponInUse, NewCoupon};
use crate::offers::coverage::{Conflicts, Propose};
use crate::offers::discounts::{self, DiscountEdit, DiscountInUse, NewDiscount};
use crate::{
    Command, Conflict, Context, Decision, Found, PartitionState, Query, Refusal, Saga, Saveable, World,
};

/// A plan goes stale if a timer or a withdrawal changes the venue meanwhile, which is rare.
const MAX_ATTEMPTS: usize = 5;

/// A change that may make the venue's offers cover more of some seller's products, or more time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    Edit(VenueEdit),
    /// The times are the products' slot.
    Enrol {
        products: ProductSet,
        starts_at: Option<Timestamp>,
        ends_at: Option<Timestamp>,
        /// The seller's application that asked for this.
        granting: Option<ApplicationId>,
    },
    AddDiscount(Box<NewDiscount>),
    EditDiscount(DiscountId, Box<DiscountEdit>),
    StartDiscount(DiscountId),
    List(DiscountId, ProductSet),
    AddCoupon(Box<NewCoupon>),
    EditCoupon(CouponId, Box<CouponEdit>),
}

/// An omitted field stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VenueEdit {
    pub name: Option<String>,
    pub starts_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
    pub enrolment: Option<Enrolment>,
}

/// The venue or offer that was changed, as it is afterwards. `Existing` means that nothing changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Outcome {
    Venue(Found<Venue>),
    Discount(Box<Found<DiscountInUse>>),
    Coupon(Box<CouponInUse>),
}

/// An outcome of the wrong kind can only be the first reply under a key that was used for another request.
impl Outcome {
    pub fn into_venue(self) -> Result<Found<Venue>, Refusal> {
        if let Self::Venue(venue) = self { Ok(venue) } else { Err(Refusal::IdempotencyKeyReused) }
    }

    pub(crate) fn into_discount(self) -> Result<Found<DiscountInUse>, Refusal> {
        if let Self::Discount(discount) = self { Ok(*discount) } else { Err(Refusal::IdempotencyKeyReused) }
    }

    pub(crate) fn into_coupon(self) -> Result<CouponInUse, Refusal> {
        if let Self::Coupon(coupon) = self { Ok(*coupon) } else { Err(Refusal::IdempotencyKeyReused) }
    }
}

/// Makes the change if every seller agrees, and none of it otherwise.
pub async fn change(
    saga: &mut Saga<'_, impl World>,
    venue_id: VenueId,
    change: Change,
) -> Result<Outcome, Refusal> {
    let mut lock = saga.lock(AdvisoryLock::Venue(venue_id), MAX_ATTEMPTS).await?;
    loop {
        let outcome = try_change(saga, venue_id, change.clone()).await;
        if lock.finish_attempt(&outcome).await {
            return outcome;
        }
    }
}

/// The products that an enrolment would add or give another slot. No seller is asked.
pub(super) async fn newly_enrolled(
    saga: &mut Saga<'_, impl World>,
    venue_id: VenueId,
    change: Change,
) -> Result<ProductSet, Refusal> {
    let plan =
        saga.query(PlanVenueChange { venue_id, change, key: None, if_version: None, dry_run: true }).await?;
    let enrolled = plan.events.into_iter().find_map(|event| match event {
        Event::Venue(VenueEvent::Enrolled { products, .. }) => Some(products),
        _ => None,
    });
    Ok(enrolled.unwrap_or_default())
}

async fn try_change(
    saga: &mut Saga<'_, impl World>,
    venue_id: VenueId,
    change: Change,
) -> Result<Outcome, Refusal> {
    let (key, if_version, dry_run) = (saga.key(), saga.expected_version(), saga.is_dry_run());
    let plan = saga.query(PlanVenueChange { venue_id, change, key, if_version, dry_run }).await?;
    let VenuePlan { version, events, proposals, own_conflicts, outcome } = plan;
    let keys: Vec<_> = proposals.iter().map(|proposal| proposal.key.clone()).collect();
    let is_binding = proposals.iter().any(|proposal| !proposal.dry_run);

    let answers = saga.send_all(proposals).await;
    let may_block =
        keys.iter().zip(&answers).filter(|(_, answer)| is_binding && !Refusal::is_definite_refusal(answer));
    let may_block: Vec<_> = may_block.map(|(key, _)| key.clone()).collect();
    let commit_decision = match agreement(&own_conflicts, answers) {
        Ok(()) if dry_run => return Ok(outcome),
        Ok(()) => saga.send(CommitVenueChange { venue_id, version, events, keys, outcome }).await,
        Err(refusal) => Err(refusal),
    };
    if commit_decision.is_err() && !may_block.is_empty() {
        // This is harmless if the commit succeeded after all. If it is lost, the sellers time out and send the same.
        let _ = saga.send(RejectProposals { keys: may_block }).await;
    }
    commit_decision
}

/// Merges the sellers' answers into one refusal that names every conflict.
fn agreement(own_conflicts: &[Conflict], answers: Vec<Result<(), Refusal>>) -> Result<(), Refusal> {
    let mut all = Conflicts::default();
    all.merge(own_conflicts);
    for answer in answers {
        match answer {
            Ok(()) => {}
            Err(Refusal::DiscountOverlap { conflicts }) => all.merge(&conflicts),
            Err(refusal) => return Err(refusal.before_commit()),
        }
    }
    all.into_result()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VenuePlan {
    pub(super) version: u64,
    pub(super) events: Vec<Event>,
    pub(super) proposals: Vec<Propose>,
    /// The conflicts among the venue's own discounts. The sellers are still asked, so that the refusal names theirs
    /// too.
    pub(super) own_conflicts: Vec<Conflict>,
    pub(super) outcome: Outcome,
}

/// Works out a change's events and proposals, and writes nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanVenueChange {
    pub(super) venue_id: VenueId,
    pub(super) change: Change,
    pub(super) key: Option<RequestKey>,
    pub(super) if_version: Option<Version>,
    pub(super) dry_run: bool,
}

impl Query for PlanVenueChange {
    type Reply = VenuePlan;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<VenuePlan, Refusal> {
        let restore = |saved: &_| Outcome::restore(saved, state, &[]);
        if let Some(key) = self.key
            && let Some(outcome) = state.receipts.replay(ScopedKey::new(key, ""), restore)?
        {
            let (events, proposals, own_conflicts) = Default::default();
            return Ok(VenuePlan { version: 0, events, proposals, own_conflicts, outcome });
        }
        let aggregate = state.venues.unended(self.venue_id, context)?;
        context.if_version = self.if_version;
        plan::make(state, aggregate, self.change, self.dry_run, context)
    }
}

/// The commit decision: records a plan's events, unless the venue has changed since the plan was made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommitVenueChange {
    pub(super) venue_id: VenueId,
    pub(super) version: u64,
    pub(super) events: Vec<Event>,
    /// The proposals, which have all been accepted.
    pub(super) keys: Vec<ProposalKey>,
    pub(super) outcome: Outcome,
}

impl Command for CommitVenueChange {
    const NAME: &str = "CommitVenueChange";

    type Reply = Outcome;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Outcome>, Refusal> {
        let Self { venue_id, version, mut events, keys, outcome } = self;
        if events.is_empty() {
            return Ok(Decision::answer(outcome));
        }
        if state.venues.find(venue_id, context.scope)?.version != version {
            return Err(Refusal::AttemptAbandoned);
        }
        check_edits_against_usage(state, &events)?;
        let sellers = keys.iter().map(|key| key.seller_id.clone()).collect();
        events.push(VenueEvent::Told { venue_id, sellers }.into());
        events.extend(keys.into_iter().map(|key| Message::DecideProposal { key, adopted: true }.into()));
        let key = discounts::record_key(&events);
        Ok(Decision::record(events, outcome).with_record_key(key))
    }
}

/// Claims and holds do not raise a venue's version, so an edit is checked against them again when it is committed.
fn check_edits_against_usage(state: &PartitionState, events: &[Event]) -> Result<(), Refusal> {
    events.iter().try_for_each(|event| match event {
        Event::Discount(DiscountEvent::Changed { change: DiscountChange::Edited, discount }) => {
            discounts::check_against_usage(state, discount)
        }
        Event::Coupon(CouponEvent::Changed { change: CouponChange::Edited, coupon }) => {
            coupons::check_against_usage(state, coupon)
        }
        _ => Ok(()),
    })
}

/// A failed attempt sends this, and so does a seller whose wait has timed out. If the change was committed after all,
/// the message that says so arrives first, and this one's finds nothing to reject.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RejectProposals {
    /// At least one proposal. All must be of one plan.
    pub(crate) keys: Vec<ProposalKey>,
}

impl Command for RejectProposals {
    const NAME: &str = "RejectProposals";

    type Reply = ();

    fn route(&self) -> Route {
        self.keys.first().map_or(Route::CONTROL, |key| key.venue_id.route())
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Some(&ProposalKey { venue_id, version, .. }) = self.keys.first() else {
            return Ok(Decision::answer(()));
        };
        // A seller's command may reach a deposed owner, which does not know the venue and so must refuse.
        let could_still_commit = state.venues.find(venue_id, context.scope)?.version == version;
        let dropped = could_still_commit.then(|| VenueEvent::PlansDropped { venue_id }.into());
        let rejections =
            self.keys.into_iter().map(|key| Message::DecideProposal { key, adopted: false }.into());
        Ok(Decision::record(dropped.into_iter().chain(rejections).collect(), ()))
    }
}

impl Saveable for Outcome {
    fn save(&self) -> SavedReply {
        match self {
            Self::Venue(venue) => venue.save(),
            Self::Discount(discount) => discount.save(),
            Self::Coupon(coupon) => coupon.save(),
        }
    }

    fn restore(saved: &SavedReply, state: &PartitionState, named: &[ArchiveId]) -> Option<Self> {
        (Found::restore(saved, state, named).map(Self::Venue))
            .or_else(|| Found::restore(saved, state, named).map(Box::new).map(Self::Discount))
            .or_else(|| CouponInUse::restore(saved, state, named).map(Box::new).map(Self::Coupon))
    }
}
