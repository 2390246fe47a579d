//! This node's copy of what the control partition holds: the API keys and the degrade switches.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::RwLock;
use tillroll_commands::access::GetKeys;
use tillroll_commands::{Caller, Refusal, Saga, Scope};
use tillroll_events::{Actor, ApiKey, Digest, Role, Switch};
use tillroll_infra::Engine;

use super::{ADMIN, Roles, SELLER, STOREFRONT, SUPPORT};

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// An older copy could still accept a revoked key, so it is not used.
const MAX_AGE: Duration = Duration::from_secs(30);

pub struct ControlCache {
    engine: Engine,
    copy: RwLock<LocalCopy>,
}

#[derive(Default)]
struct LocalCopy {
    version: Option<u64>,
    fetched_at: Option<Instant>,
    unrevoked: HashMap<Digest, (Caller, Roles)>,
    shed: BTreeSet<Switch>,
}

impl ControlCache {
    pub fn new(engine: Engine) -> Self {
        Self { engine, copy: RwLock::default() }
    }

    /// Returns the caller who holds the key with this hash, and their role.
    pub async fn find(&self, hash: Digest) -> Result<Option<(Caller, Roles)>, Refusal> {
        if let Some(holder) = self.find_if_fresh(hash) {
            return Ok(Some(holder));
        }
        // The key may have been issued a moment ago. Boxed, so that this rare step makes no request's future larger.
        Box::pin(self.refresh()).await?;
        Ok(self.find_if_fresh(hash))
    }

    pub fn has_admin(&self) -> bool {
        self.copy.read().unrevoked.values().any(|(_, role)| *role == ADMIN)
    }

    pub fn check_switch_allows(&self, switch: Switch) -> Result<(), Refusal> {
        if self.copy.read().shed.contains(&switch) { Err(Refusal::Degraded { switch }) } else { Ok(()) }
    }

    pub async fn refresh(&self) -> Result<(), Refusal> {
        let (fetched_at, known_version) = (Instant::now(), self.copy.read().version);
        let update = Saga::new(&self.engine, Caller::SYSTEM, None).query(GetKeys { known_version }).await;
        let update = update.map_err(|_| Refusal::unavailable("The API keys cannot be read just now."))?;
        let mut copy = self.copy.write();
        copy.fetched_at = copy.fetched_at.max(Some(fetched_at));
        if let Some(list) = update.filter(|list| Some(list.version) > copy.version) {
            let unrevoked = list.keys.into_iter().filter(|key| key.revoked_at.is_none());
            copy.unrevoked = unrevoked.map(|key| (key.secret_hash, holder_of(key))).collect();
            (copy.shed, copy.version) = (list.shed, Some(list.version));
        }
        Ok(())
    }

    pub async fn refresh_forever(&self) {
        loop {
            // A failure only lets the copy age, which `find_if_fresh` checks.
            let _ = self.refresh().await;
            tokio::time::sleep(REFRESH_INTERVAL).await;
        }
    }

    fn find_if_fresh(&self, hash: Digest) -> Option<(Caller, Roles)> {
        let copy = self.copy.read();
        copy.fetched_at.filter(|fetched_at| fetched_at.elapsed() < MAX_AGE)?;
        copy.unrevoked.get(&hash).cloned()
    }
}

fn holder_of(key: ApiKey) -> (Caller, Roles) {
    let role = match key.role {
        Role::Admin => ADMIN,
        Role::Seller => SELLER,
        Role::Storefront => STOREFRONT,
        Role::Support => SUPPORT,
    };
    (Caller { actor: Actor::Key(key.id), scope: key.seller_id.map_or(Scope::Everyone, Scope::Seller) }, role)
}
