//! Holding stock without an order.

use std::convert::identity;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tillroll_commands::catalogue::{CloseReservation, GetReservation, HoldOutcome, ReserveStock};
use tillroll_events::{ProductId, Reservation, ReservationId, SellerId, Units};

use super::{Routes, routes};
use crate::access::{ADMIN, Roles, SELLER, STOREFRONT, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Body, Created, Lines, NoBody, Path, Quantity, Reply, Seconds};

const RESERVERS: Roles = ADMIN | SELLER | STOREFRONT;

pub fn routes() -> Routes {
    let close_with = |outcome| {
        move |call: Call<RESERVERS>, Path(id): Path<ReservationId>, body: NoBody| async move {
            call.act(body, CloseReservation { id, outcome }, identity).await
        }
    };
    let (confirm, release) = (close_with(HoldOutcome::Confirm), close_with(HoldOutcome::Release));
    routes! {
        POST "/v1/reservations" => reserve, "reserveStock", "Hold all of the lines, or none",
            refuses [unknown_product, product_delisted, out_of_stock, wrong_state];
        GET "/v1/reservations/{reservation_id}" => get, "getReservation", "Read a reservation";
        POST "/v1/reservations/{reservation_id}/confirm" => confirm, "confirmReservation", "Sell the units",
            refuses [wrong_state];
        POST "/v1/reservations/{reservation_id}/release" => release, "releaseReservation", "Free the units",
            refuses [wrong_state];
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewReservation {
    seller_id: SellerId,
    lines: Lines<ReservedLine>,
    /// How long until the units go back on sale by themselves.
    ttl_seconds: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReservedLine {
    product_id: ProductId,
    quantity: Quantity,
}

async fn reserve(call: Call<RESERVERS>, body: Body<NewReservation>) -> Created<Reservation> {
    let (mut saga, NewReservation { seller_id, lines, ttl_seconds }) = call.begin(body);
    call.as_seller(&seller_id)?;
    let lines = lines.map(|line| Units { product_id: line.product_id, quantity: line.quantity.0 });
    let ttl = ttl_seconds.map(|seconds| Duration::from_secs(seconds.0));
    let reservation = saga.send(ReserveStock { seller_id, lines, ttl }).await?;
    Ok(Reply::with_position(&saga, reservation))
}

async fn get(call: Call<{ RESERVERS | SUPPORT }>, Path(id): Path<ReservationId>) -> Answered<Reservation> {
    Ok(Reply::new(call.saga().query(GetReservation { id }).await?))
}
