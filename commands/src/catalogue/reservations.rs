//! Holds without an order, for a marketplace that takes some orders itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{ArchiveId, HoldState, Reservation, ReservationId, Route, SavedReply, SellerId, Units};

use super::holds::reserve;
use super::{HoldOutcome, close_hold, merged};
use crate::{Command, Context, Decision, PartitionState, Query, Refusal, Saveable, Scope};

fn find(state: &PartitionState, id: ReservationId, scope: &Scope) -> Result<Reservation, Refusal> {
    let found = state.inventory.reservation(id).filter(|found| !scope.is_other_seller(&found.seller_id));
    found.ok_or_else(|| Refusal::not_found("reservation", id))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReserveStock {
    pub seller_id: SellerId,
    pub lines: Vec<Units>,
    pub ttl: Option<Duration>,
}

impl Command for ReserveStock {
    const NAME: &str = "ReserveStock";

    type Reply = Reservation;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn key_scope(&self, _: &PartitionState) -> &str {
        self.seller_id.as_str()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Reservation>, Refusal> {
        for line in &self.lines {
            state.inventory.for_sale(&self.seller_id, &line.product_id)?;
        }
        let id: ReservationId = context.mint(self.route());
        let expires_at = context.now + self.ttl.unwrap_or(context.settings.rules.reservation_ttl);
        let (seller_id, lines) = (self.seller_id, merged(self.lines));
        let reserved = reserve(state, id.into(), seller_id.clone(), lines.clone(), expires_at)?;
        let reservation = Reservation { id, seller_id, status: HoldState::Reserved, lines, expires_at };
        Ok(Decision::record(vec![reserved], reservation))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetReservation {
    pub id: ReservationId,
}

impl Query for GetReservation {
    type Reply = Reservation;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.id.into()]
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Reservation, Refusal> {
        find(state, self.id, context.scope)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CloseReservation {
    pub id: ReservationId,
    pub outcome: HoldOutcome,
}

impl Command for CloseReservation {
    const NAME: &str = "SettleReservation";

    type Reply = Reservation;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn archive_ids(&self, _: &PartitionState) -> Vec<ArchiveId> {
        vec![self.id.into()]
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.inventory.reservers.get(&self.id).map_or("", SellerId::as_str)
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Reservation>, Refusal> {
        let Self { id, outcome } = self;
        let old = find(state, id, context.scope)?;
        let refuse = |state, action| Err(Refusal::wrong_state("reservation", state, action));
        let status = match (outcome, old.status) {
            (HoldOutcome::Confirm, HoldState::Reserved) if context.now >= old.expires_at => {
                return refuse("expired", "confirmed");
            }
            (HoldOutcome::Confirm, HoldState::Released) => return refuse("released", "confirmed"),
            (HoldOutcome::Release, HoldState::Confirmed) => return refuse("confirmed", "released"),
            (HoldOutcome::Confirm, _) => HoldState::Confirmed,
            (HoldOutcome::Release, _) => HoldState::Released,
        };
        let closed = close_hold(state, id.into(), old.seller_id.clone(), outcome);
        Ok(Decision::record(closed.into_iter().collect(), Reservation { status, ..old }))
    }
}

impl Saveable for Reservation {
    fn save(&self) -> SavedReply {
        SavedReply::Reservation { id: self.id, status: self.status }
    }

    fn restore(saved: &SavedReply, state: &PartitionState, _: &[ArchiveId]) -> Option<Self> {
        let SavedReply::Reservation { id, status } = *saved else { return None };
        Some(Self { status, ..state.inventory.reservation(id)? })
    }
}
