//! Keeps a partition's memory as small as its open work.
//!
//! A logged [`Horizon`] evicts what is settled and old. Whoever makes the next checkpoint writes it to
//! the archive, and until then it stays at hand. A command that names something evicted borrows it, and
//! if it changes it, logs it again, so that replay never needs the archive.

mod checkpoint;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::log::Entry;
use tillroll_events::{Event, Horizon, Partition, Route, Settled, SettledId, Timestamp, WebhookEvent};

pub use self::checkpoint::UnreadableCheckpoint;
use crate::{Command, Context, Decision, Refusal, Settings, Shop};

/// Short steps keep each eviction too brief for a buyer to notice.
const LONGEST_STEP: Duration = Duration::from_mins(1);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Archive {
    horizon: Timestamp,
    /// The first and last entries that the horizon has yet to pass.
    busy: Option<(Timestamp, Timestamp)>,
    /// The latest entry that evicted something which is now in the archive alone.
    last_eviction: u64,
    /// Evicted, each by which entry, and not yet known to be archived.
    #[serde(skip)]
    leaving: BTreeMap<SettledId, (u64, Settled)>,
}

/// What the archive had of the ids that it was asked for.
#[derive(Debug, Clone)]
pub struct Fetched {
    /// It holds whatever the entries up to this one evicted.
    pub watermark: u64,
    pub records: Vec<Settled>,
}

impl Archive {
    pub(crate) fn is_behind_horizon(&self, born: Timestamp) -> bool {
        born < self.horizon
    }

    pub(crate) fn has_evicted(&self) -> bool {
        self.last_eviction > 0 || !self.leaving.is_empty()
    }

    pub(crate) fn note_work(&mut self, entry: &Entry) {
        if !matches!(entry.events.first(), Some(Event::Horizon(_))) {
            let (first, last) = self.busy.unwrap_or((entry.at, entry.at));
            self.busy = Some((first.min(entry.at), last.max(entry.at)));
        }
    }

    /// Where the horizon should move now, if anywhere. It stands still while it has nothing to pass.
    pub(crate) fn next_horizon(&self, now: Timestamp, settings: &Settings) -> Option<Horizon> {
        let (first, _) = self.busy?;
        let born_before = now - settings.archive_after;
        let step = LONGEST_STEP.min(settings.archive_after / 4);
        (born_before > self.horizon.max(first) + step)
            .then(|| Horizon { born_before, strikes_before: now - settings.strike_window })
    }

    /// A row, or the lack of one, means nothing in an archive that has missed an eviction.
    pub(crate) fn can_rely_on(&self, fetched: &Fetched) -> bool {
        fetched.watermark >= self.last_eviction
    }
}

impl Shop {
    pub(crate) fn raise_horizon(&mut self, horizon: Horizon, entry: &Entry) {
        let born_before = horizon.born_before;
        self.archive.horizon = born_before;
        self.archive.busy.take_if(|(_, last)| *last < born_before);

        let evicted = (self.orders.evict(born_before).into_iter())
            .chain(self.inventory.evict(born_before))
            .chain(self.webhooks.evict(born_before));
        self.archive.leaving.extend(evicted.map(|settled| (settled.id(), (entry.seq, settled))));

        self.agenda.forget_calls(entry.at, |order_id| self.orders.get(order_id).is_none());
        self.barred.retain(|order_id| order_id.born() >= born_before);
        self.usage.forget(born_before);
        self.receipts.forget(entry.at);
        self.flash.forget_buyers(entry.at);
        self.buyers.forget(horizon.strikes_before, entry.at);
    }

    /// Those of the ids that only the archive can tell of.
    pub(crate) fn archived_among(&self, ids: &[SettledId]) -> Vec<SettledId> {
        let may_be_there = |id: &SettledId| self.is_away(*id) && !self.archive.leaving.contains_key(id);
        ids.iter().copied().filter(|id| self.archive.last_eviction > 0 && may_be_there(id)).collect()
    }

    /// Puts back whatever of these was evicted, for as long as one command takes.
    pub(crate) fn borrow(&mut self, ids: &[SettledId], archived: &[Settled]) -> Vec<Settled> {
        let mut borrowed = Vec::new();
        for id in ids {
            let leaving = self.archive.leaving.get(id).map(|(_, settled)| settled);
            if self.is_away(*id)
                && let Some(settled) = leaving.or(archived.iter().find(|each| each.id() == *id)).cloned()
            {
                self.recall(&settled);
                borrowed.push(settled);
            }
        }
        borrowed
    }

    pub(crate) fn give_back(&mut self, borrowed: &Settled) {
        match borrowed {
            Settled::Order(order) => self.orders.remove(order.id),
            Settled::Reservation(reservation) => self.inventory.remove(reservation),
            Settled::Delivery { delivery, .. } => self.webhooks.remove(delivery.id),
        }
    }

    pub(crate) fn recall(&mut self, settled: &Settled) {
        match settled {
            Settled::Order(order) => self.orders.recall(order),
            Settled::Reservation(reservation) => self.inventory.recall(reservation),
            Settled::Delivery { delivery, body } => self.webhooks.recall(delivery, body),
        }
    }

    fn is_away(&self, id: SettledId) -> bool {
        self.archive.is_behind_horizon(id.born())
            && match id {
                SettledId::Order(id) => self.orders.get(id).is_none(),
                SettledId::Reservation(id) => !self.inventory.has_reservation(id),
                SettledId::Delivery(id) => !self.webhooks.has_delivery(id),
            }
    }

    /// Takes out what the entries up to `watermark` evicted, which from now on is the archive's to keep.
    pub fn take_evicted(&mut self, watermark: u64) -> Vec<Settled> {
        let Archive { leaving, last_eviction, .. } = &mut self.archive;
        let leave = |(_, (seq, settled))| {
            *last_eviction = u64::max(*last_eviction, seq);
            settled
        };
        leaving.extract_if(.., |_, (seq, _)| *seq <= watermark).map(leave).collect()
    }

    /// How many records [`Shop::take_evicted`] could give.
    pub fn evicted(&self) -> usize {
        self.archive.leaving.len()
    }
}

/// Whether applying the event needs that record to be in memory.
pub(crate) fn changes(event: &Event, id: SettledId) -> bool {
    match event {
        Event::Order(event) => id == event.order_id.into(),
        Event::Webhook(WebhookEvent::Updated(delivery)) => id == delivery.id.into(),
        _ => false,
    }
}

/// An owner's command to itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaiseHorizon {
    pub(crate) partition: Partition,
}

impl Command for RaiseHorizon {
    type Reply = ();

    fn route(&self) -> Route {
        Route(self.partition)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<()>, Refusal> {
        let horizon = shop.archive.next_horizon(context.now, context.settings);
        Ok(Decision::record(horizon.map(Event::Horizon).into_iter().collect(), ()))
    }
}
