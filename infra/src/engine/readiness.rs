//! Finds out whether commands can be served, by calling on each partition's owner.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use tillroll_commands::Request;
use tillroll_events::Partition;
use tillroll_events::log::Position;

use super::{Engine, Shared};

const WHILE_READY: Duration = Duration::from_secs(1);
const WHILE_NOT: Duration = Duration::from_millis(20);

/// A node becomes ready when every partition answers, and stays so while any does. Otherwise one
/// node's death would take all the others out of their load balancer.
pub(super) async fn keep_watch(engine: Engine) {
    let node = &*engine.0;
    node.settings.learnt.cancelled().await;
    loop {
        let answers = join_all((0..node.identity.partitions).map(|partition| answers(node, partition))).await;
        let is_ready = if engine.is_ready() { answers.contains(&true) } else { !answers.contains(&false) };
        node.has_been_ready.fetch_or(is_ready, Ordering::Relaxed);
        node.is_ready.send_replace(is_ready);
        tokio::time::sleep(if is_ready { WHILE_READY } else { WHILE_NOT }).await;
    }
}

/// Citing what this node knows of the partition also makes an owner that has lost it find out.
async fn answers(node: &Shared, partition: Partition) -> bool {
    let desk = node.desk(partition);
    let cite = Request::Ping(Position { partition, seq: desk.known.load(Ordering::Relaxed) });
    desk.is_serving() || node.send(cite).await.result.is_ok()
}
