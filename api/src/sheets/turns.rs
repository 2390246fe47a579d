//! An import holds its file and its rows in memory, so a node runs only a few, and no caller may have them all.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tillroll_commands::{Refusal, Scope};
use tillroll_events::Actor;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

static OF_THE_NODE: Semaphore = Semaphore::const_new(4);
/// One fewer, so that sellers together cannot keep an admin out.
static OF_ALL_SELLERS: Semaphore = Semaphore::const_new(3);
const TURNS_PER_CALLER: usize = 2;
static OF_EACH_CALLER: LazyLock<Mutex<HashMap<String, Weak<Semaphore>>>> = LazyLock::new(Mutex::default);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The right to run one import, until it is dropped.
pub struct ImportTurn {
    _permits: (OwnedSemaphorePermit, Option<SemaphorePermit<'static>>, SemaphorePermit<'static>),
}

impl ImportTurn {
    /// All of a seller's keys count as one caller.
    pub async fn wait_for(actor: &Actor, scope: &Scope) -> Result<Self, Refusal> {
        let caller = scope.seller().map_or_else(|| actor.to_string(), |seller| format!("seller {seller}"));
        // The narrowest comes first, so that one caller's queue stands in nobody else's way.
        let take = async {
            let own = turns_of(caller).acquire_owned().await?;
            let sellers = if scope.seller().is_some() { Some(OF_ALL_SELLERS.acquire().await?) } else { None };
            Ok::<_, AcquireError>(Self { _permits: (own, sellers, OF_THE_NODE.acquire().await?) })
        };
        tokio::time::timeout(MAX_WAIT, take).await.ok().and_then(Result::ok).ok_or(Refusal::Busy)
    }
}

fn turns_of(caller: String) -> Arc<Semaphore> {
    let mut callers = OF_EACH_CALLER.lock();
    callers.get(&caller).and_then(Weak::upgrade).unwrap_or_else(|| {
        let turns = Arc::new(Semaphore::new(TURNS_PER_CALLER));
        callers.retain(|_, turns| turns.strong_count() > 0);
        callers.insert(caller, Arc::downgrade(&turns));
        turns
    })
}
