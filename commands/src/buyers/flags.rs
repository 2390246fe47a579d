//! Strikes and flags. Only the buyer's partition counts strikes and sets the flag. It then copies the flag to the
//! other partitions, so that a flash purchase never has to ask it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tillroll_events::{BuyerChange, BuyerId, Event, Message, OrderId, Route, Timestamp};

use super::{Buyer, Buyers, changed};
use crate::core::time::FAR_AHEAD;
use crate::core::timer::{NoCall, Timer, TimerQueue, Work};
use crate::{Command, Context, Decision, PartitionState, Refusal};

/// The highest value of `--strikes-to-flag`. A strike is an expired order or a cancelled flash order.
pub const MAX_STRIKES: usize = 100;

impl Buyer {
    pub(super) fn set_flag(
        &mut self,
        buyer_id: &BuyerId,
        until: Option<Timestamp>,
        timers: &mut TimerQueue<FlagTimer>,
    ) {
        self.flagged_until = until;
        self.strikes.clear();
        self.set_flag_timer(buyer_id, timers);
    }

    pub(super) fn set_flag_timer(&self, buyer_id: &BuyerId, timers: &mut TimerQueue<FlagTimer>) {
        timers.set(Timestamp::MIN, FlagTimer(buyer_id.clone()), self.flagged_until != self.copied_until);
    }
}

impl Buyers {
    /// The flag that is in force, as the buyer's own partition knows it.
    pub(super) fn flagged_until(&self, buyer_id: &BuyerId, now: Timestamp) -> Option<Timestamp> {
        self.0.get(buyer_id)?.flagged_until.filter(|until| now < *until)
    }

    /// Works in any partition.
    pub(crate) fn check_unflagged(&self, buyer_id: &BuyerId, now: Timestamp) -> Result<(), Refusal> {
        let flag = self.0.get(buyer_id).and_then(|buyer| buyer.flagged_until.max(buyer.copied_until));
        flag.filter(|until| now < *until).map_or(Ok(()), |until| Err(Refusal::BuyerFlagged { until }))
    }

    /// The event that flags the buyer, if one more strike at this time reaches the limit.
    pub(crate) fn flag_for_strike(
        &self,
        buyer_id: &BuyerId,
        at: Timestamp,
        context: &Context,
    ) -> Option<Event> {
        let (now, rules) = (context.now, &context.settings.rules);
        let earlier = self.0.get(buyer_id).into_iter().flat_map(|buyer| &buyer.strikes);
        let strikes = earlier.chain([&at]).filter(|at| now.since(**at) < rules.strike_window).count();
        let flag = BuyerChange::Flagged { until: now + rules.flag_ttl };
        (strikes >= rules.strikes_to_flag).then(|| changed(buyer_id, flag))
    }

    pub(crate) fn strike(&mut self, buyer_id: &BuyerId, at: Timestamp) {
        let strikes = &mut self.0.entry(buyer_id.clone()).or_default().strikes;
        strikes.push_front(at);
        strikes.truncate(MAX_STRIKES);
    }

    pub(crate) fn note_flag_sent(
        &mut self,
        buyer_id: &BuyerId,
        until: Option<Timestamp>,
        timers: &mut TimerQueue<FlagTimer>,
    ) {
        let buyer = self.0.entry(buyer_id.clone()).or_default();
        buyer.copied_until = until;
        buyer.set_flag_timer(buyer_id, timers);
    }

    pub(crate) fn date_strikes_no_later_than(&mut self, latest: Timestamp) {
        self.0.values_mut().flat_map(|buyer| &mut buyer.strikes).for_each(|at| *at = latest.min(*at));
    }

    /// Clears the flags that only a clock that was ahead can have set, in the order of their buyers' ids.
    pub(crate) fn misdated_flags_cleared(&self, context: &Context) -> impl Iterator<Item = Event> + use<'_> {
        let latest = context.now + context.settings.rules.flag_ttl + FAR_AHEAD;
        let misdated = self.0.iter().filter(|(_, buyer)| buyer.flagged_until > Some(latest));
        let buyer_ids: BTreeSet<_> = misdated.map(|(buyer_id, _)| buyer_id).collect();
        buyer_ids.into_iter().map(|buyer_id| changed(buyer_id, BuyerChange::FlagCleared))
    }
}

/// Handles a flash order's message that it was left unpaid.
pub(crate) fn receive_strike(
    state: &PartitionState,
    buyer_id: &BuyerId,
    order_id: OrderId,
    at: Timestamp,
    context: &Context,
) -> Vec<Event> {
    let at = at.min(context.now);
    let mut events = vec![changed(buyer_id, BuyerChange::Struck { order_id, at })];
    events.extend(state.buyers.flag_for_strike(buyer_id, at, context));
    events
}

fn copies(state: &PartitionState, buyer_id: &BuyerId, until: Option<Timestamp>) -> Vec<Event> {
    let partitions = state.outbox.partitions();
    let others = (0..partitions).filter(|partition| *partition != buyer_id.route().partition(partitions));
    others
        .map(|partition| Message::CopyFlag { partition, buyer_id: buyer_id.clone(), until }.into())
        .collect()
}

/// Due at once, for as long as the other partitions have not been told the buyer's flag. That includes the flags that
/// format 1 set.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FlagTimer(BuyerId);

impl Timer for FlagTimer {
    type Call = NoCall;

    fn work(&self, _: &PartitionState) -> Option<Work<NoCall>> {
        Some(Work::command(AnnounceFlag { buyer_id: self.0.clone() }))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnnounceFlag {
    buyer_id: BuyerId,
}

impl Command for AnnounceFlag {
    const NAME: &str = "AnnounceFlag";

    type Reply = ();

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn decide(self, state: &PartitionState, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let until = state.buyers.0.get(&self.buyer_id).and_then(|buyer| buyer.flagged_until);
        Ok(Decision::record(copies(state, &self.buyer_id, until), ()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClearFlag {
    pub buyer_id: BuyerId,
}

impl Command for ClearFlag {
    const NAME: &str = "ClearFlag";

    type Reply = ();

    fn route(&self) -> Route {
        self.buyer_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<()>, Refusal> {
        if state.buyers.flagged_until(&self.buyer_id, context.now).is_none() {
            return Ok(Decision::answer(()));
        }
        // The copies are sent here, and not by the timer, so that the answer waits for them.
        let mut events = vec![changed(&self.buyer_id, BuyerChange::FlagCleared)];
        events.extend(copies(state, &self.buyer_id, None));
        Ok(Decision::record(events, ()))
    }
}
