//! Holds without an order, for a marketplace that takes some orders itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tillroll_events::{HoldState, Reservation, ReservationId, Route, SellerId, SettledId, Units};

use super::holds::reserve;
use super::{Settlement, merged, settle};
use crate::{Command, Context, Decision, Refusal, Scope, Shop};

fn find(shop: &Shop, id: ReservationId, scope: &Scope) -> Result<Reservation, Refusal> {
    let found = shop.inventory.reservation(id).filter(|found| !scope.is_other_seller(&found.seller_id));
    found.ok_or_else(|| Refusal::not_found("reservation", id))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReserveStock {
    pub seller_id: SellerId,
    pub lines: Vec<Units>,
    pub ttl: Option<Duration>,
}

impl Command for ReserveStock {
    type Reply = Reservation;

    fn route(&self) -> Route {
        self.seller_id.route()
    }

    fn addressee(&self, _: &Shop) -> &str {
        self.seller_id.as_str()
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Reservation>, Refusal> {
        for line in &self.lines {
            shop.inventory.for_sale(&self.seller_id, &line.product_id)?;
        }
        let id: ReservationId = context.mint(self.route());
        let expires_at = context.now + self.ttl.unwrap_or(context.settings.reservation_ttl);
        let (seller_id, lines) = (self.seller_id, merged(self.lines));
        let reserved = reserve(shop, id.into(), seller_id.clone(), lines.clone(), expires_at)?;
        let reservation = Reservation { id, seller_id, status: HoldState::Reserved, lines, expires_at };
        Ok(Decision::record(vec![reserved], reservation))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetReservation {
    pub id: ReservationId,
}

impl Command for GetReservation {
    type Reply = Reservation;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.id.into()]
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Reservation>, Refusal> {
        find(shop, self.id, context.scope).map(Decision::answer)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SettleReservation {
    pub id: ReservationId,
    pub settlement: Settlement,
}

impl Command for SettleReservation {
    type Reply = Reservation;

    fn route(&self) -> Route {
        self.id.route()
    }

    fn names(&self, _: &Shop) -> Vec<SettledId> {
        vec![self.id.into()]
    }

    fn addressee<'a>(&'a self, shop: &'a Shop) -> &'a str {
        shop.inventory.reservers.get(&self.id).map_or("", SellerId::as_str)
    }

    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Reservation>, Refusal> {
        let Self { id, settlement } = self;
        let old = find(shop, id, context.scope)?;
        let refuse = |state, action| Err(Refusal::wrong_state("reservation", state, action));
        let status = match (settlement, old.status) {
            (Settlement::Confirm, HoldState::Reserved) if context.now >= old.expires_at => {
                return refuse("expired", "confirmed");
            }
            (Settlement::Confirm, HoldState::Released) => return refuse("released", "confirmed"),
            (Settlement::Release, HoldState::Confirmed) => return refuse("confirmed", "released"),
            (Settlement::Confirm, _) => HoldState::Confirmed,
            (Settlement::Release, _) => HoldState::Released,
        };
        let settled = settle(shop, id.into(), old.seller_id.clone(), settlement);
        Ok(Decision::record(settled.into_iter().collect(), Reservation { status, ..old }))
    }
}
