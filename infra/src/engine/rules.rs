//! Keeps this node's copy of the business rules in force, and proposes the rules of its own flags to the cluster.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tillroll_commands::runtime::rules;
use tillroll_commands::{Caller, Saga, Settings};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Engine;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct NodeSettings {
    /// The settings that this node's flags give.
    pub(super) configured: Arc<Settings>,
    pub(super) in_force: RwLock<Arc<Settings>>,
    /// Cancelled once `in_force` has been read from the log.
    pub(super) loaded: CancellationToken,
}

impl NodeSettings {
    pub(super) fn new(configured: Settings) -> Self {
        let configured = Arc::new(configured);
        Self { in_force: RwLock::new(configured.clone()), configured, loaded: CancellationToken::new() }
    }
}

pub(super) async fn reconcile_forever(engine: Engine) {
    let (node, settings) = (&*engine.0, &engine.0.settings);
    let (wanted, mut overruled) = (settings.configured.rules.clone(), Vec::new());
    loop {
        let mut saga = Saga::new(&engine, Caller::SYSTEM, None);
        let Ok(in_force) = rules::reconcile(&mut saga, node.identity.partitions, &wanted).await else {
            sleep(RETRY_INTERVAL).await;
            continue;
        };
        let flags = wanted.flags_that_differ_from(&in_force);
        if flags.is_empty() && !overruled.is_empty() {
            tracing::info!("this node's business rules are now in force");
        } else if flags != overruled {
            tracing::warn!(
                flags = flags.join(" "),
                "this node follows the cluster's business rules, and not its own, until every owner has the same"
            );
        }
        *settings.in_force.write() = Arc::new(settings.configured.with_rules(in_force));
        node.metrics.rules_overruled.set(flags.len() as i64);
        overruled = flags;
        settings.loaded.cancel();
        sleep(CHECK_INTERVAL).await;
    }
}
