//! API keys and degrade switches. The control partition owns them, and every node keeps a copy.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tillroll_events::{AccessEvent, ApiKey, ApiKeyId, Digest, Role, Route, SellerId, Switch, Timestamp};

use crate::{Command, Context, Decision, PartitionState, Query, Refusal};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Keys {
    by_id: BTreeMap<ApiKeyId, ApiKey>,
    shed: BTreeSet<Switch>,
    /// Rises with every change, so that a node can tell whether its copy is current.
    version: u64,
}

impl Keys {
    pub(crate) fn apply(&mut self, event: &AccessEvent, at: Timestamp) {
        self.version += 1;
        match event {
            AccessEvent::KeyIssued(key) => drop(self.by_id.insert(key.id, key.clone())),
            AccessEvent::KeyRevoked { key_id } => {
                self.by_id.get_mut(key_id).expect("a revoked key was issued").revoked_at = Some(at);
            }
            AccessEvent::Switched { switch, shed: true } => drop(self.shed.insert(*switch)),
            AccessEvent::Switched { switch, shed: false } => drop(self.shed.remove(switch)),
        }
    }

    fn find(&self, key_id: ApiKeyId) -> Result<&ApiKey, Refusal> {
        self.by_id.get(&key_id).ok_or_else(|| Refusal::not_found("API key", key_id))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IssueKey {
    pub role: Role,
    pub seller_id: Option<SellerId>,
    pub name: Option<String>,
    pub secret_hash: Digest,
}

impl Command for IssueKey {
    const NAME: &str = "IssueKey";

    type Reply = ApiKey;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, _: &PartitionState, context: &mut Context) -> Result<Decision<ApiKey>, Refusal> {
        let Self { role, seller_id, name, secret_hash } = self;
        if (role == Role::Seller) != seller_id.is_some() {
            return Err(Refusal::invalid("seller_id", "a seller's key needs it, and no other key takes it"));
        }
        let key =
            ApiKey { id: context.mint(Route::CONTROL), role, seller_id, name, secret_hash, revoked_at: None };
        Ok(Decision::record(vec![AccessEvent::KeyIssued(key.clone()).into()], key))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RevokeKey {
    pub key_id: ApiKeyId,
    /// Whether the server was started with an admin key of its own, which cannot be revoked.
    pub has_configured_admin: bool,
}

impl Command for RevokeKey {
    const NAME: &str = "RevokeKey";

    type Reply = ApiKey;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<ApiKey>, Refusal> {
        let key_id = self.key_id;
        let key = state.keys.find(key_id)?.clone();
        if key.revoked_at.is_some() {
            return Ok(Decision::answer(key));
        }
        let is_other_admin =
            |other: &ApiKey| other.id != key_id && other.role == Role::Admin && other.revoked_at.is_none();
        if key.role == Role::Admin
            && !self.has_configured_admin
            && !state.keys.by_id.values().any(is_other_admin)
        {
            return Err(Refusal::LastAdminKey);
        }
        let revoked = ApiKey { revoked_at: Some(context.now), ..key };
        Ok(Decision::record(vec![AccessEvent::KeyRevoked { key_id }.into()], revoked))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetSwitch {
    pub switch: Switch,
    pub shed: bool,
}

impl Command for SetSwitch {
    const NAME: &str = "SetSwitch";

    type Reply = ();

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn decide(self, state: &PartitionState, _: &mut Context) -> Result<Decision<()>, Refusal> {
        let Self { switch, shed } = self;
        if state.keys.shed.contains(&switch) == shed {
            return Ok(Decision::answer(()));
        }
        Ok(Decision::record(vec![AccessEvent::Switched { switch, shed }.into()], ()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetKeys {
    /// The version of the caller's copy. If it is current, the reply is `None`.
    pub known_version: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeyList {
    pub version: u64,
    /// All keys, oldest first, revoked ones included.
    pub keys: Vec<ApiKey>,
    /// The degrade switches that are on. They travel with the keys, so that one query refreshes both.
    pub shed: BTreeSet<Switch>,
}

impl Query for GetKeys {
    type Reply = Option<KeyList>;

    fn route(&self) -> Route {
        Route::CONTROL
    }

    fn answer(self, state: &PartitionState, _: &mut Context) -> Result<Self::Reply, Refusal> {
        let Keys { by_id, shed, version } = &state.keys;
        let list =
            || KeyList { version: *version, keys: by_id.values().cloned().collect(), shed: shed.clone() };
        Ok((self.known_version != Some(*version)).then(list))
    }
}
