//! Runs the owners on tokio, and is the [`World`] that sagas and errands live in.

mod metrics;
mod seat;
mod take_over;
mod term;

use std::sync::Arc;

use futures_util::future::try_join_all;
use prometheus_client::registry::Registry;
use tillroll_commands::owner::{Answer, Request};
use tillroll_commands::payments::{CloseCall, Closing, ProviderDown};
use tillroll_commands::refunds::{RefundCall, RefundResult};
use tillroll_commands::subscriptions::{Charge, ChargeCall};
use tillroll_commands::webhooks::{HookAnswer, HookCall};
use tillroll_commands::{Refusal, Settings, World};
use tillroll_events::log::Identity;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use self::metrics::Metrics;
use self::seat::Seat;
use crate::StoreError;
use crate::log::Log;
use crate::providers::Providers;
use crate::webhooks::{self, Poster};

type Ticket = oneshot::Sender<Answer>;
type Mailbox = mpsc::UnboundedReceiver<(Request, Ticket)>;

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    log: Arc<dyn Log>,
    identity: Identity,
    settings: Arc<Settings>,
    providers: Providers,
    poster: Poster,
    address: String,
    /// One for each partition. Open connections and the items' queues bound what can wait in them.
    mailboxes: Vec<mpsc::UnboundedSender<(Request, Ticket)>>,
    partitions_served: watch::Sender<u16>,
    metrics: Metrics,
}

impl Engine {
    /// Returns the engine and its work, which lasts until `stop` or until the log turns out to be damaged.
    pub async fn start(
        log: Arc<dyn Log>,
        settings: Settings,
        providers: Providers,
        address: String,
        stop: CancellationToken,
    ) -> Result<(Self, impl Future<Output = Result<(), StoreError>> + use<>), StoreError> {
        let identity = take_over::identify(&*log, settings.currency, &address).await?;
        let (mailboxes, receivers): (Vec<_>, Vec<_>) =
            (0..identity.partitions).map(|_| mpsc::unbounded_channel()).unzip();
        let engine = Self(Arc::new(Shared {
            log,
            identity,
            settings: Arc::new(settings),
            providers,
            poster: Poster::new()?,
            address,
            mailboxes,
            partitions_served: watch::Sender::new(0),
            metrics: Metrics::default(),
        }));
        for partition in 0..identity.partitions {
            let dispatching = webhooks::dispatch(engine.clone(), engine.0.log.clone(), partition);
            tokio::spawn(stop.clone().run_until_cancelled_owned(dispatching));
        }
        let seats = (0..).zip(receivers).map(|(partition, mailbox)| {
            let running =
                tokio::spawn(Seat { engine: engine.clone(), partition, mailbox, stop: stop.clone() }.run());
            async move {
                let unreadable =
                    |panic| StoreError::Unfit(format!("partition {partition} cannot be replayed: {panic}"));
                running.await.map_err(unreadable)?
            }
        });
        let work = try_join_all(seats.collect::<Vec<_>>());
        Ok((engine, async { work.await.map(drop) }))
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.0.metrics.register(registry);
    }

    pub fn providers(&self) -> &Providers {
        &self.0.providers
    }

    /// Whether every partition has an owner.
    pub fn is_ready(&self) -> bool {
        *self.0.partitions_served.borrow() == self.0.identity.partitions
    }

    pub async fn ready(&self) {
        let mut served = self.0.partitions_served.subscribe();
        // The sender lives as long as `self`, so the wait cannot fail.
        let _ = served.wait_for(|served| *served == self.0.identity.partitions).await;
    }
}

impl World for Engine {
    fn settings(&self) -> &Settings {
        &self.0.settings
    }

    async fn send(&self, request: Request) -> Answer {
        let partition = request.route().partition(self.0.identity.partitions);
        let (ticket, answer) = oneshot::channel();
        if self.0.mailboxes[usize::from(partition)].send((request, ticket)).is_err() {
            return Refusal::unavailable("The server is stopping.").into();
        }
        answer.await.unwrap_or_else(|_| Refusal::OutcomeUnknown.into())
    }

    async fn close_payment(&self, call: &CloseCall) -> Result<Closing, ProviderDown> {
        let closing = async { self.0.providers.get(call.provider)?.close(call).await };
        closing
            .await
            .inspect_err(|error| tracing::warn!(order_id = %call.order_id, %error, "cannot close a payment"))
    }

    async fn refund(&self, call: &RefundCall) -> Result<RefundResult, ProviderDown> {
        let result = async { self.0.providers.get(call.provider)?.refund(call).await };
        result
            .await
            .inspect_err(|error| tracing::warn!(refund_id = %call.refund_id, %error, "cannot send a refund"))
    }

    async fn charge(&self, call: &ChargeCall) -> Result<Charge, ProviderDown> {
        let charge = async { self.0.providers.get(call.mandate.provider)?.charge(call).await };
        charge
            .await
            .inspect_err(|error| tracing::warn!(order_id = %call.order_id, %error, "cannot charge a mandate"))
    }

    async fn post_webhook(&self, call: &HookCall) -> Result<HookAnswer, ProviderDown> {
        self.0.poster.post(call).await
    }
}
