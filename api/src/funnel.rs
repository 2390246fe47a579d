//! A bounded first-come queue for each flash item, so that a hot one crowds out no other.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tillroll_commands::Refusal;
use tillroll_events::FlashItemId;
use tokio::sync::Semaphore;

/// How many purchases of one item may be with the owners at once: enough to fill their groups of appends.
const AT_THE_TILL: usize = 512;

pub struct ItemQueues {
    longest: usize,
    /// Only items that someone is queuing for.
    queues: Mutex<HashMap<FlashItemId, Queue>>,
}

struct Queue {
    length: usize,
    till: Arc<Semaphore>,
}

impl ItemQueues {
    pub fn new(longest: usize) -> Self {
        Self { longest, queues: Mutex::default() }
    }

    pub async fn in_turn<T>(
        &self,
        item_id: FlashItemId,
        purchase: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let place = self.join(item_id)?;
        let _served = place.till.acquire().await.map_err(|_| Refusal::Busy)?;
        purchase.await
    }

    fn join(&self, item_id: FlashItemId) -> Result<Place<'_>, Refusal> {
        let mut queues = self.queues.lock();
        let queue = queues
            .entry(item_id)
            .or_insert_with(|| Queue { length: 0, till: Arc::new(Semaphore::new(AT_THE_TILL)) });
        if queue.length >= self.longest {
            return Err(Refusal::Busy);
        }
        queue.length += 1;
        Ok(Place { queues: self, item_id, till: queue.till.clone() })
    }
}

struct Place<'a> {
    queues: &'a ItemQueues,
    item_id: FlashItemId,
    till: Arc<Semaphore>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = self.queues.queues.lock();
        match queues.get_mut(&self.item_id) {
            Some(queue) if queue.length > 1 => queue.length -= 1,
            _ => drop(queues.remove(&self.item_id)),
        }
    }
}
