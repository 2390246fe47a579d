//! Editing an offer's limits.

use serde::{Deserialize, Serialize};
use tillroll_events::{Limits, Money, OfferId};

use super::Usage;
use crate::{Patch, Refusal};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct LimitsEdit {
    pub budget: Patch<Money>,
    pub total: Patch<u64>,
    pub per_buyer: Patch<u64>,
}

impl LimitsEdit {
    pub(crate) fn applied_to(self, old: Limits) -> Limits {
        Limits {
            budget: self.budget.applied_to(old.budget),
            total: self.total.applied_to(old.total),
            per_buyer: self.per_buyer.applied_to(old.per_buyer),
        }
    }
}

/// The new limit, if it is lower than the old one or there was none.
fn tightened<T: Ord + Copy>(old: Option<T>, new: Option<T>) -> Option<T> {
    new.filter(|new| old.is_none_or(|old| *new < old))
}

/// Whether no limit is added, lowered or removed.
pub(crate) fn only_raises(old: Limits, new: Limits) -> bool {
    fn is_kept<T: Ord>(old: Option<T>, new: Option<T>) -> bool {
        old.is_some() == new.is_some() && old <= new
    }
    is_kept(old.budget, new.budget) && is_kept(old.total, new.total) && is_kept(old.per_buyer, new.per_buyer)
}

impl Usage {
    /// Refuses a limit that is set below what has been used. `fields` are the request's names for the budget, the total
    /// and each buyer's limit.
    pub(crate) fn check_limits(
        &self,
        offer_id: OfferId,
        old: Limits,
        new: Limits,
        fields: [&str; 3],
    ) -> Result<(), Refusal> {
        fn check<T: Ord + ToString>(
            limit: Option<T>,
            used: impl FnOnce() -> T,
            field: &str,
        ) -> Result<(), Refusal> {
            match limit.map(|limit| (limit, used())) {
                Some((limit, used)) if limit < used => Err(Refusal::invalid(
                    field,
                    format!("cannot be below the {} already used", used.to_string()),
                )),
                _ => Ok(()),
            }
        }
        let (tally, buyers) = (self.tally(offer_id), self.buyer_tallies.get(&offer_id));
        let most_by_one =
            || buyers.iter().flat_map(|buyers| buyers.values()).map(|own| own.issued).max().unwrap_or(0);
        check(tightened(old.budget, new.budget), || tally.spent, fields[0])?;
        check(tightened(old.total, new.total), || tally.issued, fields[1])?;
        check(tightened(old.per_buyer, new.per_buyer), most_by_one, fields[2])
    }
}
