//! State that was built live equals state that is built from the log.

use std::sync::Arc;

use tillroll_commands::{Caller, Query, Saga};

use super::{Entries, events};
use crate::simulator::network::Link;
use crate::simulator::world::{PARTITIONS, Sim};
use crate::simulator::{node, rules, workload};

pub struct Reader<'a> {
    saga: Saga<'a, Link>,
    replies: Vec<String>,
}

impl Reader<'_> {
    pub async fn query(&mut self, query: impl Query) {
        let reply = self.saga.query(query).await.expect("what the log holds can be read");
        self.replies.push(serde_json::to_string(&reply).unwrap());
    }

    /// Reads something that may since have been removed.
    pub async fn query_if_present(&mut self, query: impl Query) {
        self.replies.push(serde_json::to_string(&self.saga.query(query).await).unwrap());
    }
}

pub async fn new_owners_answer_as_the_old_ones(sim: &Arc<Sim>, entries: &Entries) {
    let live = read_everything(sim, entries).await;
    for partition in 0..PARTITIONS {
        sim.nodes.latest(partition).expect("every partition has an owner in a quiet phase").crash();
    }
    // The new owners all have the same flags, which may let a change of the rules go ahead.
    sim.sleep(node::TAKE_OVER + rules::CHANGE).await;
    let replayed = read_everything(sim, entries).await;
    for (live, replayed) in live.iter().zip(&replayed) {
        assert_eq!(live, replayed, "a replay answers otherwise, or found work that was forgotten");
    }
}

async fn read_everything(sim: &Arc<Sim>, entries: &Entries) -> Vec<String> {
    let link = Link::new(sim);
    let mut reader = Reader { saga: Saga::new(&link, Caller::SYSTEM, None), replies: Vec::new() };
    for event in events(entries).collect::<Vec<_>>() {
        workload::read_back(&mut reader, event).await;
    }
    reader.replies
}
