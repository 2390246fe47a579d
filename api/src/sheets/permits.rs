//! Limits concurrent imports. An import holds its file and rows in memory, so a node runs only a few, and no one caller
//! may take all of the permits.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tillroll_commands::{Refusal, Scope};
use tillroll_events::Actor;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

static NODE_PERMITS: Semaphore = Semaphore::const_new(4);
/// One fewer than the node has, so that sellers together cannot lock an admin out.
static SELLER_PERMITS: Semaphore = Semaphore::const_new(3);
const MAX_IMPORTS_PER_CALLER: usize = 2;
static CALLER_PERMITS: LazyLock<Mutex<HashMap<String, Weak<Semaphore>>>> = LazyLock::new(Mutex::default);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(30);

/// Permission to run one import, held until it is dropped.
pub struct ImportPermit {
    _permits: (OwnedSemaphorePermit, Option<SemaphorePermit<'static>>, SemaphorePermit<'static>),
}

impl ImportPermit {
    /// All of a seller's keys count as one caller.
    pub async fn acquire(actor: &Actor, scope: &Scope) -> Result<Self, Refusal> {
        let caller = scope.seller().map_or_else(|| actor.to_string(), |seller| format!("seller {seller}"));
        // The caller's own permit is taken first, so that one caller's queue never blocks other callers.
        let take = async {
            let own = permits_of(caller).acquire_owned().await?;
            let sellers = if scope.seller().is_some() { Some(SELLER_PERMITS.acquire().await?) } else { None };
            Ok::<_, AcquireError>(Self { _permits: (own, sellers, NODE_PERMITS.acquire().await?) })
        };
        tokio::time::timeout(ACQUIRE_TIMEOUT, take).await.ok().and_then(Result::ok).ok_or(Refusal::Busy)
    }
}

fn permits_of(caller: String) -> Arc<Semaphore> {
    let mut callers = CALLER_PERMITS.lock();
    callers.get(&caller).and_then(Weak::upgrade).unwrap_or_else(|| {
        let permits = Arc::new(Semaphore::new(MAX_IMPORTS_PER_CALLER));
        callers.retain(|_, permits| permits.strong_count() > 0);
        callers.insert(caller, Arc::downgrade(&permits));
        permits
    })
}
