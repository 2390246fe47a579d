//! Reads the archive for a request or a timer that names something evicted.

use tillroll_events::{SettledId, Timestamp};

use super::{Action, Fetch, Fetched, Owner, Waiter};
use crate::Refusal;

/// The ids that the archive was asked for, and what it had.
pub(super) type Looked<'a> = (&'a [SettledId], &'a Fetched);

impl<T> Owner<T> {
    /// The ids to read from the archive before anything is decided about those named, unless none is left to read.
    pub(super) fn to_fetch(&self, named: &[SettledId], looked: Option<Looked>) -> Option<Vec<SettledId>> {
        let ids = self.shop.archived_among(named);
        ids.iter().any(|id| looked.is_none_or(|(asked, _)| !asked.contains(id))).then_some(ids)
    }

    pub(super) fn take_fetched(
        &mut self,
        fetch: Fetch<T>,
        fetched: Option<Fetched>,
        now: Timestamp,
        actions: &mut Vec<Action<T>>,
    ) {
        // A checkpoint may have been stored, and its rows let go of, while the archive's answer was on its way.
        if !fetch.is_second_try && fetched.as_ref().is_some_and(|read| !self.shop.archive.can_rely_on(read)) {
            return actions.push(Action::Fetch(Box::new(Fetch { is_second_try: true, ..fetch })));
        }
        // An archive that is ahead of this owner was written from its successor's entries.
        let fetched =
            fetched.filter(|read| self.shop.archive.can_rely_on(read) && read.watermark <= self.seq);
        let looked = fetched.as_ref().map(|fetched| (&fetch.ids[..], fetched));
        match fetch.waiter {
            Waiter::Request(_, ticket) if looked.is_none() => {
                let refusal = Refusal::unavailable("The archive of settled orders is down or catching up.");
                actions.push(Action::Answer(ticket, refusal.into()));
            }
            Waiter::Request(request, ticket) => self.take_request(request, ticket, looked, now, actions),
            Waiter::Chore(chore) if looked.is_none() => self.retry(vec![chore], now),
            Waiter::Chore(chore) => self.call_about_evicted_order(chore, looked, actions),
        }
    }
}

impl<T> Action<T> {
    pub(super) fn fetch(ids: Vec<SettledId>, waiter: Waiter<T>) -> Self {
        Self::Fetch(Box::new(Fetch { ids, waiter, is_second_try: false }))
    }
}
