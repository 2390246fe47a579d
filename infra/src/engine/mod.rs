//! Runs the owners on tokio, and is the [`World`] that sagas and errands live in.

mod archivist;
mod desk;
mod lease;
mod metrics;
mod readiness;
mod routing;
mod rules;
mod seat;
mod take_over;
mod term;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tillroll_commands::orders::PaymentGateway;
use tillroll_commands::orders::payments::{CloseCall, Closing};
use tillroll_commands::orders::refunds::{RefundCall, RefundResult};
use tillroll_commands::orders::subscriptions::{Charge, ChargeCall};
use tillroll_commands::webhooks::{EventPointer, WebhookClient, WebhookRequest, WebhookResponse};
use tillroll_commands::{Answer, CallFailed, Refusal, Request, Settings, World};
use tillroll_events::log::Identity;
use tillroll_events::{Partition, Timestamp};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::desk::Desk;
use self::metrics::Metrics;
use self::rules::NodeSettings;
use self::seat::Seat;
use crate::checkpoints::{Checkpoints, Unchecked};
use crate::cluster::{Cluster, ClusterSecret};
use crate::log::{self, Log};
use crate::providers::Providers;
use crate::webhooks::{Bodies, Poster};
use crate::{Storage, StoreError};

/// How long a node that is stopping goes on serving for the sake of a successor that is catching up.
const MAX_HAND_OVER: Duration = Duration::from_mins(1);
/// A node that has yet to hear of the successor still calls here, and a call that is cut off leaves it in doubt.
const NEWS_SPREADS: Duration = Duration::from_millis(500);
const HAND_OVER_POLL: Duration = Duration::from_millis(100);

/// What a node brings to its engine.
pub struct Node {
    pub storage: Storage,
    pub settings: Settings,
    pub providers: Providers,
    /// Where other nodes reach it.
    pub address: String,
    /// Without one, a node on Kafka owns every partition, and stops if another takes one.
    pub cluster_secret: Option<ClusterSecret>,
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    log: Arc<dyn Log>,
    identity: Identity,
    checkpoints: Checkpoints,
    cluster: Option<Cluster>,
    /// Whether another process could take a partition over. An embedded log is locked against that.
    has_rivals: bool,
    settings: NodeSettings,
    providers: Providers,
    poster: Poster,
    bodies: Bodies,
    address: String,
    /// One for each partition.
    desks: Vec<Desk>,
    is_ready: watch::Sender<bool>,
    has_been_ready: AtomicBool,
    /// The latest date that is not in doubt in the partitions that this node has read.
    time_reached: Mutex<Timestamp>,
    stop: CancellationToken,
    metrics: Metrics,
}

impl Engine {
    /// Returns the engine and its work, which lasts until `stop` or until the log turns out to be damaged.
    pub async fn start(
        log: Arc<dyn Log>,
        node: Node,
        stop: CancellationToken,
    ) -> Result<(Self, impl Future<Output = Result<(), StoreError>> + use<>), StoreError> {
        let Node { storage, settings, providers, address, cluster_secret } = node;
        let (checkpoints, stop) = (Unchecked::open(&storage)?, stop.child_token());
        let found = log::identity(&*log).await?;
        // Another node may begin the log, and note it in the checkpoints, between the two looks.
        if checkpoints.check(found).await.is_err() {
            checkpoints.check(log::identity(&*log).await?).await?;
        }
        let identity = take_over::identify(&*log, found, settings.currency, &address).await?;
        let cluster = match (&storage, cluster_secret) {
            (Storage::Cluster { kafka, namespace, .. }, Some(secret)) => {
                Some(Cluster::join(kafka, namespace, identity, &secret, stop.clone()).await?)
            }
            _ => None,
        };
        let (desks, mailboxes): (Vec<_>, Vec<_>) = (0..identity.partitions).map(|_| Desk::new()).unzip();
        let engine = Self(Arc::new(Shared {
            checkpoints: checkpoints.of(log.clone(), identity),
            bodies: Bodies::new(log.clone()),
            log,
            identity,
            cluster,
            has_rivals: matches!(storage, Storage::Cluster { .. }),
            settings: NodeSettings::new(settings),
            providers,
            poster: Poster::new()?,
            address,
            desks,
            is_ready: watch::Sender::new(false),
            has_been_ready: AtomicBool::new(false),
            time_reached: Mutex::default(),
            stop: stop.clone(),
            metrics: Metrics::new(identity.partitions),
        }));
        tokio::spawn(stop.clone().run_until_cancelled_owned(readiness::keep_watch(engine.clone())));
        tokio::spawn(stop.clone().run_until_cancelled_owned(archivist::keep_checkpoints(engine.clone())));
        tokio::spawn(stop.clone().run_until_cancelled_owned(rules::keep_reconciling(engine.clone())));
        let seat = |(partition, mailbox)| Seat { engine: engine.clone(), partition, mailbox }.run();
        let mut seats: JoinSet<_> = (0..).zip(mailboxes).map(seat).collect();
        let work = async move {
            let _stop_the_rest = stop.drop_guard();
            while let Some(ended) = seats.join_next().await {
                ended
                    .map_err(|panic| StoreError::Unfit(format!("a partition cannot be served: {panic}")))??;
            }
            Ok(())
        };
        Ok((engine, work))
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.0.metrics.register(registry);
    }

