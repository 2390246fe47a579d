//! Tracks whether this node can serve commands, by pinging each partition's owner.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use tillroll_commands::Request;
use tillroll_events::Partition;
use tillroll_events::log::Position;

use super::{Engine, NodeState};

const INTERVAL_WHILE_READY: Duration = Duration::from_secs(1);
const INTERVAL_WHILE_NOT_READY: Duration = Duration::from_millis(20);

/// A node becomes ready when every partition answers, and stays ready while any does. Otherwise one node's death would
/// take all the others out of their load balancer.
pub(super) async fn monitor(engine: Engine) {
    let node = &*engine.0;
    node.settings.loaded.cancelled().await;
    loop {
        let answers =
            join_all((0..node.identity.partitions).map(|partition| is_reachable(node, partition))).await;
        let is_ready = if engine.is_ready() { answers.contains(&true) } else { !answers.contains(&false) };
        node.has_been_ready.fetch_or(is_ready, Ordering::Relaxed);
        node.is_ready.send_replace(is_ready);
        tokio::time::sleep(if is_ready { INTERVAL_WHILE_READY } else { INTERVAL_WHILE_NOT_READY }).await;
    }
}

/// The ping cites the highest entry that this node knows of, so an owner whose log has lost that entry finds out.
async fn is_reachable(node: &NodeState, partition: Partition) -> bool {
    let handle = node.handle(partition);
    let ping = Request::Ping(Position { partition, seq: handle.highest_known_seq.load(Ordering::Relaxed) });
    handle.is_serving() || node.send(ping).await.result.is_ok()
}
