//! What stands between a rush and the owners, with a file for each layer. Any layer may refuse, and none grants.
//!
//! Two layers are elsewhere: the quiz is a rule of the item's owner, and the switches come with the API keys.

mod cache;
mod counts;
mod gate;
mod limiter;
mod limits;
mod metrics;
mod outcomes;
mod pages;
mod proxies;
mod queues;
mod settings;

use prometheus_client::registry::Registry;
use tillroll_commands::flash::{self, Precheck, Purchase};
use tillroll_commands::{Found, Refusal, Saga};
use tillroll_events::Order;
use tillroll_infra::Engine;
use tillroll_infra::counters::SharedCounters;
use tillroll_infra::read::UnitsLeftCache;

use self::counts::Counts;
pub use self::counts::UnitsLeft;
use self::gate::Gate;
pub use self::limiter::Rate;
use self::limits::Limits;
pub use self::limits::Visitor;
use self::metrics::Metrics;
pub use self::outcomes::Answers;
use self::outcomes::Outcomes;
use self::pages::Pages;
pub use self::pages::SalePage;
use self::proxies::Proxies;
use self::queues::{ItemQueues, Place};
pub use self::settings::FunnelSettings;

pub struct Funnel {
    pub pages: Pages,
    pub counts: Counts,
    pub proxies: Proxies,
    pub limits: Limits,
    pub outcomes: Outcomes,
    gate: Gate,
    queues: ItemQueues,
    metrics: Metrics,
}

/// How far a purchase that has not been refused outright may go.
pub enum Pass<'a> {
    Queued(Place<'a>),
    /// Turned away with this, unless its key has already won an order.
    OnlyIfWon(Refusal),
}

impl Funnel {
    pub fn new(
        settings: &FunnelSettings,
        engine: &Engine,
        units_left: Option<UnitsLeftCache>,
        counters: Option<SharedCounters>,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::new(registry);
        Self {
            pages: Pages::new(engine.clone()),
            counts: Counts::new(engine.clone(), units_left, registry),
            proxies: Proxies(settings.trusted_proxies.clone()),
            limits: Limits::new(settings, counters.clone(), metrics.clone()),
            outcomes: Outcomes::new(counters),
            gate: Gate::new(engine.clone()),
            queues: ItemQueues::new(settings.item_queue),
            metrics,
        }
    }

    /// `switches` is their say on new orders. Only a purchase that `has_key` can be a retry.
    pub async fn admit(
        &self,
        purchase: &Purchase,
        visitor: Visitor<'_>,
        switches: Result<(), Refusal>,
        has_key: bool,
    ) -> Result<Pass<'_>, Refusal> {
        if let Err(refusal) = switches.and_then(|()| self.limits.admit_purchase(visitor, purchase.item_id)) {
            let may_have_won = has_key && self.gate.screen(purchase).await == Some(Precheck::MayHaveWon);
            return if may_have_won { Ok(Pass::OnlyIfWon(refusal)) } else { Err(refusal) };
        }
        self.pass_gate(purchase).await?;
        if let Some(place) = self.queues.join(purchase.item_id) {
            return Ok(Pass::Queued(place));
        }
        // It is no use telling someone to try again for what is gone.
        match self.gate.screen(purchase).await {
            Some(Precheck::Loses(refusal)) => Err(self.refused_at_gate(refusal)),
            precheck => {
                self.metrics.queue.inc();
                let may_have_won = has_key && precheck == Some(Precheck::MayHaveWon);
                if may_have_won { Ok(Pass::OnlyIfWon(Refusal::Busy)) } else { Err(Refusal::Busy) }
            }
        }
    }

    pub async fn buy(
        &self,
        pass: Pass<'_>,
        saga: &mut Saga<'_, Engine>,
        purchase: Purchase,
    ) -> Result<Order, Refusal> {
        let place = match pass {
            Pass::Queued(place) => place,
            Pass::OnlyIfWon(refusal) => {
                return flash::first_order_or(saga, purchase.buyer_id, refusal).await.map(Found::into_inner);
            }
        };
        let turn = place.turn().await?;
        if turn.has_waited {
            self.pass_gate(&purchase).await?;
        }
        let item_id = purchase.item_id;
        flash::purchase(saga, purchase).await.inspect_err(|refusal| self.gate.note(item_id, refusal))
    }

    async fn pass_gate(&self, purchase: &Purchase) -> Result<(), Refusal> {
        if self.gate.is_shut(purchase.item_id)
            && let Some(Precheck::Loses(refusal)) = self.gate.screen(purchase).await
        {
            return Err(self.refused_at_gate(refusal));
        }
        Ok(())
    }

    fn refused_at_gate(&self, refusal: Refusal) -> Refusal {
        self.metrics.gate.inc();
        refusal
    }
}