    pub fn providers(&self) -> &Providers {
        &self.0.providers
    }

    /// Whether commands can be served.
    pub fn is_ready(&self) -> bool {
        *self.0.is_ready.borrow()
    }

    /// Whether this node has left the partitions to others because its clock is wrong.
    pub fn has_stood_aside(&self) -> bool {
        self.0.cluster.as_ref().is_some_and(|cluster| cluster.group.has_stood_aside())
    }

    pub async fn ready(&self) {
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = self.0.is_ready.subscribe().wait_for(|is_ready| *is_ready).await;
    }

    /// Leaves the cluster, and returns once the other nodes, if there are any, have taken its partitions.
    /// It serves each until then, and passes requests on afterwards.
    pub async fn hand_over(&self) {
        let node = &*self.0;
        let Some(Cluster { group, directory, .. }) = &node.cluster else { return };
        group.leave().await;
        let is_ours = |partition| {
            node.desk(partition).is_serving() || directory.post(partition).borrow().address == node.address
        };
        let successors = async {
            while (0..node.identity.partitions).any(is_ours) {
                if !group.has_members().await.unwrap_or(false) {
                    return;
                }
                tokio::time::sleep(HAND_OVER_POLL).await;
            }
            tokio::time::sleep(NEWS_SPREADS).await;
        };
        if tokio::time::timeout(MAX_HAND_OVER, successors).await.is_err() {
            tracing::warn!("stopping before the other nodes have taken every partition over");
        }
    }
}

impl Shared {
    fn desk(&self, partition: Partition) -> &Desk {
        &self.desks[usize::from(partition)]
    }

    fn note_time_reached(&self, time: Timestamp) {
        let mut reached = self.time_reached.lock();
        *reached = time.max(*reached);
    }

    /// Whether this node ought to own it.
    fn is_assigned(&self, partition: Partition) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.group.assigned().borrow().contains(&partition))
    }
}

impl World for Engine {
    fn settings(&self) -> Arc<Settings> {
        self.0.settings.in_force.read().clone()
    }

    async fn send(&self, request: Request) -> Answer {
        self.0.send(request).await
    }
}

impl PaymentGateway for Engine {
    async fn close_payment(&self, call: &CloseCall) -> Result<Closing, CallFailed> {
        self.0.providers.close_payment(call).await
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, CallFailed> {
        self.0.providers.refund(call).await
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, CallFailed> {
        self.0.providers.charge(call).await
    }
}

impl WebhookClient for Engine {
    async fn read_event(&self, event: &EventPointer) -> Result<Option<Arc<str>>, Refusal> {
        self.0.bodies.read(event).await.map_err(|error| {
            tracing::warn!(partition = event.partition, %error, "cannot read a webhook's event from the log");
            Refusal::unavailable("The log cannot be read.")
        })
    }

    async fn post_webhook(&self, call: &WebhookRequest) -> Result<WebhookResponse, CallFailed> {
        self.0.poster.post(call).await
    }
}
