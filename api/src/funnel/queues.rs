//! A bounded first-come queue for each flash item, so that a popular item cannot crowd out the others.
//!
//! A long queue absorbs a burst. Under sustained overload it would only add latency, so it is then kept short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tillroll_commands::Refusal;
use tillroll_events::FlashItemId;
use tokio::sync::{Semaphore, SemaphorePermit};

/// How many purchases of one item may be with the owners at once: enough to fill their append batches.
const MAX_IN_FLIGHT: usize = 512;
/// The queue's length under sustained overload: the purchases in flight, and as many again to replace them when a whole
/// batch is answered at once.
const OVERLOAD_LENGTH: usize = 2 * MAX_IN_FLIGHT;
/// How long the queue may keep growing past `OVERLOAD_LENGTH`.
const MAX_BURST: Duration = Duration::from_millis(500);
/// How long the queue must stay below `OVERLOAD_LENGTH` before it accepts another burst.
const COOL_DOWN: Duration = Duration::from_secs(1);

pub(super) struct ItemQueues {
    max_length: usize,
    /// An item has a queue only while a purchase is in it.
    queues: Mutex<HashMap<FlashItemId, Queue>>,
}

struct Queue {
    length: usize,
    permits: Arc<Semaphore>,
    /// The first and the latest time that the queue was found at `OVERLOAD_LENGTH` or longer.
    overload: Option<(Instant, Instant)>,
}

impl Queue {
    fn new() -> Self {
        Self { length: 0, permits: Arc::new(Semaphore::new(MAX_IN_FLIGHT)), overload: None }
    }

    fn has_room(&mut self, max_length: usize, clock: impl FnOnce() -> Instant) -> bool {
        if self.length < OVERLOAD_LENGTH {
            return self.length < max_length;
        }
        let now = clock();
        let since =
            self.overload.filter(|(_, latest)| now - *latest < COOL_DOWN).map_or(now, |(first, _)| first);
        self.overload = Some((since, now));
        self.length < max_length && now - since < MAX_BURST
    }
}

impl ItemQueues {
    pub(super) fn new(max_length: usize) -> Self {
        Self { max_length, queues: Mutex::default() }
    }

    pub(super) fn join(&self, item_id: FlashItemId) -> Option<QueueSlot<'_>> {
        let mut queues = self.queues.lock();
        let queue = queues.entry(item_id).or_insert_with(Queue::new);
        queue.has_room(self.max_length, Instant::now).then(|| {
            queue.length += 1;
            QueueSlot { queues: self, item_id, permits: queue.permits.clone() }
        })
    }
}

/// A purchase's slot in its item's queue. Dropping it leaves the queue.
pub struct QueueSlot<'a> {
    queues: &'a ItemQueues,
    item_id: FlashItemId,
    permits: Arc<Semaphore>,
}

/// Permission to be one of the item's `MAX_IN_FLIGHT` purchases.
pub(super) struct PurchasePermit<'a> {
    _permit: SemaphorePermit<'a>,
    pub(super) has_waited: bool,
}

impl QueueSlot<'_> {
    pub(super) async fn acquire_permit(&self) -> Result<PurchasePermit<'_>, Refusal> {
        let has_waited = self.permits.available_permits() == 0;
        Ok(PurchasePermit { _permit: self.permits.acquire().await.map_err(|_| Refusal::Busy)?, has_waited })
    }
}

impl Drop for QueueSlot<'_> {
    fn drop(&mut self) {
        let mut queues = self.queues.queues.lock();
        match queues.get_mut(&self.item_id) {
            Some(queue) if queue.length > 1 => queue.length -= 1,
            _ => drop(queues.remove(&self.item_id)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_may_fill_the_queue_but_lasting_overload_keeps_it_short() {
        let (mut queue, start) = (Queue::new(), Instant::now());
        let mut has_room = |length, ms| {
            queue.length = length;
            queue.has_room(8_192, || start + Duration::from_millis(ms))
        };
        assert!(has_room(OVERLOAD_LENGTH, 0) && has_room(8_191, 499) && !has_room(8_192, 499));
        for ms in (500..60_000).step_by(500) {
            assert!(has_room(OVERLOAD_LENGTH - 1, ms) && !has_room(OVERLOAD_LENGTH, ms), "at {ms} ms");
        }
        assert!(has_room(8_191, 60_500));
    }
}
