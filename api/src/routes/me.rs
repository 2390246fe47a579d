//! Who the caller is, and what a client must know of the deployment to show times and amounts.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_commands::World;
use tillroll_events::{Actor, BuyerId, Currency, SellerId, Timestamp};
use tillroll_infra::now;

use super::{Routes, routes};
use crate::access::{ANYONE, role_names};
use crate::app::Call;
use crate::http::{Answered, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/me" => me, "getMe", "Read who the caller is, with the zone and the currency";
    }
}

#[derive(Serialize, JsonSchema)]
struct Me {
    #[schemars(extend("enum" = ["admin", "seller", "storefront", "support", "buyer"]))]
    role: String,
    seller_id: Option<SellerId>,
    buyer_id: Option<BuyerId>,
    /// How events name the caller.
    actor: Actor,
    /// The IANA name of the zone for times without an offset.
    zone: String,
    currency: Currency,
    /// How many decimals an amount has in major units.
    minor_digits: u32,
    /// Whether this is `tillroll demo`.
    demo: bool,
    /// The server's clock.
    now: Timestamp,
}

async fn me(call: Call<ANYONE>) -> Answered<Me> {
    let settings = call.engine.settings();
    Ok(Reply::new(Me {
        role: role_names(call.role()),
        seller_id: call.scope().seller().cloned(),
        buyer_id: call.scope().buyer().cloned(),
        actor: call.actor().clone(),
        zone: settings.zone().iana_name().unwrap_or("UTC").into(),
        currency: settings.currency,
        minor_digits: settings.currency.decimals(),
        demo: call.is_demo,
        now: now(),
    }))
}
