//! A bounded first-come queue for each flash item, so that a hot one crowds out no other.
//!
//! A long queue absorbs a burst. Under lasting overload it would only add waiting, so then it is kept short.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tillroll_commands::Refusal;
use tillroll_events::FlashItemId;
use tokio::sync::{Semaphore, SemaphorePermit};

/// How many purchases of one item may be with the owners at once: enough to fill their groups of appends.
const AT_THE_TILL: usize = 512;
/// Those at the till, and as many again to step up when a whole group is answered at once.
const SHORT: usize = 2 * AT_THE_TILL;
const MAX_BURST: Duration = Duration::from_millis(500);
/// How long the queue must stay short before it takes another burst.
const CALM: Duration = Duration::from_secs(1);

pub(super) struct ItemQueues {
    longest: usize,
    /// Only items that someone is queuing for.
    queues: Mutex<HashMap<FlashItemId, Queue>>,
}

struct Queue {
    length: usize,
    till: Arc<Semaphore>,
    /// The first and the latest time that someone found it long.
    crowded: Option<(Instant, Instant)>,
}

impl Queue {
    fn new() -> Self {
        Self { length: 0, till: Arc::new(Semaphore::new(AT_THE_TILL)), crowded: None }
    }

    fn has_room(&mut self, longest: usize, clock: impl FnOnce() -> Instant) -> bool {
        if self.length < SHORT {
            return self.length < longest;
        }
        let now = clock();
        let since = self.crowded.filter(|(_, latest)| now - *latest < CALM).map_or(now, |(first, _)| first);
        self.crowded = Some((since, now));
        self.length < longest && now - since < MAX_BURST
    }
}

impl ItemQueues {
    pub(super) fn new(longest: usize) -> Self {
        Self { longest, queues: Mutex::default() }
    }

    pub(super) fn join(&self, item_id: FlashItemId) -> Option<Place<'_>> {
        let mut queues = self.queues.lock();
        let queue = queues.entry(item_id).or_insert_with(Queue::new);
        queue.has_room(self.longest, Instant::now).then(|| {
            queue.length += 1;
            Place { queues: self, item_id, till: queue.till.clone() }
        })
    }
}

pub struct Place<'a> {
    queues: &'a ItemQueues,
    item_id: FlashItemId,
    till: Arc<Semaphore>,
}

pub(super) struct Turn<'a> {
    _permit: SemaphorePermit<'a>,
    pub(super) has_waited: bool,
}

impl Place<'_> {
    pub(super) async fn turn(&self) -> Result<Turn<'_>, Refusal> {
        let has_waited = self.till.available_permits() == 0;
        Ok(Turn { _permit: self.till.acquire().await.map_err(|_| Refusal::Busy)?, has_waited })
    }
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
        assert!(has_room(SHORT, 0) && has_room(8_191, 499) && !has_room(8_192, 499));
        for ms in (500..60_000).step_by(500) {
            assert!(has_room(SHORT - 1, ms) && !has_room(SHORT, ms), "at {ms} ms");
        }
        assert!(has_room(8_191, 60_500));
    }
}
