//! The degrade switches, which shed a kind of work on every node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_commands::access::{GetKeys, SetSwitch};
use tillroll_events::Switch;
use tillroll_projections::Page;

use super::{Routes, routes};
use crate::access::{ADMIN, SUPPORT};
use crate::app::Call;
use crate::http::{Answered, Body, Path, Reply};

pub fn routes() -> Routes {
    routes! {
        GET "/v1/switches" => list, "listSwitches", "List the degrade switches";
        PUT "/v1/switches/{name}" => set, "setSwitch", "Shed a kind of work, or serve it again";
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SwitchState")]
struct SwitchView {
    name: Switch,
    shed: bool,
}

async fn list(call: Call<{ ADMIN | SUPPORT }>) -> Answered<Page<SwitchView>> {
    let list = call.saga().query(GetKeys { known_version: None }).await?;
    let shed = list.map(|list| list.shed).unwrap_or_default();
    Ok(Reply::whole_list(
        Switch::ALL.iter().map(|name| SwitchView { name: *name, shed: shed.contains(name) }),
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SwitchChange {
    shed: bool,
}

async fn set(call: Call<ADMIN>, Path(name): Path<Switch>, body: Body<SwitchChange>) -> Answered<SwitchView> {
    let (mut saga, SwitchChange { shed }) = call.begin(body);
    saga.send(SetSwitch { switch: name, shed }).await?;
    call.authenticator.control.refresh().await?;
    Ok(Reply::with_position(&saga, SwitchView { name, shed }))
}
