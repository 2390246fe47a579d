//! Limits the calls in flight to each webhook endpoint or supplier, because each call takes a task and a body.
//!
//! The other calls wait here as small timers. None of this is logged, as a new owner's replay sets the timers again.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::EndpointId;

use crate::runtime::timers::AnyTimer;

const CALLS_PER_ENDPOINT: usize = 32;

#[derive(Default)]
struct Queue {
    /// The timers that wait, lowest rank first.
    waiting: BTreeSet<(i64, AnyTimer)>,
    under_way: usize,
}

#[derive(Default)]
pub(super) struct EndpointQueues {
    queues: BTreeMap<EndpointId, Queue>,
    /// The endpoints that have both a waiting call and room for it.
    ready: BTreeSet<EndpointId>,
    under_way: BTreeMap<AnyTimer, EndpointId>,
}

impl EndpointQueues {
    pub(super) fn push(&mut self, (endpoint_id, rank): (EndpointId, i64), timer: AnyTimer) {
        self.change(endpoint_id, |queue| _ = queue.waiting.insert((rank, timer)));
    }

    /// Takes the next call whose endpoint has room.
    pub(super) fn pop(&mut self) -> Option<(EndpointId, AnyTimer)> {
        let endpoint_id = *self.ready.first()?;
        let (_, timer) = self.change(endpoint_id, |queue| queue.waiting.pop_first())?;
        Some((endpoint_id, timer))
    }

    /// Counts the call as in flight until [`EndpointQueues::finish`]. Returns `false` if it is in flight already.
    pub(super) fn start(&mut self, endpoint_id: EndpointId, timer: AnyTimer) -> bool {
        let is_new = self.under_way.insert(timer, endpoint_id).is_none();
        self.change(endpoint_id, |queue| queue.under_way += usize::from(is_new));
        is_new
    }

    pub(super) fn finish(&mut self, timer: &AnyTimer) {
        if let Some(endpoint_id) = self.under_way.remove(timer) {
            self.change(endpoint_id, |queue| queue.under_way -= 1);
        }
    }

    fn change<R>(&mut self, endpoint_id: EndpointId, change: impl FnOnce(&mut Queue) -> R) -> R {
        let queue = self.queues.entry(endpoint_id).or_default();
        let result = change(queue);
        if !queue.waiting.is_empty() && queue.under_way < CALLS_PER_ENDPOINT {
            self.ready.insert(endpoint_id);
        } else {
            self.ready.remove(&endpoint_id);
        }
        result
    }
}
