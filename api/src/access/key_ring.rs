//! This node's copy of the API keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use tillroll_commands::access::GetKeys;
use tillroll_commands::{Caller, Refusal, Saga};
use tillroll_events::{ApiKey, Digest, Role};
use tillroll_infra::Engine;

const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// A copy older than this could keep a revoked key alive, so it is not used.
const TRUSTED_FOR: Duration = Duration::from_secs(30);

pub struct KeyRing {
    engine: Engine,
    copy: RwLock<Copy>,
}

#[derive(Default)]
struct Copy {
    version: Option<u64>,
    asked_at: Option<Instant>,
    unrevoked: HashMap<Digest, Arc<ApiKey>>,
}

impl KeyRing {
    pub fn new(engine: Engine) -> Self {
        Self { engine, copy: RwLock::default() }
    }

    pub async fn find(&self, hash: Digest) -> Result<Option<Arc<ApiKey>>, Refusal> {
        if let Some(key) = self.trusted(hash) {
            return Ok(Some(key));
        }
        // It may have been issued a moment ago.
        self.refresh().await?;
        Ok(self.trusted(hash))
    }

    pub fn has_admin(&self) -> bool {
        self.copy.read().unrevoked.values().any(|key| key.role == Role::Admin)
    }

    pub async fn refresh(&self) -> Result<(), Refusal> {
        let (asked_at, known_version) = (Instant::now(), self.copy.read().version);
        let news = Saga::new(&self.engine, Caller::SYSTEM, None).ask(GetKeys { known_version }).await;
        let news = news.map_err(|_| Refusal::unavailable("The API keys cannot be read just now."))?;
        let mut copy = self.copy.write();
        copy.asked_at = copy.asked_at.max(Some(asked_at));
        if let Some(list) = news.filter(|list| Some(list.version) > copy.version) {
            let unrevoked = list.keys.into_iter().filter(|key| key.revoked_at.is_none());
            copy.unrevoked = unrevoked.map(|key| (key.secret_hash, Arc::new(key))).collect();
            copy.version = Some(list.version);
        }
        Ok(())
    }

    /// Never returns.
    pub async fn follow(&self) {
        loop {
            // A failure only lets the copy grow old, which `trusted` sees.
            let _ = self.refresh().await;
            tokio::time::sleep(REFRESH_EVERY).await;
        }
    }

    fn trusted(&self, hash: Digest) -> Option<Arc<ApiKey>> {
        let copy = self.copy.read();
        copy.asked_at.filter(|asked_at| asked_at.elapsed() < TRUSTED_FOR)?;
        copy.unrevoked.get(&hash).cloned()
    }
}
