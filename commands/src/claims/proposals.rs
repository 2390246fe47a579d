//! A seller's answer to a change that a venue would like to make.

use serde::{Deserialize, Serialize};
use tillroll_events::{ClaimEvent, Event, PartChange, ProposalKey, Route};

use super::overlap::venue_conflicts;
use super::part::{Part, View};
use crate::discounts::{check_gifts, check_products};
use crate::{Command, Context, Decision, Refusal, Shop};

/// Checks the change and, unless it is a dry run, blocks what it would claim until the venue's verdict.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Propose {
    pub(crate) key: ProposalKey,
    /// How many changes the venue has sent this seller. The check means nothing until they have all come.
    pub(crate) told: u64,
    pub(crate) changes: Vec<PartChange>,
    pub(crate) dry_run: bool,
}

impl Command for Propose {
    type Reply = ();

    fn route(&self) -> Route {
        self.key.seller_id.route()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { key, told, changes, dry_run } = self;
        if shop.claims.is_pending(&key) {
            return Ok(Decision::answer(()));
        }
        let (store, no_part) = (shop.claims.store(&key.seller_id), Part::default());
        let (part, heard) =
            store.venues.get(&key.venue_id).map_or((&no_part, 0), |known| (&known.part, known.heard));
        if heard != told {
            return Err(Refusal::AttemptAbandoned);
        }
        for change in &changes {
            match change {
                PartChange::Enrol { products, .. } | PartChange::List { products, .. } => {
                    check_products(shop, &key.seller_id, products)?;
                }
                PartChange::Gifts { products, .. } => {
                    check_gifts(shop, &key.seller_id, products, context.settings)?
                }
                _ => {}
            }
        }

        let overlay = part.proposed(&changes);
        let proposed = View::new(part, Some(&overlay));
        venue_conflicts(shop, &key, &changes, proposed, context.now).into_result()?;
        Ok(Decision::record(
            if dry_run { vec![] } else { vec![ClaimEvent::Proposed { key, changes }.into()] },
            (),
        ))
    }
}

/// A proposal that arrives after its rejection is asked about when it is overdue, and rejected again.
pub(crate) fn settle_proposal(shop: &Shop, key: ProposalKey, adopted: bool) -> Option<Event> {
    let is_pending = shop.claims.is_pending(&key);
    assert!(is_pending || !adopted, "{key:?} was adopted, so its seller had agreed to it");
    is_pending.then(|| ClaimEvent::Settled { key, adopted }.into())
}
