//! A seller's side of a venue's change: check the proposal, and hold it until the venue commits or rejects it.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    ApplicationStatus, Event, PartChange, ProposalKey, Route, SellerId, Timestamp, VenueId, VenuePartEvent,
};

use super::overlap::venue_conflicts;
use super::part::{PartView, VenuePart};
use crate::applications::{decided, logged};
use crate::core::time::COMMIT_TIMEOUT;
use crate::core::timer::{FutureTimer, Timer, Work};
use crate::offers::discounts::{check_gifts, check_products};
use crate::offers::venues::RejectProposals;
use crate::{Caller, Command, Context, Decision, PartitionState, Refusal, Saga, World};

/// Checks a venue's change. Unless it is a dry run, it also blocks what the change would cover until the venue decides.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Propose {
    pub(crate) key: ProposalKey,
    /// How many changes the venue has sent this seller before. The check is valid only once they have all arrived.
    pub(crate) changes_sent: u64,
    pub(crate) changes: Vec<PartChange>,
    pub(crate) dry_run: bool,
}

impl Command for Propose {
    const NAME: &str = "Propose";

    type Reply = ();

    fn route(&self) -> Route {
        self.key.seller_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { key, changes_sent, changes, dry_run } = self;
        if state.coverage.is_pending(&key) {
            return Ok(Decision::answer(()));
        }
        let (store, no_part) = (state.coverage.of_seller(&key.seller_id), VenuePart::default());
        let (part, changes_received) = store
            .venues
            .get(&key.venue_id)
            .map_or((&no_part, 0), |known| (&known.part, known.changes_received));
        if changes_received != changes_sent {
            return Err(Refusal::AttemptAbandoned);
        }
        for change in &changes {
            match change {
                PartChange::Enrol { products, .. } | PartChange::List { products, .. } => {
                    check_products(state, &key.seller_id, products)?;
                }
                PartChange::Gifts { products, .. } => {
                    check_gifts(state, &key.seller_id, products, context.settings)?
                }
                PartChange::Approve(application_id) => {
                    _ = state.applications.pending(*application_id, "approved")?
                }
                _ => {}
            }
        }

        let overlay = part.proposed(&changes);
        let proposed = PartView::new(part, Some(&overlay));
        venue_conflicts(state, &key, &changes, proposed, context.now).into_result()?;
        Ok(Decision::record(
            if dry_run { vec![] } else { vec![VenuePartEvent::Proposed { key, changes }.into()] },
            (),
        ))
    }
}

/// Handles the venue's decision. A proposal that arrives after its rejection times out later, and is rejected again.
pub(crate) fn close_proposal(
    state: &PartitionState,
    key: ProposalKey,
    adopted: bool,
    now: Timestamp,
) -> Vec<Event> {
    let Some(proposal) = state.coverage.proposal(&key) else {
        assert!(!adopted, "{key:?} was adopted, so its seller had agreed to it");
        return Vec::new();
    };
    let granted = proposal.changes.iter().filter_map(|change| match change {
        PartChange::Approve(application_id) if adopted => {
            state.applications.pending(*application_id, "approved").ok()
        }
        _ => None,
    });
    let approvals =
        granted.map(|application| logged(&decided(application, ApplicationStatus::Approved, now)));
    [VenuePartEvent::Decided { key, adopted }.into()].into_iter().chain(approvals).collect()
}

/// Handles a venue's message that it has given up some products or time.
pub(crate) fn narrow_part(venue_id: VenueId, seller_id: SellerId, changes: Vec<PartChange>) -> Event {
    VenuePartEvent::Narrowed { venue_id, seller_id, changes }.into()
}

/// Asks the venue about a proposal whose commit decision is overdue.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ProposalTimer(pub(super) Box<ProposalKey>);

impl Timer for ProposalTimer {
    type Call = Self;

    fn work(&self, state: &PartitionState) -> Option<Work<Self>> {
        state.coverage.is_pending(&self.0).then(|| Work::Call(self.clone()))
    }

    fn due_after_clock_repair(&self, timer: FutureTimer, _: &PartitionState) -> Option<Timestamp> {
        timer.redate_call(COMMIT_TIMEOUT)
    }
}

impl ProposalTimer {
    pub(crate) async fn make(self, world: &impl World) {
        let _ = Saga::new(world, Caller::SYSTEM, None).send(RejectProposals { keys: vec![*self.0] }).await;
    }
}
